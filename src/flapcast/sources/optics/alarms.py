"""A module's own alarm levels: how vendors name them, and which ones to believe."""

import math
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from flapcast.tables.inputs import NO_LIGHT_DBM

Side = Literal["low", "high"]
Threshold = tuple[str, Side]
"""The column of a reading, and the side on which it raises an alarm."""


class Alarm(NamedTuple):
    reading: str
    side: Side
    least: float
    most: float
    """A level at or beyond these is unprogrammed memory, a placeholder or a flag."""


ALARM_LEVELS = {
    "rx_low_alarm_dbm": Alarm("rx_power_dbm", "low", NO_LIGHT_DBM, 0),
    "tx_low_alarm_dbm": Alarm("tx_power_dbm", "low", NO_LIGHT_DBM, 0),
    "bias_high_alarm_ma": Alarm("bias_ma", "high", 1, 1100),
    "temperature_high_alarm_c": Alarm("temperature_c", "high", 40, 150),
}

_READINGS = {
    "rx": "rx_power_dbm",
    "tx": "tx_power_dbm",
    "output": "tx_power_dbm",
    "bias": "bias_ma",
    "temp": "temperature_c",
}
_NAME = re.compile(r"(rx|tx|output|bias|(?<!laser)temp)(?:power|current|erature)?(low|high)alarm")


def threshold_named(name: str) -> Threshold | None:
    """What a name such as `Laser rx power low alarm threshold` or `txbiashighalarm` stands for."""
    found = _NAME.search(re.sub("[ _-]", "", name.lower()))
    return (_READINGS[found[1]], "low" if found[2] == "low" else "high") if found else None


def plausible_alarms(thresholds: Mapping[Threshold, float]) -> dict[str, float]:
    """The alarm columns. Some modules give every threshold the same value."""
    return {
        column: level
        for column, (reading, side, least, most) in ALARM_LEVELS.items()
        if least < (level := thresholds.get((reading, side), least)) < most
        and thresholds.get((reading, "low"), -math.inf)
        < thresholds.get((reading, "high"), math.inf)
    }

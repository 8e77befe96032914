"""Cisco IOS-XR `show controllers optics`."""

import re
from collections.abc import Iterator

from flapcast.sources.optics.sample import (
    NO_DIAGNOSTICS,
)
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.command_formats import command_format
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.parsing.stamps import printed_time
from flapcast.sources.reader import Item

_COLUMNS = {
    "laser bias current": "bias_ma",
    "actual tx power": "tx_power_dbm",
    "tx power": "tx_power_dbm",
    "rx power": "rx_power_dbm",
    "temperature": "temperature_c",
    "voltage": "voltage_v",
    "snr": "snr_db",
    "name": "vendor",
    "part number": "part_number",
    "serial number": "serial",
    "date code": "date_code",
    "firmware version": "firmware",
}
_THRESHOLDS = {
    "Rx Power Threshold(dBm)": "rx_power_dbm",
    "Tx Power Threshold(dBm)": "tx_power_dbm",
    "LBC Threshold(mA)": "bias_ma",
    "Temp. Threshold(celsius)": "temperature_c",
}
_ALARM_ROW = re.compile(r"(.*Threshold\(\w+\))\s+(\S+)\s+(\S+)")
_FIELD = re.compile(r"([A-Za-z][A-Za-z ]*?)(?:\(yy/mm/dd\))?\s*[:=]\s*(.*)")
_CELL = r"\s+(N/A|\S+ +(?:mA|dBm|%))"
_LANE = re.compile(r"(\d{1,2})" + _CELL * 3)
_TIMESTAMP = re.compile(r"^(\w{3} \w{3} +\d+ \d\d:\d\d:\d\d)\.\d+ (\w+) *$", re.MULTILINE)


@command_format(
    marker=r"^[ \t]*Transport Admin State *:",
    empty_hint=NO_DIAGNOSTICS,
    once_per_run=r"Port: Optics\S+",
)
def iosxr(output: CommandOutput) -> Iterator[Item]:
    stamp = _TIMESTAMP.search(output.text)
    ts = printed_time(output.source, stamp[1], zone=stamp[2]) if stamp else None
    slot = output.argument(r"(?i)optics *(\d+(?:/\d+)+)")
    samples = Samples(output)
    sample = samples.of(slot and f"Optics{slot}", ts, output.first_line)
    for number, line in output.lines():
        if lane := _LANE.match(line):
            for cell, column in enumerate(("bias_ma", "tx_power_dbm", "rx_power_dbm"), 2):
                sample.set(column, lane[cell], int(lane[1]))
        elif (row := _ALARM_ROW.match(line)) and row[1] in _THRESHOLDS:
            sample.set_thresholds(_THRESHOLDS[row[1]], high=row[2], low=row[3])
        elif field := _FIELD.fullmatch(line):
            label = field[1].lower()
            if label == "port":
                sample = samples.of(field[2], ts, number)
            elif label == "optics type":
                sample.set_media_type(field[2])
            elif label in _COLUMNS:
                sample.set(_COLUMNS[label], field[2])
            else:
                samples.skip(field[1], field[2])
    yield from samples.to_items()

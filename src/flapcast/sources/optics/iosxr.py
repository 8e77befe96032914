"""Cisco IOS-XR `show controllers optics`."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from flapcast.sources.optics.samples import NO_DIAGNOSTICS, Sample
from flapcast.sources.parsing.commands import Screen, Tool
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
    "firmware version": "firmware",
}
_FIELD = re.compile(r"([A-Za-z][A-Za-z ]*?)\s*[:=]\s*(.*)")
_CELL = r"\s+(N/A|\S+ +(?:mA|dBm|%))"
_LANE = re.compile(r"(\d{1,2})" + _CELL * 3)
_CLOCK = re.compile(r"^(\w{3} \w{3} +\d+ \d\d:\d\d:\d\d)\.\d+ (\w+) *$", re.MULTILINE)


def _read(screen: Screen) -> Iterator[Item]:
    ts = None if screen.source.at else _clock(screen)
    place = screen.argument(r"(?i)optics *(\d+(?:/\d+)+)")
    samples = [Sample(screen.device, place and f"Optics{place}", ts, screen.first_line)]
    for number, line in screen.lines():
        if lane := _LANE.match(line):
            for cell, column in enumerate(("bias_ma", "tx_power_dbm", "rx_power_dbm"), 2):
                samples[-1].set(column, lane[cell], int(lane[1]))
        elif field := _FIELD.fullmatch(line):
            label = field[1].lower()
            if label == "port":
                samples.append(Sample(screen.device, field[2], ts, number))
            elif label == "optics type":
                samples[-1].set_medium(field[2])
            elif label in _COLUMNS:
                samples[-1].set(_COLUMNS[label], field[2])
    for sample in samples:
        yield from sample.items()


def _clock(screen: Screen) -> datetime | None:
    """The stamp above each output has no year: the latest in which that date fell on that day."""
    found = _CLOCK.search(screen.text)
    if not found:
        return None
    source = screen.source
    saved = datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
    zone = UTC if found[2] in ("UTC", "GMT") else source.zone
    given = source.options.year
    for year in [given] if given else range(saved.year + 1, saved.year - 28, -1):
        try:
            ts = datetime.strptime(f"{year} {found[1]}", "%Y %a %b %d %X").replace(tzinfo=zone)
        except ValueError:
            continue
        if given or (f"{ts:%a}" == found[1][:3] and (ts - saved).days < 1):
            return ts
    return None


IOSXR = Tool(
    name="iosxr",
    marker=r"^[ \t]*Transport Admin State *:",
    read=_read,
    if_empty=NO_DIAGNOSTICS,
    once=r"Port: Optics\S+",
)

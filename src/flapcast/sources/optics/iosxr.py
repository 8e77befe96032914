"""Cisco IOS-XR `show controllers optics`."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from flapcast.sources.optics.samples import NO_DIAGNOSTICS, Sample
from flapcast.sources.parsing.commands import CommandOutput, command_format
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
_TIMESTAMP = re.compile(r"^(\w{3} \w{3} +\d+ \d\d:\d\d:\d\d)\.\d+ (\w+) *$", re.MULTILINE)


@command_format(
    marker=r"^[ \t]*Transport Admin State *:",
    empty_hint=NO_DIAGNOSTICS,
    once_per_run=r"Port: Optics\S+",
)
def iosxr(output: CommandOutput) -> Iterator[Item]:
    ts = None if output.source.at else _timestamp(output)
    slot = output.argument(r"(?i)optics *(\d+(?:/\d+)+)")
    samples = [Sample(output.device, slot and f"Optics{slot}", ts, output.first_line)]
    for number, line in output.lines():
        if lane := _LANE.match(line):
            for cell, column in enumerate(("bias_ma", "tx_power_dbm", "rx_power_dbm"), 2):
                samples[-1].set(column, lane[cell], int(lane[1]))
        elif field := _FIELD.fullmatch(line):
            label = field[1].lower()
            if label == "port":
                samples.append(Sample(output.device, field[2], ts, number))
            elif label == "optics type":
                samples[-1].set_media_type(field[2])
            elif label in _COLUMNS:
                samples[-1].set(_COLUMNS[label], field[2])
    for sample in samples:
        yield from sample.to_items()


def _timestamp(output: CommandOutput) -> datetime | None:
    """The timestamp above each output has no year, so take the latest whose weekday matches."""
    found = _TIMESTAMP.search(output.text)
    if not found:
        return None
    source = output.source
    modified = datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
    zone = UTC if found[2] in ("UTC", "GMT") else source.zone
    given_year = source.options.year
    for year in [given_year] if given_year else range(modified.year + 1, modified.year - 28, -1):
        try:
            ts = datetime.strptime(f"{year} {found[1]}", "%Y %a %b %d %X").replace(tzinfo=zone)
        except ValueError:
            continue
        if given_year or (f"{ts:%a}" == found[1][:3] and (ts - modified).days < 1):
            return ts
    return None

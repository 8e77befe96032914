"""NVIDIA's `mlxlink -m -c`, as JSON or as text. The two forms have the same keys."""

import re
from collections.abc import Iterator
from typing import Any

from flapcast.errors import RefusedError
from flapcast.sources.optics.quantities import link_profile
from flapcast.sources.optics.sample import (
    Lanes,
    Sample,
)
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.command_formats import command_format
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.parsing.documents import as_dict, dig, split_json
from flapcast.sources.reader import Item
from flapcast.tables.inputs import FEC_BINS

_PER_PORT = {
    "Vendor Name": "vendor",
    "Vendor Part Number": "part_number",
    "Vendor Serial Number": "serial",
    "Manufacturing Date": "date_code",
    "FW Version": "firmware",
    "Temperature [C]": "temperature_c",
    "Raw Physical BER": "pre_fec_ber",
    "Effective Physical Errors": "fec_uncorrectable",
    "Symbol Errors": "symbol_errors",
    "Link Down Counter": "link_downs",
}
_PER_LANE = {
    "Rx Power Current [dBm]": "rx_power_dbm",
    "Tx Power Current [dBm]": "tx_power_dbm",
    "Bias Current [mA]": "bias_ma",
    "SNR Media Lanes [dB]": "snr_db",
    "Raw Physical BER Per Lane": "pre_fec_ber",
}
_WITH_UNITS = {
    "Voltage [mV]": ("voltage_v", "mV"),
    "Time Since Last Clear [Min]": ("ber_window_s", "min"),
}
_KEYS = {*_PER_PORT, *_PER_LANE, *_WITH_UNITS, "Speed"}
_BIN = re.compile(r"\[(\d|1[0-5])\][\s,]+(\d+)")
_THRESHOLDS = re.compile(r"\[([^][]+?)\.\.([^][]+)\]")


@command_format(
    marker=r'"result"\s*:\s*\{\s*"output"\s*:|"status"\s*:\s*\{\s*"code"\s*:\s*\d+\s*,\s*"message"'
    r"|^ *(?:Operational Info|Physical Counters and BER Info)\s*$"
    r"|^ *(?:Rx Power Current \[dBm\]|Bias Current \[mA\]) *:",
    empty_hint="the link is down or copper and has no readings, or mlxlink ran without -m and -c",
    once_per_run="Operational Info",
)
def mlxlink(output: CommandOutput) -> Iterator[Item]:
    documents, text = split_json(output)
    samples = Samples(output, Lanes.OWN)
    sample = samples.of(_port(output), line=output.first_line)
    for fields in (*map(_json_fields, documents), _text_fields(text)):
        _read_fields(sample, fields)
        for key, value in fields.items():
            if key.startswith("Bin ") and ":" in value:
                samples.skip("histogram bins that span several counts of errors")
            elif key not in _KEYS:
                samples.skip(key, value)
    yield from samples.to_items()


def _json_fields(document: Any) -> dict[str, str]:
    """A failed option sets status.code and leaves the rest whole, so only the payload counts."""
    sections = as_dict(dig(document, "result", "output"))
    if not sections and (message := dig(document, "status", "message")):
        raise RefusedError(f"mlxlink failed and said: {' '.join(str(message).split())}")
    fields = {}
    for section in sections.values():
        for key, value in as_dict(section).items():
            values = as_dict(value).get("values")
            fields[key] = ",".join(map(str, values)) if isinstance(values, list) else str(value)
    return fields


def _text_fields(output: CommandOutput) -> dict[str, str]:
    fields: dict[str, str] = {}
    for _number, line in output.lines():
        key, _, value = line.partition(":")
        fields.setdefault(key.strip(), value.strip())
    return fields


def _read_fields(sample: Sample, fields: dict[str, str]) -> None:
    sample.set_media_type(fields.get("Cable Type"))
    for key, column in _PER_PORT.items():
        sample.set(column, fields.get(key))
    for key, column in _PER_LANE.items():
        for lane, raw in enumerate(fields.get(key, "").partition("[")[0].split(","), 1):
            sample.set(column, raw, lane)
    for key, column in (_PER_PORT | _PER_LANE).items():
        if limits := _THRESHOLDS.search(fields.get(key, "")):
            sample.set_thresholds(column, low=limits[1], high=limits[2])
    for key, (column, unit) in _WITH_UNITS.items():
        sample.set(column, fields.get(key), unit=unit)
    sample.set("profile", link_profile(fields.get("Speed"), fields.get("FEC")))
    for key, value in fields.items():
        if key.startswith("Bin ") and (found := _BIN.fullmatch(value)):
            sample.set(FEC_BINS[int(found[1])], found[2])


def _port(output: CommandOutput) -> str | None:
    """An adapter's name, else a switch's port; a PCI address or MST path names neither."""
    adapter = output.argument(r"(?:-d|--device)[ =](mlx\w+)")
    return adapter or output.argument(r"\s(?:-p|--port)[ =]([\d/]+)")

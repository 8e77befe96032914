"""NVIDIA's `mlxlink -m -c`, as JSON or as text. The two forms have the same keys."""

import re
from collections.abc import Iterator
from typing import Any

from flapcast.errors import RefusedError
from flapcast.sources.optics.quantities import link_profile
from flapcast.sources.optics.samples import Sample
from flapcast.sources.parsing.commands import CommandOutput, command_format
from flapcast.sources.parsing.documents import as_dict, dig, parse_json
from flapcast.sources.reader import Item
from flapcast.tables.inputs import FEC_BINS

_PER_PORT = {
    "Vendor Name": "vendor",
    "Vendor Part Number": "part_number",
    "Vendor Serial Number": "serial",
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
_BIN = re.compile(r"\[(\d{1,2})\][\s,]+(\d+)")


@command_format(
    marker=r'"result"\s*:\s*\{\s*"output"\s*:|"status"\s*:\s*\{\s*"code"\s*:\s*\d+\s*,\s*"message"'
    r"|^ *(?:Operational Info|Physical Counters and BER Info)\s*$"
    r"|^ *(?:Rx Power Current \[dBm\]|Bias Current \[mA\]) *:",
    empty_hint="the link is down or copper and has no readings, or mlxlink ran without -m and -c",
    once_per_run="Operational Info",
)
def mlxlink(output: CommandOutput) -> Iterator[Item]:
    reports = [_json_fields(document) for document in parse_json(output)]
    for fields in reports or [_text_fields(output)]:
        yield from _sample(output, fields).to_items()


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


def _sample(output: CommandOutput, fields: dict[str, str]) -> Sample:
    sample = Sample(output.device, _port(output), line=output.first_line)
    sample.set_media_type(fields.get("Cable Type"))
    for key, column in _PER_PORT.items():
        sample.set(column, fields.get(key))
    for key, column in _PER_LANE.items():
        for lane, raw in enumerate(fields.get(key, "").partition("[")[0].split(","), 1):
            sample.set(column, raw, lane)
    sample.set("voltage_v", fields.get("Voltage [mV]"), unit="mV")
    sample.set("ber_window_s", fields.get("Time Since Last Clear [Min]"), unit="min")
    sample.set("profile", link_profile(fields.get("Speed"), fields.get("FEC")))
    for key, value in fields.items():
        # A bin that spans several error counts, [4:7], fits no column.
        found = _BIN.fullmatch(value) if key.startswith("Bin ") else None
        if found and int(found[1]) < len(FEC_BINS):
            sample.set(FEC_BINS[int(found[1])], found[2])
    return sample


def _port(output: CommandOutput) -> str | None:
    """An adapter's name, else a switch's port; a PCI address or MST path names neither."""
    adapter = output.argument(r"(?:-d|--device)[ =](mlx\w+)")
    return adapter or output.argument(r"\s(?:-p|--port)[ =]([\d/]+)")

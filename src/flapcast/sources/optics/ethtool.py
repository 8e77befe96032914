"""Linux `ethtool -m` (text or JSON) and `ethtool -S`."""

import json
import re
from collections.abc import Iterator
from typing import Any

from flapcast.sources.optics.quantities import POWERS
from flapcast.sources.optics.sample import (
    COUNTS,
    Lanes,
    Sample,
)
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.command_formats import command_format
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.parsing.documents import JsonDict, as_dict, as_dicts, split_json
from flapcast.sources.reader import Item

Fields = dict[str, dict[int | None, Any]]
"""Values by key and channel. The text's labels, in snake case, are the JSON's keys."""

# Of several keys for one column, the later is preferred.
_COLUMNS = {
    "vendor_name": "vendor",
    "vendor_pn": "part_number",
    "vendor_sn": "serial",
    "date_code": "date_code",
    "active_firmware_version": "firmware",
    "module_temperature": "temperature_c",
    "module_voltage": "voltage_v",
    "laser_bias_current": "bias_ma",
    "laser_tx_bias_current": "bias_ma",
    "laser_output_power": "tx_power_dbm",
    "transmit_avg_optical_power": "tx_power_dbm",
    "rx_power": "rx_power_dbm",
    "receiver_signal_oma": "rx_power_dbm",
    "receiver_signal_average_optical_power": "rx_power_dbm",
    "rcvr_signal_avg_optical_power": "rx_power_dbm",
    "link_down_events": "link_downs",
    "link_down_events_phy": "link_downs",
    "rx_pcs_symbol_err": "symbol_errors",
    "rx_symbol_err_phy": "symbol_errors",
    "rx_pcs_symbol_err_phy": "symbol_errors",
    # mlx5 counts corrected bits, not codewords; on a healthy link few codewords hold two.
    "rx_corrected_bits_phy": "fec_corrected",
    "rx_fec_corrected_blocks": "fec_corrected",
    "rx_fec_uncorrectable_blocks": "fec_uncorrectable",
}
_MEDIA_TYPE = ("connector", "transmitter_technology")
_LINE = re.compile(r"([\w.\s]++)(?:\(Channel (\d{1,2})\)\s*)?:(.*)")
# ethtool's later releases add the first two to a key, and `jc --ethtool` adds the units.
_SUFFIX = re.compile(r"_(?:measurement|description|celsius|v|ma|mw)$")
_IN_OTHER_UNITS = ("_dbm", "_farenheit")


def _lift_thresholds(pairs: list[tuple[str, Any]]) -> JsonDict:
    """Name thresholds as the text does. The first releases with --json repeat a reading's key."""
    thresholds = {
        f"{key}_{name}": level
        for key, value in pairs
        for name, level in as_dict(value).items()
        if name.endswith("_threshold")
    }
    return dict(pairs) | dict(reversed(pairs)) | thresholds


_DECODER = json.JSONDecoder(object_pairs_hook=_lift_thresholds)


@command_format(
    marker=r"^[ \t]*(?:Identifier\s+: 0x[0-9a-f]{2} |NIC statistics:|Offset\s+Values\s+-+\s+-+"
    r"|Rcvr signal avg optical power|Laser tx bias current|(?:rx_\w+|link_down_events)_phy: )"
    r'|"identifier"\s*:\s*(?:\d+\s*,\s*"identifier_description"|"0x)|"laser_tx_bias_current"',
    empty_hint="the cable is copper or has no diagnostics, the driver counts no link downs or FEC "
    "errors, or this ethtool is too old to decode the module and printed a hex dump",
    once_per_run=r'^[ \t]*(?:Identifier|Module temperature|NIC statistics) *:|"identifier"',
)
def ethtool(output: CommandOutput) -> Iterator[Item]:
    port = output.argument(r"(?:-m|-S|--module-info|--dump-module-eeprom|--statistics) +(\w\S*)")
    replies, text = split_json(output, _DECODER)
    modules = [_json_fields(module) for reply in replies for module in as_dicts(reply)]
    samples = Samples(output, Lanes.MODULE)
    for fields in (*modules, _text_fields(text)):
        if "ifname" in fields:
            port = str(fields["ifname"].get(None))
        _read_fields(samples, samples.of(port, line=output.first_line), fields)
    yield from samples.to_items()


def _read_fields(samples: Samples, sample: Sample, fields: Fields) -> None:
    for key in _MEDIA_TYPE:
        sample.set_media_type(fields.get(key))
    for position, (key, column) in enumerate(_COLUMNS.items()):
        for lane, raw in fields.get(key, {}).items():
            if column in COUNTS:
                samples.offer_count(sample, column, raw, key, rank=-position)
            else:
                sample.set(column, raw, lane, "mW" if column in POWERS else "")
    for key, values in fields.items():
        if key not in _COLUMNS and not key.endswith(_IN_OTHER_UNITS):
            for raw in values.values():
                samples.set_other(sample, key, raw, power_unit="mW")


def _text_fields(output: CommandOutput) -> Fields:
    fields: Fields = {}
    for _, line in output.lines():
        if found := _LINE.fullmatch(line):
            key, lane = "_".join(found[1].lower().split()), int(found[2]) if found[2] else None
            fields.setdefault(key, {})[lane] = found[3]
    return fields


def _json_fields(module: JsonDict) -> Fields:
    fields: Fields = {}
    for key, value in module.items():
        if isinstance(value, dict) and "major" in value:
            value = f"{value['major']}.{value.get('minor', 0)}"
        elif isinstance(value, dict):
            value = value.get("values", value.get("value"))  # thresholds have neither
        if isinstance(value, list):
            fields[_SUFFIX.sub("", key)] = dict(enumerate(value, 1))
        elif value is not None:
            fields[_SUFFIX.sub("", key)] = {None: value}
    return fields

"""Linux `ethtool -m` (text or JSON) and `ethtool -S`."""

import re
from collections.abc import Iterator
from typing import Any

from flapcast.errors import RefusedError
from flapcast.sources.optics.documents import dig, documents, objects
from flapcast.sources.optics.samples import Sample
from flapcast.sources.optics.terminal import Screen, Tool
from flapcast.sources.reader import Item

# The text's labels, lower-cased and joined by underscores, are the JSON's keys.
_COLUMNS = {
    "vendor_name": "vendor",
    "vendor_pn": "part_number",
    "vendor_sn": "serial",
    "active_firmware_version": "firmware",
    "module_temperature": "temperature_c",
    "module_temperature_measurement": "temperature_c",
    "module_voltage": "voltage_v",
    "module_voltage_measurement": "voltage_v",
    "laser_bias_current": "bias_ma",
    "laser_tx_bias_current": "bias_ma",
    "laser_output_power": "tx_power_dbm",
    "transmit_avg_optical_power": "tx_power_dbm",
    "rx_power": "rx_power_dbm",
    "receiver_signal_average_optical_power": "rx_power_dbm",
    "rcvr_signal_avg_optical_power": "rx_power_dbm",
    "receiver_signal_oma": "rx_power_dbm",
    # ethtool -S of mlx5, then of bnxt
    "link_down_events_phy": "link_downs",
    "rx_pcs_symbol_err_phy": "symbol_errors",
    "link_down_events": "link_downs",
    "rx_pcs_symbol_err": "symbol_errors",
    "rx_fec_corrected_blocks": "fec_corrected",
    "rx_fec_uncorrectable_blocks": "fec_uncorrectable",
}
_MEDIUM = {"connector", "connector_description", "transmitter_technology"}
_MEDIUM |= {"transmitter_technology_description"}
_LINE = re.compile(r"([\w. ]+?) *(?:\(Channel (\d{1,2})\))?\s*:(.*)")


def _read(screen: Screen) -> Iterator[Item]:
    port = screen.argument(r"(?:-m|-S|--module-info|--dump-module-eeprom|--statistics) +(\w\S*)")
    modules = [module for document in documents(screen) for module in objects(document)]
    for module in modules:
        sample = Sample(screen.device, str(module.get("ifname") or port or ""))
        for key, value in module.items():
            _take_json(sample, key, value)
        yield from sample.items()
    if not modules:
        yield from _text_sample(screen, port).items()


def _text_sample(screen: Screen, port: str | None) -> Sample:
    sample = Sample(screen.device, port, line=screen.first_line)
    seen = set()
    for number, line in screen.lines():
        if found := _LINE.fullmatch(line):
            key = "_".join(found[1].lower().split())
            if key in _COLUMNS and (key, found[2]) in seen:
                raise RefusedError(
                    f"line {number}: a second port or time begins, and nothing tells it from the "
                    "first; save each in a file of its own, and name them in path_pattern"
                )
            seen.add((key, found[2]))
            _take(sample, key, found[3], int(found[2]) if found[2] else None)
    return sample


def _take_json(sample: Sample, key: str, value: Any) -> None:
    if isinstance(value, dict):  # without either key, it is the thresholds of that name
        value = dig(value, "values") or dig(value, "value")
    if isinstance(value, list):
        for lane, member in enumerate(value, 1):
            _take(sample, key, member, lane)
    else:
        _take(sample, key, value, None)


def _take(sample: Sample, key: str, raw: Any, lane: int | None) -> None:
    if key in _MEDIUM:
        sample.set_medium(raw)
    elif column := _COLUMNS.get(key):
        sample.set(column, raw, lane, "mW" if column.endswith("_dbm") else "")


ETHTOOL = Tool(
    "ethtool",
    "ethtool -m, text or JSON, and ethtool -S",
    re.compile(
        r"Identifier\s+: 0x[0-9a-f]{2} |NIC statistics:|Offset\s+Values\s+-+\s+-+"
        r'|"identifier"\s*:\s*(?:\d+\s*,\s*"identifier_description"|"0x)'
        r"|Rcvr signal avg optical power|Laser tx bias current"
    ),
    _read,
    "the cable is copper or has no diagnostics, the driver counts no link downs or FEC errors, "
    "or this ethtool is too old to decode the module and printed a hex dump",
)

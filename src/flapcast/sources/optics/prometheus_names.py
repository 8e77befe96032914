"""What a metric holds, told by how its name ends."""

import re
from functools import lru_cache
from typing import NamedTuple

from flapcast.sources.optics.alarms import Side, threshold_named
from flapcast.sources.optics.quantities import POWERS

HISTOGRAM = "fec_bin"
_MODULE = "module|transceiver|dom|optics?"
# Each before any unit. Of a port's several counters for one column, the first here is read.
_ENDINGS = (
    ("rx_power_dbm", r"rx_(?:optical_)?power|laser_rx|rx_signal_avg|transceiver\w*_input_power"),
    ("tx_power_dbm", r"tx_(?:optical_)?power|laser_output|transceiver\w*_output_power"),
    ("bias_ma", r"bias_current|(?:laser|tx)_bias|^bias"),
    ("temperature_c", rf"(?:{_MODULE}|diagnostics)_temp(?:erature)?"),
    ("voltage_v", rf"(?:{_MODULE})_voltage|transceiver\w*_supply_voltage"),
    ("pre_fec_ber", r"pre_?fec_ber|raw_(?:physical_)?ber(?:_lane)?"),
    ("link_downs", r"link_down_events_phy"),
    ("link_downs", r"link_down(?:s|ed|_events)?"),
    ("link_downs", r"carrier_down_changes"),
    ("fec_corrected", r"fec_corrected(?:_blocks|_codewords)?|fec_ccw_count"),
    ("fec_corrected", r"corrected_bits_phy"),
    ("fec_uncorrectable", r"fec_uncorrect(?:able|ed)(?:_blocks|_codewords)?|fec_nccw_count"),
    ("fec_uncorrectable", r"effective_physical_errors"),
    ("symbol_errors", r"pcs_symbol_err_phy"),
    ("symbol_errors", r"symbol_errors?|pcs_symbol_err|symbol_err_phy"),
    (HISTOGRAM, r"fec_codewords"),
)
_UNITS = {
    "milliwatts": "mW",
    "mw": "mW",
    "microwatts": "uW",
    "watts": "W",
    "amperes": "A",
    "millivolts": "mV",
}
_NO_CONVERSION = "dbm|milliamperes|milliamps|ma|volts|degrees_celsius|celsius|total|instant"
_UNIT = rf"(?:_({'|'.join(_UNITS)}|{_NO_CONVERSION}))?$"
_READINGS = [(column, re.compile(rf"(?:^|_)(?:{end}|{column}){_UNIT}")) for column, end in _ENDINGS]
_THRESHOLD = re.compile(rf"(?:^|_)(?:{_MODULE}|diagnostics|laser)_\w*alarm(?:_threshold)?{_UNIT}")
_MODULE_INFO = re.compile(
    rf"(?:^|_)(?:{_MODULE})(?:_vendor_(?:name|\w+_number))?_info$|^junos_interface_transceiver$"
)


class Metric(NamedTuple):
    column: str
    unit: str
    rank: int = 0
    side: Side | None = None
    """Set if it is an alarm threshold of that column."""


@lru_cache(maxsize=4096)
def metric_named(name: str) -> Metric | None:
    name = name.lower()
    if (threshold := threshold_named(name)) and (found := _THRESHOLD.search(name)):
        return Metric(threshold[0], _unit(name, threshold[0], found[1]), side=threshold[1])
    for rank, (column, pattern) in enumerate(_READINGS):
        if found := pattern.search(name):
            return Metric(column, _unit(name, column, found[1]), rank)
    return None


def is_module_info(name: str) -> bool:
    """Such a metric is always 1, and describes the module in its labels."""
    return bool(_MODULE_INFO.search(name))


def _unit(name: str, column: str, suffix: str | None) -> str:
    # junos_exporter writes each power twice, and leaves the unit off the milliwatts.
    in_mw = name.startswith("junos_") and column in POWERS and not suffix
    return "mW" if in_mw else _UNITS.get(suffix or "", "")

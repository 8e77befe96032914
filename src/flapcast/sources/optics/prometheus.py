"""Prometheus: an exporter's exposition text, and replies of `query` and `query_range`."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from flapcast.errors import RefusedError
from flapcast.sources.limits import MAX_LINE_BYTES
from flapcast.sources.optics.quantities import lane_number
from flapcast.sources.optics.samples import COUNTS, Samples
from flapcast.sources.parsing.commands import CommandOutput, command_format
from flapcast.sources.parsing.documents import JsonDict, as_dict, as_dicts, dig, parse_json
from flapcast.sources.parsing.names import adapter_port, host_name, is_cabled
from flapcast.sources.reader import Item, Unread
from flapcast.sources.timestamps import parse_epoch

# How exporters' metric names end, before any unit. Alarms and thresholds end otherwise.
_METRICS = {
    "rx_power_dbm": r"rx_(?:optical_)?power|laser_rx|rx_signal_avg|transceiver\w*_input_power",
    "tx_power_dbm": r"tx_(?:optical_)?power|laser_output|transceiver\w*_output_power",
    "bias_ma": r"bias_current|(?:laser|tx)_bias|^bias",
    "temperature_c": r"(?:module|transceiver|dom|optics?|diagnostics)_temp(?:erature)?",
    "voltage_v": r"(?:module|transceiver|dom|optics?)_voltage|transceiver\w*_supply_voltage",
    "pre_fec_ber": r"pre_?fec_ber|raw_(?:physical_)?ber(?:_lane)?",
    "link_downs": r"link_down(?:s|ed|_events(?:_phy)?)?|carrier_down_changes",
    "fec_corrected": r"fec_corrected(?:_blocks|_codewords)?",
    "fec_uncorrectable": r"fec_uncorrect(?:able|ed)(?:_blocks|_codewords)?"
    r"|effective_physical_errors",
    "symbol_errors": r"symbol_errors?|pcs_symbol_err(?:_phy)?",
}
_UNITS = {
    "milliwatts": "mW",
    "mw": "mW",
    "microwatts": "uW",
    "watts": "W",
    "amperes": "A",
    "millivolts": "mV",
}
_NO_CONVERSION = "dbm|milliamperes|milliamps|ma|volts|degrees_celsius|celsius|total|instant"
_NAMES = {
    column: re.compile(rf"(?:^|_)(?:{names}|{column})(?:_({'|'.join(_UNITS)}|{_NO_CONVERSION}))?$")
    for column, names in _METRICS.items()
}
_DEVICE_LABELS = ("host", "hostname", "switch", "target", "source", "node")
_PORT_LABELS = ("interface", "interface_name", "ifname", "ifName", "component_name", "port", "name")
_LANE_LABELS = ("lane", "laser_index", "channel", "channel_index")
_CONTEXT = ("node_boot_time_seconds", "junos_interface_up")
_JUNOS_POWER = re.compile(r"junos_\w*(?:laser_rx|laser_output|rx_signal_avg)")
_NAME = re.compile(r"[a-zA-Z_][\w:]*")


class Point(NamedTuple):
    name: str
    labels: JsonDict
    value: Any
    ts: datetime | None
    line: int | None = None


@command_format(
    marker=r'"(?:result|error)Type"\s*:|^# (?:TYPE|HELP) [a-z_]+[_:]|^[\w:]+\{\w+="',
    empty_hint="no metric is named like a module reading or a link counter. "
    "Query plain metrics: functions such as rate() drop the name",
    once_per_run=r"^[\w:]+\{.*\}(?= \S+$)",
)
def prometheus(output: CommandOutput) -> Iterator[Item]:
    points = [point for reply in parse_json(output) for point in _reply_points(reply)]
    for found in _exposition_points(output):
        if isinstance(found, Unread):
            yield found
        else:
            points.append(found)
    samples = Samples()
    for point in _without_junos_placeholders(points):
        _add_point(samples, point)
    _add_uptime(samples, points, output.source.at)
    yield from samples.to_items()


def _reply_points(reply: Any) -> Iterator[Point]:
    if dig(reply, "status") == "error":
        raise RefusedError(f"the query failed, and Prometheus said: {dig(reply, 'error')}")
    for series in as_dicts(dig(reply, "data", "result")):
        labels = as_dict(series.get("metric"))
        pairs = series.get("values") or [series.get("value")]
        for pair in pairs if isinstance(pairs, list) else []:
            if isinstance(pair, list) and len(pair) == 2:
                yield Point(str(labels.get("__name__")), labels, pair[1], parse_epoch(pair[0]))


def _exposition_points(output: CommandOutput) -> Iterator[Point | Unread]:
    for number, line in output.lines(width=MAX_LINE_BYTES):
        name = _NAME.match(line)
        if not name or not (_column_and_unit(name[0]) or name[0] in _CONTEXT):
            continue
        try:
            (family,) = text_string_to_metric_families(line)
            (sample,) = family.samples
        except (ValueError, IndexError):
            yield Unread(number, line, 'expected name{label="text"} value')
        else:
            yield Point(name[0], sample.labels, sample.value, parse_epoch(sample.timestamp), number)


@lru_cache(maxsize=4096)
def _column_and_unit(name: str) -> tuple[str, str] | None:
    """A metric's column, and its unit as its name gives it."""
    for column, pattern in _NAMES.items():
        if found := pattern.search(name.lower()):
            # junos_exporter writes each power twice, and leaves the unit off the milliwatts.
            in_mw = name.startswith("junos_") and column.endswith("_dbm") and not found[1]
            return column, "mW" if in_mw else _UNITS.get(found[1], "")
    return None


def _without_junos_placeholders(points: list[Point]) -> Iterator[Point]:
    """junos_exporter writes every power that some module has, as 0 or -Inf if this one has not."""
    up = {
        (_device_and_port(point), point.ts)
        for point in points
        if point.name == "junos_interface_up" and float(point.value)
    }
    rest = []
    for point in points:
        if not _JUNOS_POWER.match(point.name) or float(point.value) not in (0, -math.inf):
            rest.append(point)
        elif float(point.value) and (_device_and_port(point), point.ts) not in up:
            yield point  # first, so that a real reading under another name replaces it
    yield from rest


def _add_point(samples: Samples, point: Point) -> None:
    column_and_unit = _column_and_unit(point.name)
    device, port = _device_and_port(point)
    if not column_and_unit or (port and not is_cabled(port)):
        return
    column, unit = column_and_unit
    lane = None if column in COUNTS else lane_number(_label(point, _LANE_LABELS))
    sample = samples.get_or_add(device, port, point.ts, point.line)
    sample.set(column, point.value, lane, unit)
    sample.set("serial", _label(point, ("serial",)))


def _device_and_port(point: Point) -> tuple[str | None, str | None]:
    """For exporters on a host, the `device` label is an adapter; for others it is the switch."""
    host = _label(point, _DEVICE_LABELS)
    device, port = _label(point, ("device",)), _label(point, _PORT_LABELS)
    if device and (not port or point.name.startswith(("node_", "mlxlink_"))):
        port = adapter_port(device, port or 1)
        device = None
    return host_name(host or device or _label(point, ("instance",))), port


def _label(point: Point, names: tuple[str, ...]) -> str | None:
    return next((str(point.labels[name]) for name in names if point.labels.get(name)), None)


def _add_uptime(samples: Samples, points: list[Point], at: datetime | None) -> None:
    boots = {
        (_device_and_port(point)[0], point.ts): parse_epoch(point.value)
        for point in points
        if point.name == "node_boot_time_seconds"
    }
    for sample in samples.values():
        boot, ts = boots.get((sample.device, sample.ts)), sample.ts or at
        if boot and ts and ts > boot:
            sample.set("uptime_s", (ts - boot).total_seconds())

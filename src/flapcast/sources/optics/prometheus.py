"""Prometheus: an exporter's exposition text, and replies of `query` and `query_range`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import Any

from flapcast.enums import WarningKind
from flapcast.sources.optics.prometheus_names import HISTOGRAM, Metric, is_module_info, metric_named
from flapcast.sources.optics.prometheus_series import Series, read_series
from flapcast.sources.optics.quantities import lane_number, link_profile
from flapcast.sources.optics.sample import COUNTS, Lanes
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.command_formats import command_format
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.parsing.names import NOT_CABLED, is_cabled
from flapcast.sources.reader import FileWarning, Item, Unread
from flapcast.sources.timestamps import parse_epoch
from flapcast.tables.inputs import FEC_BINS

_BOOT, _JUNOS_UP, _LINK_INFO = "node_boot_time_seconds", "junos_interface_up", "mlxlink_link_info"
_LANE_LABELS = ("lane", "laser_index", "channel", "channel_index")
_BIN_LABELS = ("error_count_min", "error_count_max", "bin")
_MODULE_LABELS = {
    "serial": ("serial", "serial_number", "vendor_serial_number"),
    "vendor": ("vendor", "vendor_name"),
    "part_number": ("part_number", "vendor_part_number"),
    "firmware": ("firmware_version",),
}
_LISTS = {"junos": Lanes.MODULE, "transceiver": Lanes.MODULE, "mlxlink": Lanes.OWN}
_JUNOS_POWER = re.compile(r"junos_\w*(?:laser_rx|laser_output|rx_signal_avg)(?:_dbm)?")

Values = dict[tuple[tuple[str, ...], datetime | None], Any]
"""Values by lane or bin, and time."""


@command_format(
    marker=r'"(?:result|error)Type"\s*:|^# (?:TYPE|HELP) [a-z_]+[_:]|^[\w:]+\{\w+="',
    empty_hint="no metric is named like a module reading or a link counter. "
    "Query plain metrics: functions such as rate() drop the name",
    once_per_run=r"^[\w:]+\{.*\}(?= \S+$)",
)
def prometheus(output: CommandOutput) -> Iterator[Item]:
    found, rest = read_series(output, _is_wanted)
    yield from rest
    cabled = [series for series in found if not series.port or is_cabled(series.port)]
    if len(cabled) < len(found):
        yield NOT_CABLED
    rivals = defaultdict(list)
    for series in cabled:
        if metric := metric_named(series.name):
            rivals[metric, series.name, series.device, series.port].append(series)
    samples = Samples(output)
    _move_junos_placeholders(samples, cabled)
    for (metric, *_), group in rivals.items():
        if labels := _clashing_labels(metric, group):
            yield from _reject(group, labels)
        else:
            for series in group:
                _add_readings(samples, metric, series)
    _add_descriptions(samples, cabled)
    _add_uptime(samples, cabled, output.source.at)
    yield from samples.to_items()


def _is_wanted(name: str) -> bool:
    return (
        bool(metric_named(name)) or is_module_info(name) or name in (_BOOT, _JUNOS_UP, _LINK_INFO)
    )


def _move_junos_placeholders(samples: Samples, found: list[Series]) -> None:
    """junos_exporter writes every power that some module has, as 0 or -Inf if this one has not.

    On a port that is not up, -Inf is set first, so that a reading under another name replaces it.
    """
    up = {
        (series.device, series.port, ts)
        for series in found
        if series.name == _JUNOS_UP
        for ts, value in series.points.items()
        if float(value)
    }
    for series in found:
        if _JUNOS_POWER.fullmatch(series.name) and (metric := metric_named(series.name)):
            for ts, value in list(series.points.items()):
                if float(value) in (0, -math.inf):
                    del series.points[ts]
                if float(value) == -math.inf and (series.device, series.port, ts) not in up:
                    sample = samples.of(series.port, ts, series.line, series.device)
                    sample.set(metric.column, value, _lane(series))


def _clashing_labels(metric: Metric, group: list[Series]) -> list[str]:
    """The labels that alone tell apart series of one metric and port, if they run at once.

    A series that takes over from another, as after a new description, is the same port's.
    """
    by_labels: defaultdict[frozenset[tuple[str, str]], Values] = defaultdict(dict)
    for series in group:
        known: tuple[str, ...] = _BIN_LABELS if metric.column == HISTOGRAM else ()
        if metric.column not in COUNTS and _lane(series) is not None:
            known = _LANE_LABELS
        part = tuple(series.labels.get(name, "") for name in known)
        labels = frozenset(label for label in series.labels.items() if label[0] not in known)
        for ts, value in series.points.items():
            by_labels[labels][part, ts] = value
    versions = list(by_labels.values())
    if all(values == versions[0] for values in versions):
        return []
    times = [[ts.timestamp() if ts else 0 for _, ts in values] for values in versions]
    spans = sorted((min(each), max(each)) for each in times)
    is_one_scrape = all(start == end for start, end in spans)
    if not is_one_scrape and all(first[1] < second[0] for first, second in pairwise(spans)):
        return []
    differing = frozenset.union(*by_labels) - frozenset.intersection(*by_labels)
    return sorted({name for name, _ in differing})


def _reject(group: list[Series], labels: list[str]) -> Iterator[Item]:
    names, first = " and ".join(labels), group[0]
    for series in group:
        reason = (
            f"only {names} tells it from another series of this port; select one or relabel them"
        )
        yield Unread(series.line, str(series), reason)
    detail = (
        f"Series of {first.name} differ only in {names}, which names no device, port or lane, so "
        "none is read: select one in the query, or relabel them."
    )
    last = max((ts for series in group for ts in series.points if ts), default=None)
    yield FileWarning(WarningKind.AMBIGUOUS_ROWS, first.device, first.port, detail, last)


def _add_readings(samples: Samples, metric: Metric, series: Series) -> None:
    column = _bin(series) if metric.column == HISTOGRAM else metric.column
    if column is None:
        samples.skip(f"bins of {series.name} that are no single count of errors")
        return
    lane, serial = _lane(series), series.label("serial")
    for ts, value in series.points.items():
        sample = samples.of(series.port, ts, series.line, series.device)
        if metric.side:
            sample.set_threshold((column, metric.side), value, metric.unit)
        elif column in COUNTS:
            samples.offer_count(sample, column, value, series.name, metric.rank)
        else:
            sample.set(column, value, lane, metric.unit)
            sample.lists = _LISTS.get(series.name.partition("_")[0], Lanes.EITHER)
        sample.set("serial", serial)


def _lane(series: Series) -> int | None:
    return lane_number(series.label(*_LANE_LABELS))


def _bin(series: Series) -> str | None:
    errors = lane_number(series.label("error_count_min", "bin"))
    spans_several = series.label("error_count_min") != series.label("error_count_max")
    return None if errors is None or spans_several or errors >= len(FEC_BINS) else FEC_BINS[errors]


def _add_descriptions(samples: Samples, found: list[Series]) -> None:
    """Among readings, a module that has none is a cable without diagnostics, and gets no row."""
    lit = {(each.device, each.port) for each in samples.values() if each.lanes or each.module}
    has_readings = bool(samples)
    said = defaultdict(set)
    for series in found:
        if series.name == _LINK_INFO:
            values = {"profile": link_profile(series.label("speed"), series.label("fec"))}
        elif not is_module_info(series.name):
            continue
        elif has_readings and (series.device, series.port) not in lit:
            samples.skip("modules without readings")
            continue
        else:
            values = {column: series.label(*names) for column, names in _MODULE_LABELS.items()}
        for ts in series.points:
            sample = samples.of(series.port, ts, series.line, series.device)
            sample.set_media_type(series.label("cable_type"))
            for column in filter(values.get, values):
                said[(sample.device, sample.port, ts), column].add(values[column])
    for (key, column), texts in said.items():
        if len(texts) == 1:  # just after a swap, the old module's series is still there
            samples[key].set(column, texts.pop())


def _add_uptime(samples: Samples, found: list[Series], at: datetime | None) -> None:
    boots = {
        (series.device or samples.device, ts): parse_epoch(value)
        for series in found
        if series.name == _BOOT
        for ts, value in series.points.items()
    }
    for sample in samples.values():
        boot, ts = boots.get((sample.device, sample.ts)), sample.ts or at
        if boot and ts and ts > boot:
            sample.set("uptime_s", (ts - boot).total_seconds())

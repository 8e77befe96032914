"""Prometheus's series, from a scrape or a query's reply, and the port that each is about."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from flapcast.errors import RefusedError
from flapcast.sources.limits import MAX_LINE_BYTES
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.parsing.documents import as_dict, as_dicts, dig, split_json
from flapcast.sources.parsing.names import adapter_port, format_guid, host_name
from flapcast.sources.reader import Unread, Unused
from flapcast.sources.timestamps import parse_epoch

_DEVICE_LABELS = ("host", "hostname", "switch", "target", "source", "node")
_GUID_LABELS = ("guid", "node_guid")
_PORT_LABELS = (
    *("interface", "interface_name", "ifname", "ifName", "component_name"),
    *("port", "port_num", "name"),
)
_NAME = re.compile(r"[a-zA-Z_][\w:]*(?=\s*\{|\s+(?:[-+.\d]|NaN|Inf)|$)")


@dataclass
class Series:
    name: str
    labels: dict[str, str]
    line: int | None = None
    points: dict[datetime | None, Any] = field(default_factory=dict)
    device: str | None = None
    port: str | None = None

    def label(self, *names: str) -> str | None:
        return next((self.labels[name] for name in names if name in self.labels), None)

    def __str__(self) -> str:
        labels = ",".join(f'{name}="{value}"' for name, value in self.labels.items())
        return f"{self.name}{{{labels}}}"


def read_series(
    output: CommandOutput, is_wanted: Callable[[str], bool]
) -> tuple[list[Series], list[Unread | Unused]]:
    """The series whose names are wanted, each with its device and port; and what else there is."""
    replies, text = split_json(output)
    found = [series for reply in replies for series in _reply_series(reply)]
    rest: list[Unread | Unused] = [Unused(each.name) for each in found if not is_wanted(each.name)]
    scraped: dict[tuple[str, frozenset[tuple[str, str]]], Series] = {}
    for number, line in text.lines(width=MAX_LINE_BYTES):
        if not (name := _NAME.match(line)):
            continue
        if not is_wanted(name[0]):
            rest.append(Unused(name[0]))
            continue
        try:
            (family,) = text_string_to_metric_families(line)
            (sample,) = family.samples
        except (ValueError, IndexError):
            rest.append(Unread(number, line, 'expected name{label="text"} value'))
            continue
        labels = _given(sample.labels)
        key = (name[0], frozenset(labels.items()))
        series = scraped.setdefault(key, Series(name[0], labels, number))
        series.points[parse_epoch(sample.timestamp)] = sample.value
    found = [*(series for series in found if is_wanted(series.name)), *scraped.values()]
    _name_ports(found)
    return found, rest


def _reply_series(reply: Any) -> Iterator[Series]:
    if dig(reply, "status") == "error":
        raise RefusedError(f"the query failed, and Prometheus said: {dig(reply, 'error')}")
    for result in as_dicts(dig(reply, "data", "result")):
        labels = _given(as_dict(result.get("metric")))
        series = Series(labels.pop("__name__", "series without a name"), labels)
        pairs = result.get("values") or [result.get("value")]
        for pair in pairs if isinstance(pairs, list) else []:
            if isinstance(pair, list) and len(pair) == 2:
                series.points[parse_epoch(pair[0])] = pair[1]
        yield series


def _given(labels: dict[str, Any]) -> dict[str, str]:
    """To Prometheus, an empty label is no label."""
    return {name: str(value) for name, value in labels.items() if value not in ("", None)}


def _name_ports(found: Iterable[Series]) -> None:
    """A GUID means that one host reports on a whole fabric, so the host's labels name no device."""
    by_guid = defaultdict(list)
    for series in found:
        series.device, series.port = _device_and_port(series)
        if guid := series.label(*_GUID_LABELS):
            by_guid[series.label("switch")].append((format_guid(guid.removeprefix("0x")), series))
    for switch, members in by_guid.items():
        is_unique = len({guid for guid, _ in members}) == 1
        for guid, series in members:
            series.device = switch if switch and is_unique else guid
            series.port = series.label(*_PORT_LABELS)


def _device_and_port(series: Series) -> tuple[str | None, str | None]:
    """For exporters on a host, the `device` label is an adapter; for others it is the switch."""
    host = series.label(*_DEVICE_LABELS)
    device, port = series.label("device"), series.label(*_PORT_LABELS)
    if device and (not port or series.name.startswith(("node_", "mlxlink_"))):
        port = adapter_port(device, port or 1)
        device = None
    return host_name(host or device or series.label("instance")), port

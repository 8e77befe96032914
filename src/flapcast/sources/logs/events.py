"""From log lines that report a port's state to events, with their device and time."""

import re
from collections.abc import Iterator

import polars as pl

from flapcast.sources.logs.cages import expand_cages_to_ports, merge_adapter_names
from flapcast.sources.logs.clocks import with_clocks_set_right
from flapcast.sources.logs.dates import resolve_dates, with_ts
from flapcast.sources.logs.header import CLOCK, MASK, VOLATILE, parse_header
from flapcast.sources.reader import Item, Rows, Source
from flapcast.tables.inputs import EVENTS
from flapcast.tables.schema import BOOL, TEXT

_HEADER_SCHEMA = {
    "header": TEXT,
    "host": TEXT,
    "is_sonic": BOOL,
    "midnight": pl.Datetime("us"),
    "is_local": BOOL,
    "fault": TEXT,
}
_PROMPT = re.compile(r"^(?:RP/\w+/\w+/\w+:|\w+@)?([A-Za-z][\w.-]*)[#>] ?sh\w* log", re.MULTILINE)
_ADDRESS = re.compile(r"\d+(?:\.\d+){3}")
_NAME_SUFFIX = re.compile(
    r"(?:(?:^|[_-])(?:20\d\d-?\d\d-?\d\d.*|(?:syslog|messages|kern|dmesg|journal|logs?|logging)\d*))*$"
)


def build_events(lines: pl.DataFrame, source: Source) -> Iterator[Item]:
    """The lines come `with_clocks`, and with `reason` and the fields of PortState as categories."""
    events = with_headers(lines, source).with_columns(device=pl.coalesce("guid", "host"))
    events = expand_cages_to_ports(merge_adapter_names(_without_sonic_management(events)))
    events, repeated_hours = with_ts(events, source)
    events, jumps = with_clocks_set_right(events)
    rows = events.lazy().cast({pl.Categorical: TEXT})
    yield Rows(EVENTS, rows.select(*EVENTS.names, "line", fault=_fault()))
    yield from (*repeated_hours, *jumps)


def with_clocks(lines: pl.DataFrame) -> pl.DataFrame:
    """Split each line's `head` into its `clock`, and a `header` that many lines share."""
    clock = pl.col("head").str.extract(CLOCK, 0).str.replace_many([",", " "], [".", "."])
    return (
        lines.lazy()
        .with_columns(
            header=pl.col("head").str.replace_all(VOLATILE, MASK),
            clock=clock.str.to_time("%H:%M:%S%.f", strict=False, cache=False).cast(
                pl.Duration("us")
            ),
        )
        .collect()
    )


def with_headers(lines: pl.DataFrame, source: Source) -> pl.DataFrame:
    """What each line's `header` says: its `host`, and the parts of its day or their `fault`."""
    headers = _parse_headers(lines["header"], source).cast({TEXT: lines["header"].dtype})
    parts = lines.select("header").join(headers, "header", "left", maintain_order="left")
    return lines.drop("header").hstack(parts.drop("header"))


def _parse_headers(masked: pl.Series, source: Source) -> pl.DataFrame:
    texts, default_host = masked.unique(maintain_order=True).to_list(), _default_host(source)
    headers = list(map(parse_header, texts))
    rows = [
        (text, header.host or default_host, header.is_sonic, *day)
        for text, header, day in zip(texts, headers, resolve_dates(headers, source), strict=True)
    ]
    return pl.DataFrame(rows, _HEADER_SCHEMA, orient="row")


def _without_sonic_management(events: pl.DataFrame) -> pl.DataFrame:
    """eth0 manages a SONiC switch, but may be a Linux host's uplink."""
    if not events["is_sonic"].any():
        return events
    is_management = pl.col("port").cast(TEXT).str.contains(r"^(?:eth|usb)\d$").fill_null(False)
    return events.filter(~(is_management & pl.col("is_sonic").any().over("device")))


def _fault() -> pl.Expr:
    return (
        pl.when(pl.col("device").is_null())
        .then(pl.lit("the line names no host; add --device, or put {device} in path_pattern"))
        .when(pl.col("port").is_null())
        .then(pl.format("no line of this file says which port module {} serves", "cage"))
        .when(pl.col("clock").is_null() & pl.col("fault").is_null())
        .then(pl.lit("the line's time does not exist"))
        .otherwise("fault")
    )


def _default_host(source: Source) -> str | None:
    """For lines without a host: the prompt, else the path or flag, else the file's name."""
    if prompt := _PROMPT.search(source.head):
        return prompt[1]
    if address := _ADDRESS.match(source.path.name):
        return source.device or address[0]
    return source.device or _NAME_SUFFIX.sub("", source.path.name.partition(".")[0]) or None

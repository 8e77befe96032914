"""From lines that state a port's state to events, with their device and time."""

import re

import polars as pl

from flapcast.sources.logs.cages import with_module_ports, with_twins_joined
from flapcast.sources.logs.clock import days_of, with_ts
from flapcast.sources.logs.envelope import CLOCK, MASK, VOLATILE, read_envelope
from flapcast.sources.reader import Source
from flapcast.tables.inputs import EVENTS
from flapcast.tables.schema import BOOL, TEXT

_ENVELOPES = {
    "envelope": TEXT,
    "host": TEXT,
    "is_sonic": BOOL,
    "midnight": pl.Datetime("us"),
    "is_local": BOOL,
    "fault": TEXT,
}
_PROMPT = re.compile(r"^(?:RP/\w+/\w+/\w+:|\w+@)?([A-Za-z][\w.-]*)[#>] ?sh\w* log", re.MULTILINE)
_ADDRESS = re.compile(r"\d+(?:\.\d+){3}")
_AFTER_THE_HOST = re.compile(
    r"(?:(?:^|[_-])(?:20\d\d-?\d\d-?\d\d.*|(?:syslog|messages|kern|dmesg|journal|logs?|logging)\d*))*$"
)


def events_of(stated: pl.DataFrame, source: Source) -> pl.DataFrame:
    """The lines come with `head`, `reason`, and the fields of their meaning."""
    clock = pl.col("head").str.extract(CLOCK, 0).str.replace("[, ]", ".")
    events = stated.with_columns(
        envelope=pl.col("head").str.replace_all(VOLATILE, MASK),
        clock=clock.str.to_time("%H:%M:%S%.f", strict=False).cast(pl.Duration("us")),
    )
    events = events.join(_envelopes(events["envelope"], source), "envelope", maintain_order="left")
    events = events.with_columns(device=pl.coalesce("guid", "host"))
    events = with_module_ports(with_twins_joined(_without_sonic_management(events)))
    return with_ts(events, source).select(*EVENTS.names, "line", fault=_fault())


def _envelopes(masked: pl.Series, source: Source) -> pl.DataFrame:
    texts, sender = masked.unique(maintain_order=True).to_list(), _default_host(source)
    envelopes = list(map(read_envelope, texts))
    rows = [
        (text, envelope.host or sender, envelope.is_sonic, *day)
        for text, envelope, day in zip(texts, envelopes, days_of(envelopes, source), strict=True)
    ]
    return pl.DataFrame(rows, _ENVELOPES, orient="row")


def _without_sonic_management(events: pl.DataFrame) -> pl.DataFrame:
    """eth0 manages a SONiC switch, but may be a Linux host's uplink."""
    if not events["is_sonic"].any():
        return events
    manages = pl.col("port").str.contains(r"^(?:eth|usb)\d$").fill_null(False)
    return events.filter(~(manages & pl.col("is_sonic").any().over("device")))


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
    """From the prompt of `show logging`, else the path or flag, else the start of the name."""
    if prompt := _PROMPT.search(source.head):
        return prompt[1]
    if address := _ADDRESS.match(source.path.name):
        return source.device or address[0]
    return source.device or _AFTER_THE_HOST.sub("", source.path.name.partition(".")[0]) or None

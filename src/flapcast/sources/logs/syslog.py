"""A log of any mix of senders, as events."""

import re
from collections.abc import Iterator

import polars as pl

from flapcast.sources.lines import scan_lines
from flapcast.sources.logs.cages import with_module_ports, without_twins
from flapcast.sources.logs.clock import days_of, with_ts
from flapcast.sources.logs.envelope import CLOCK, DATE, MASK, VOLATILE, read_envelope
from flapcast.sources.logs.messages import (
    HINT,
    LOOKS_LIKE_AN_EVENT,
    MARKER,
    NO_EVENT,
    SURELY_AN_EVENT,
    meanings,
)
from flapcast.sources.logs.senders import sender_of
from flapcast.sources.reader import Format, Item, Rows, Source, Unread
from flapcast.tables.inputs import EVENTS

_STAMPED = re.compile(rf"[^,;\t\"]{{0,120}}?{DATE}{CLOCK}(?:Z|[+-]\d\d:?\d\d)?[ :\]]+\S+ +\S")
_SURELY_A_LOG = re.compile(
    r"%[A-Z0-9_-]+-\d-[A-Z_]+ ?: |SNMP_TRAP_LINK_|_rcv_process: |Link \[Source |\n\[ *\d+\.\d{6}\] "
)
_LOG_NAME = re.compile(r"\.log\b|^(?:syslog|messages)\b")
_COLOUR = r"\x1b\[[0-9;]*[mK]"
_SAMPLE_LINES = 200
_MESSAGE_CHARS = 1000

_MEANINGS = pl.Schema(dict.fromkeys(("reason", "state", "port", "cage", "guid"), pl.String))
_ENVELOPES = pl.Schema(
    {
        "envelope": pl.String,
        "host": pl.String,
        "is_sonic": pl.Boolean,
        "midnight": pl.Datetime("us"),
        "is_local": pl.Boolean,
        "fault": pl.String,
    }
)


def _is_log(source: Source) -> bool:
    lines = [line for line in source.head.splitlines()[:_SAMPLE_LINES] if line.strip()]
    if not lines:
        # Rotation leaves empty logs behind.
        return bool(_LOG_NAME.search(source.path.name))
    if _SURELY_A_LOG.search("\n" + source.head):
        return True
    return 3 * sum(bool(_STAMPED.match(line)) for line in lines) >= len(lines)


def _read(source: Source) -> Iterator[Item]:
    lines = _lines_of_interest(source)
    messages = lines["reason"].unique().to_list()
    known = [(text, *meaning) for text in messages for meaning in meanings(text)]
    understood = pl.DataFrame(known, _MEANINGS, orient="row")
    stated = lines.join(understood.drop_nulls("state"), on="reason", maintain_order="left_right")
    yield Rows(EVENTS, _events(stated, source).lazy())
    if stated.height < lines.height or len(known) > len(messages):
        yield from _look_alikes(lines.join(understood, on="reason", how="anti"))


def _lines_of_interest(source: Source) -> pl.DataFrame:
    """Lines cut in two at a dialect's marker, where they have one: `head` and `reason`."""
    text, head = pl.col("text"), pl.col("head")
    lines = scan_lines(source)
    if "\x1b[" in source.head or "\xa0" in source.head:  # Saved from a terminal or a web page.
        lines = lines.with_columns(text.str.replace_all(_COLOUR, "").str.replace_all("\xa0", " "))
    return (
        lines.filter(text.str.contains(HINT))
        .with_columns(head=text.str.replace(f"(?:{MARKER}).*", ""))
        .with_columns(reason=text.str.strip_prefix(head).str.strip_chars_end())
        .filter((pl.col("reason") != "") | text.str.contains(LOOKS_LIKE_AN_EVENT))
        .select("line", "head", pl.col("reason").str.head(_MESSAGE_CHARS))
        .collect()
    )


def _look_alikes(lines: pl.DataFrame) -> Iterator[Unread]:
    text = pl.col("head") + pl.col("reason")
    after_host = text.str.replace(rf"^.*?{CLOCK}\S* +[\w.-]+ ", "")
    alike = lines.filter(
        text.str.contains(SURELY_AN_EVENT)
        | (text.str.contains(LOOKS_LIKE_AN_EVENT) & ~after_host.str.contains(NO_EVENT))
    )
    for line, words in alike.select("line", text).sort("line").iter_rows():
        yield Unread(line, words, "looks like a link event, in words that Flapcast does not know")


def _events(stated: pl.DataFrame, source: Source) -> pl.DataFrame:
    clock = pl.col("head").str.extract(CLOCK, 0).str.replace("[, ]", ".")
    events = stated.with_columns(
        envelope=pl.col("head").str.replace_all(VOLATILE, MASK),
        clock=clock.str.to_time("%H:%M:%S%.f", strict=False).cast(pl.Duration("us")),
    )
    envelopes = _envelopes(events["envelope"], source)
    events = events.join(envelopes, on="envelope", maintain_order="left")
    events = events.with_columns(device=pl.coalesce("guid", "host"))
    if envelopes["is_sonic"].any():
        # eth0 manages a SONiC switch, but may be a Linux host's uplink.
        manages = pl.col("port").str.contains(r"^(?:eth|usb)\d$").fill_null(False)
        events = events.filter(~(manages & pl.col("is_sonic").any().over("device")))
    fault = (
        pl.when(pl.col("device").is_null())
        .then(pl.lit("the line names no host; add --device, or put {device} in path_pattern"))
        .when(pl.col("port").is_null())
        .then(pl.format("no line of this file says which port module {} serves", "cage"))
        .when(pl.col("clock").is_null() & pl.col("fault").is_null())
        .then(pl.lit("the line's time does not exist"))
        .otherwise("fault")
    )
    events = with_module_ports(without_twins(events))
    return with_ts(events, source).select(*EVENTS.names, "line", fault=fault)


def _envelopes(masked: pl.Series, source: Source) -> pl.DataFrame:
    texts, sender = masked.unique(maintain_order=True).to_list(), sender_of(source)
    envelopes = list(map(read_envelope, texts))
    rows = [
        (text, envelope.host or sender, envelope.is_sonic, *day)
        for text, envelope, day in zip(texts, envelopes, days_of(envelopes, source), strict=True)
    ]
    return pl.DataFrame(rows, _ENVELOPES, orient="row")


SYSLOG = Format(
    "syslog",
    "Logs of EOS, NX-OS, IOS, IOS-XR, Junos, SONiC, Linux, OpenSM and UFM",
    _is_log,
    _read,
)

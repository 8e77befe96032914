"""A log of any mix of senders, as events."""

import re
from collections.abc import Iterator

import polars as pl

from flapcast.sources.lines import scan_lines
from flapcast.sources.logs.clock import with_times
from flapcast.sources.logs.envelope import STAMPED, with_envelope
from flapcast.sources.logs.messages import (
    CANDIDATE,
    LOOKS_LIKE_AN_EVENT,
    NO_EVENT,
    match_messages,
)
from flapcast.sources.logs.ports import on_fabric_ports, with_module_ports
from flapcast.sources.reader import Format, Item, Rows, Source, Unread
from flapcast.tables.inputs import EVENTS

_STAMPED = re.compile(STAMPED)
_SURELY_A_LOG = re.compile(r"%[A-Z_-]+-\d-[A-Z_]+ ?: |SNMP_TRAP_LINK_|^\[ *\d+\.\d{6}\] ", re.M)
_LOG_NAME = re.compile(r"\.log\b|^(?:syslog|messages)\b")
_GENERIC_NAMES = ("syslog", "messages", "kern", "dmesg", "log", "journal")
_SAMPLE_LINES = 200


def _is_log(source: Source) -> bool:
    lines = [line for line in source.head.splitlines()[:_SAMPLE_LINES] if line.strip()]
    if not lines:
        # Rotation leaves empty logs behind.
        return bool(_LOG_NAME.search(source.path.name))
    stamped = sum(bool(_STAMPED.match(line)) for line in lines)
    return 3 * stamped >= len(lines) or bool(_SURELY_A_LOG.search(source.head))


def _read(source: Source) -> Iterator[Item]:
    text = pl.col("text")
    lines = scan_lines(source).filter(text.str.contains(CANDIDATE)).collect().sort("line")
    stated = match_messages(lines)
    yield Rows(EVENTS, _events(stated, source).lazy())
    others = lines.join(stated, on="line", how="anti").filter(~text.str.contains(NO_EVENT))
    for line, words in others.filter(text.str.contains(LOOKS_LIKE_AN_EVENT)).sort("line").rows():
        yield Unread(line, words, "looks like a link event, in words that Flapcast does not know")


def _events(stated: pl.DataFrame, source: Source) -> pl.DataFrame:
    guid = "0x" + pl.col("guid").str.to_lowercase().str.zfill(16)
    sender = pl.lit(source.device or _host_in_name(source.path.name), pl.String)
    events = with_envelope(stated).with_columns(device=pl.coalesce(guid, "host", sender))
    events = with_times(on_fabric_ports(with_module_ports(events)), source)
    fault = (
        pl.when(pl.col("device").is_null())
        .then(pl.lit("the line names no host; add --device, or put {device} in path_pattern"))
        .when(pl.col("port").is_null())
        .then(pl.format("no line of this file says which port module {} serves", "cage"))
        .otherwise("fault")
    )
    return events.select(*EVENTS.names, "line", fault=fault)


def _host_in_name(name: str) -> str | None:
    start = name.partition(".")[0]
    if address := re.match(r"\d+(?:\.\d+){3}", name):
        return address[0]
    return None if re.sub(r"[\d_-]+$", "", start).lower() in _GENERIC_NAMES else start or None


SYSLOG = Format(
    "syslog",
    "Logs of EOS, NX-OS, IOS, IOS-XR, Junos, SONiC, Linux, OpenSM and UFM",
    _is_log,
    _read,
)

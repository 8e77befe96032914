"""Logs of EOS, NX-OS, IOS, IOS-XR, Junos, SONiC, Linux, NVLink, OpenSM and UFM, in any mix."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from flapcast.sources.lines import cut_line_warning, scan_lines, unfinished_line
from flapcast.sources.logs.events import build_events, with_clocks
from flapcast.sources.logs.header import CLOCK, DATE
from flapcast.sources.logs.job_errors import read_complaints
from flapcast.sources.logs.messages import MARKER, PortState, parse_message
from flapcast.sources.logs.patterns import NVLINK_XID
from flapcast.sources.reader import Format, Item, Source, Unread

_LOG_LINE = re.compile(rf"[^,;\t\"]{{0,120}}?{DATE}{CLOCK}(?:Z|[+-]\d\d:?\d\d)?[ :\]]+\S+ +\S")
_DEFINITE_LOG = re.compile(
    r"%[A-Z0-9_-]+-\d-[A-Z_]+ ?: |SNMP_TRAP_LINK_|_rcv_process: |Link \[Source |\n\[ *\d+\.\d{6}\] "
)
_LOG_NAME = re.compile(r"\.log\b|^(?:syslog|messages)\b")
# Plain words are found fastest. Every event, and every line that looks like one, has one of these.
_KEYWORDS = (
    " up| Up| UP|down|Down|DOWN|_UP|plugged|removed|inserted|REMOVED|INSERTED|DETECTED|CHANGED"
    "|changed state|IF_HARDWARE|nlmsg type:16|Link ACTIVE|Link INIT|flapping|lost carrier|Xid "
)
_DEFINITE_EVENT = (
    "(?:LINK|LINEPROTO)-[0-7]-(?:UPDOWN|CHANGED)|SNMP_TRAP_LINK_|%ETHPORT-[0-7]-IF_(?:UP|DOWN)"
    f"|osm_[a-z]+_rcv_process.*changed state|Link (?:went down|is up):|{NVLINK_XID}"
)
_POSSIBLE_EVENT = (
    r"(?i-u:\b(?:link|line protocol|carrier|interface|port)\b:?(?: +[!-~]+){0,4}? +"
    r"(?:is |went |now |to |state:? )*(?:up|down|flapping)\b|lost carrier|_link_?down"
    r"|\boper\w*[ _-]?stat[ -~]{0,40}\bdown\b)"
)
# Protocols and daemons that repeat a link's state, which is also logged on its own line.
_NOT_AN_EVENT = (
    r"(?i-u:lacp|duplex[ _]mis|\bbgp|ospf|isis|\bbfd|\bpim\b|vrrp|hsrp|\bstp\b|spantree|lldp|mlag"
    r"|\bvpc|port[_-]?channel|\bbond|teamd|bundle|\blag\b|tunnel|vlan|\bl2vpn|zebra|\brpd\b"
    r"|admin[ _]?(?:up|status)\b|is administrative down|addrconf|networkmanager|systemd|\bntpd"
    r"|chronyd|dhclient|avahi|\bsshd|\bsudo\b|pcie|\bsata\b|cmd_?line|command|cfglog|syncd\b"
    r"|state change notification|err_?disable|handle_port_update_event)"
)
_PRIORITY = re.compile(r"<\d{1,3}>")
_COLOUR = r"\x1b\[[0-9;]*[mK]"
_SAMPLE_LINES = 200
_LINES_AT_ONCE = 250_000
_MESSAGE_CHARS = 1000

_PORT_STATES = pl.Schema(dict.fromkeys(("reason", *PortState._fields), pl.String))


def _is_log(source: Source) -> bool:
    lines = [line for line in source.head.splitlines()[:_SAMPLE_LINES] if line.strip()]
    if not lines:
        # Rotation leaves empty logs behind.
        return bool(_LOG_NAME.search(source.path.name))
    if _DEFINITE_LOG.search("\n" + source.head):
        return True
    return 3 * sum(bool(_LOG_LINE.match(line)) for line in lines) >= len(lines)


def _read(source: Source) -> Iterator[Item]:
    yield from read_link_events(source)
    yield from read_complaints(source, of_one_job=False)


def read_link_events(source: Source, *, of_any_program: bool = False) -> Iterator[Item]:
    """What any program prints may resemble an event, so only definite ones are rejects there."""
    found, unread, last_line = [], list[Unread](), None
    for lines in _candidate_lines(source):
        messages = lines["reason"].unique().to_list()
        port_states = [(text, *state) for text in messages for state in parse_message(text)]
        parsed = pl.DataFrame(port_states, _PORT_STATES, orient="row")
        states = lines.join(parsed.drop_nulls("state"), on="reason", maintain_order="left_right")
        # Millions of lines have few distinct texts, which fit in memory as categories.
        found.append(with_clocks(states).drop("head").cast({pl.String: pl.Categorical}))
        if not all(map(parse_message, messages)):
            unread += _unrecognised_events(lines.join(parsed, on="reason", how="anti"))
        last_line = lines.row(-1) if len(lines) else last_line
    state_lines = pl.concat(found)
    if last_line and (last := _cut_line(source, last_line, state_lines)) is not None:
        state_lines = state_lines.remove(line=last)
        yield cut_line_warning(source, "is not read")
    yield from build_events(state_lines, source)
    yield from (u for u in unread if not of_any_program or re.search(_DEFINITE_EVENT, u.text))


def _cut_line(source: Source, last_line: tuple[Any, ...], state_lines: pl.DataFrame) -> int | None:
    """A last line without a line end may stop within its port's name, or before its state.

    One that ends an outage of that very port is whole. So is a single message saved as it
    was sent, with its priority, since the network carries no line end.
    """
    text = unfinished_line(source).rstrip()
    if not text:
        return None
    number, head, reason = last_line
    if (number == 1 and _PRIORITY.match(text)) or not text.endswith(reason or head):
        return None
    own = state_lines.filter(line=number)
    if own.is_empty():
        return int(number) if re.search(_DEFINITE_EVENT, text) else None
    port, state = own["port", "state"].row(0)
    states = state_lines.filter(pl.col("port") == port)["state"]
    comes_back = state == "up" and len(states) > 1 and states[-2] != "up"
    return int(number) if port and text.endswith(port) and not comes_back else None


def _candidate_lines(source: Source) -> Iterator[pl.DataFrame]:
    """Lines cut in two at a pattern's marker, where they have one: `head` and `reason`."""
    text, head = pl.col("text"), pl.col("head")
    lines = scan_lines(source)
    if "\x1b[" in source.head or "\xa0" in source.head:  # Saved from a terminal or a web page.
        lines = lines.with_columns(text.str.replace_all(_COLOUR, "").str.replace_all("\xa0", " "))
    candidates = (
        lines.filter(text.str.contains(_KEYWORDS))
        .with_columns(head=text.str.replace(f"(?:{MARKER}).*", ""))
        .with_columns(reason=text.str.strip_prefix(head).str.strip_chars_end())
        .filter((pl.col("reason") != "") | text.str.contains(_POSSIBLE_EVENT))
        .select("line", "head", pl.col("reason").str.head(_MESSAGE_CHARS))
    )
    batches = iter(candidates.collect_batches(chunk_size=_LINES_AT_ONCE))
    yield next(batches, candidates.collect_schema().to_frame())
    yield from batches


def _unrecognised_events(lines: pl.DataFrame) -> Iterator[Unread]:
    text = pl.col("head") + pl.col("reason")
    after_host = text.str.replace(rf"^.*?{CLOCK}\S* +[\w.-]+ ", "")
    unrecognised = lines.filter(
        text.str.contains(_DEFINITE_EVENT)
        | (text.str.contains(_POSSIBLE_EVENT) & ~after_host.str.contains(_NOT_AN_EVENT))
    )
    for line, raw in unrecognised.select("line", text).sort("line").iter_rows():
        yield Unread(line, raw, "looks like a link event, in words that Flapcast does not know")


SYSLOG = Format("syslog", _is_log, _read)

"""What NCCL and PyTorch's watchdog write when the network fails them."""

import re
from typing import NamedTuple

from flapcast.enums import JobError
from flapcast.sources.logs.header import CLOCK, DATE
from flapcast.sources.timestamps import MONTHS

COMPLAINT = (
    r"NET/IBP? ?: ?(?:[!-~]+ )?Got "
    r"(?:completion|[ a-z-]*async[ a-z]*event ?: ?port (?:error|active))"
    r"|Watchdog caught collective operation timeout"
)
PROCESS = r"(?P<host>[A-Za-z0-9][A-Za-z0-9_.-]*):(?P<pid>[0-9]+):[0-9]+ \[-?[0-9]+\] "
"""How each line of NCCL begins, after any time and any prefix of a launcher."""
PORT_ACTIVE, FLUSH = "port_active", "flush"
"""Further kinds, which give no row of their own."""

_KINDS = {"12": JobError.RETRIES_EXHAUSTED, "5": FLUSH}
_PROCESS = re.compile(PROCESS)
_STATUS = re.compile(r"with (?:error |status=)(?:\w+\()?(\d+)")
_PEER = re.compile(r"from peer ([^\s<]+)")
_ADAPTER = re.compile(r"\bhca (\w+)|(\w+):\d+ Got ")
_TIMEOUT_MS = re.compile(r"Timeout\(ms\)=(\d{1,12})")
_STAMP = re.compile(f"{DATE}{CLOCK}")
_SYSLOG_HOST = re.compile(rf"{CLOCK}\S* ([\w.-]+) [\w./-]+\[\d+\]: ")
# [E626 06:24:44.903881913 is June 26. Its fraction is from another clock than its seconds.
_GLOG_STAMP = re.compile(r"\[[EWF](0?[1-9]|1[0-2])(\d\d) (\d\d:\d\d:\d\d)")


class Complaint(NamedTuple):
    kind: str
    head: str | None
    """The line from its time up to its sender, if it has a time."""
    device: str | None
    pid: str | None
    port: str | None
    peer: str | None
    timeout_s: float | None
    message: str


def parse_complaint(before: str, message: str) -> Complaint | None:
    """A line, cut in two where `COMPLAINT` matches. None if it is not understood."""
    if (kind := _kind(message)) is None:
        return None
    process = None if kind == JobError.WATCHDOG_TIMEOUT else _PROCESS.search(before)
    timeout_ms = _found(_TIMEOUT_MS, message)
    return Complaint(
        kind,
        head=_head(before[: process.start()] if process else before),
        device=process["host"] if process else _found(_SYSLOG_HOST, before),
        pid=process["pid"] if process else None,
        port=_found(_ADAPTER, message),
        peer=_found(_PEER, message),
        timeout_s=int(timeout_ms) / 1000 if timeout_ms else None,
        message=message.strip(),
    )


def _kind(message: str) -> str | None:
    if message.startswith("Watchdog"):
        return JobError.WATCHDOG_TIMEOUT
    if "Got completion" in message:
        status = _found(_STATUS, message)
        return status and _KINDS.get(status, JobError.COMPLETION_ERROR)
    return JobError.PORT_ERROR if "port error" in message else PORT_ACTIVE


def _head(text: str) -> str | None:
    if stamp := _STAMP.search(text):
        return text[stamp.start() : stamp.end() + len(" +00:00 2025 ")]
    if glog := _GLOG_STAMP.search(text):
        return f"{MONTHS[int(glog[1]) - 1].title()} {glog[2]} {glog[3]}"
    return None


def _found(pattern: re.Pattern[str], text: str) -> str | None:
    match = pattern.search(text)
    return match[match.lastindex or 0] if match else None

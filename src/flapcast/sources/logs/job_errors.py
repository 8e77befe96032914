"""The complaints in a log as rows of `job_errors`, and the outages that they show as events."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl

from flapcast.enums import JobError
from flapcast.sources.lines import scan_lines
from flapcast.sources.logs.complaints import (
    COMPLAINT,
    FLUSH,
    PORT_ACTIVE,
    PROCESS,
    Complaint,
    parse_complaint,
)
from flapcast.sources.logs.dates import with_ts
from flapcast.sources.logs.events import with_clocks, with_headers
from flapcast.sources.logs.job_ids import STATED_ID, job_id_of
from flapcast.sources.logs.port_errors import port_events
from flapcast.sources.reader import Item, Rows, Source, Unread
from flapcast.tables.inputs import EVENTS, JOB_ERRORS
from flapcast.tables.schema import FLOAT, TEXT, TIME

_KEYWORDS = "NET/IB|Watchdog caught"
_ADDRESS = rf"{PROCESS}NCCL INFO .*(?:OOB|Bootstrap ?: Using) [^ :]+:(?P<peer>[^ <]+)<"
_SCHEMA = {"line": pl.UInt32(), **dict.fromkeys(Complaint._fields, TEXT), "timeout_s": FLOAT}
_COMPLAINT = re.compile(COMPLAINT)
_SAME_COMPLAINT = ("device", "port", "kind", "peer")
_BURST = timedelta(minutes=1)
_HEAD_CHARS, _MESSAGE_CHARS = 300, 500

col = pl.col


def read_complaints(source: Source, *, of_one_job: bool) -> Iterator[Item]:
    """The lines of a system's log speak of many jobs, so only its name can give it one."""
    text, rows = col("text"), []
    lines = scan_lines(source).filter(text.str.contains(_KEYWORDS), text.str.contains(COMPLAINT))
    for number, before, message in _cut(lines.collect()):
        if complaint := parse_complaint(before, message):
            rows.append((number, *complaint))
        else:
            yield Unread(number, message, "is a completion error of NCCL without its status")
    if not rows:
        return
    complaints = _with_times(pl.DataFrame(rows, _SCHEMA, orient="row"), source)
    yield Rows(EVENTS, port_events(complaints).lazy())
    errors = _first_of_each(_with_peers(_without_fallout(complaints), source)).with_columns(
        col("ts").fill_null(pl.lit(source.at, TIME)),
        col("device").fill_null(pl.lit(source.device, TEXT)),
        job_id=pl.lit(job_id_of(source.path, _stated_ids(source) if of_one_job else ()), TEXT),
    )
    yield Rows(JOB_ERRORS, errors.select(*JOB_ERRORS.names, "line", "fault").lazy())


def _cut(lines: pl.DataFrame) -> Iterator[tuple[int, str, str]]:
    """Each complaint, and what stands before it. A progress bar leaves many lines in one."""
    for number, text in lines.iter_rows():
        for part in text.replace("\xa0", " ").splitlines():
            if found := _COMPLAINT.search(part):
                before, message = part[: found.start()], part[found.start() :]
                yield number, before[-_HEAD_CHARS:], message[:_MESSAGE_CHARS]


def _with_times(complaints: pl.DataFrame, source: Source) -> pl.DataFrame:
    """With `ts` and `fault`. The watchdog prints no year, so the log's other lines lend theirs."""
    stamped = complaints.drop_nulls("head")
    dated = stamped["head"].str.extract(r"^(\d{4}-\d\d-\d\d)").str.to_date(strict=False)
    written = datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
    last = source.at or max(dated.cast(TIME).drop_nulls().unique(), default=None)
    # A job's number in the file's name may look like a date.
    at = last or (written if job_id_of(source.path) else None)
    timed, _ = with_ts(with_headers(with_clocks(stamped), replace(source, at=at)), source)
    untimed = complaints.filter(col("head").is_null())
    return pl.concat([timed, untimed], how="diagonal").sort("line", maintain_order=True)


def _without_fallout(complaints: pl.DataFrame) -> pl.DataFrame:
    """Once retries are exhausted, the rest of the queue is flushed with status 5."""
    kind = col("kind")
    is_fallout = (kind == FLUSH) & (kind == JobError.RETRIES_EXHAUSTED).any()
    errors = complaints.remove(is_fallout | (kind == PORT_ACTIVE))
    return errors.with_columns(kind.replace(FLUSH, JobError.COMPLETION_ERROR.value))


def _with_peers(errors: pl.DataFrame, source: Source) -> pl.DataFrame:
    """A peer is the address of a host's out-of-band socket, which the host logs at its start."""
    if not errors["peer"].count():
        return errors
    text = col("text")
    hosts = (
        scan_lines(source)
        .filter(text.str.contains("OOB |Bootstrap"))
        .select(text.str.extract_groups(_ADDRESS).struct.unnest())
        .drop_nulls()
        .unique(["peer", "host"])
        .unique("peer", keep="none")
        .collect()
    )
    return errors.with_columns(col("peer").replace(hosts["peer"], hosts["host"]))


def _first_of_each(errors: pl.DataFrame) -> pl.DataFrame:
    """Every rank repeats a complaint, and then again without its time in a stack trace."""
    ts = col("ts")
    is_new = (ts.diff() > _BURST).fill_null(False) | (pl.int_range(pl.len()) == 0)
    in_order = errors.sort("ts", "line", nulls_last=True)
    return in_order.filter(is_new.over(_SAME_COMPLAINT)).sort("line")


def _stated_ids(source: Source) -> list[str]:
    lines = scan_lines(source).filter(col("text").str.contains(r"SLURM_JOB|\*\*\* |StepId="))
    ids = lines.select(col("text").str.extract(STATED_ID)).drop_nulls().unique()
    return ids.collect().to_series().to_list()

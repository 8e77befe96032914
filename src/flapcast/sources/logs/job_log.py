"""A job's output, with whatever NCCL and PyTorch's watchdog wrote in it."""

import re
from collections.abc import Iterator

import polars as pl

from flapcast.sources.lines import scan_lines
from flapcast.sources.logs.complaints import PROCESS
from flapcast.sources.logs.job_errors import read_complaints
from flapcast.sources.logs.job_ids import job_id_of
from flapcast.sources.logs.syslog import SYSLOG, read_link_events
from flapcast.sources.reader import Format, Item, Source

_MARKER = (
    rf"{PROCESS}.*NCCL (?:INFO|WARN) |NCCL version [0-9]|ProcessGroupNCCL\.cpp|Watchdog caught "
)
_LOGGED_BY_SYSTEM = re.compile(r"\d:\d\d:\d\d\S* [\w.-]+ [\w./-]+(?:\[\d+\])?: ")
_OUTPUT_NAME = re.compile(r"\.(?:out|err)\b")


def _is_job_log(source: Source) -> bool:
    """NCCL may speak late in a log, or not at all."""
    lines = pl.Series(source.head.splitlines(), dtype=pl.String)
    if any(
        not _LOGGED_BY_SYSTEM.search(text) for text in lines.filter(lines.str.contains(_MARKER))
    ):
        return True
    if SYSLOG.detect(source):
        return False
    if _OUTPUT_NAME.search(source.path.name) and job_id_of(source.path):
        return True
    marked = scan_lines(source).filter(pl.col("text").str.contains(_MARKER))
    return bool(source.head.strip()) and not marked.head(1).collect().is_empty()


def _read(source: Source) -> Iterator[Item]:
    yield from read_link_events(source, of_any_program=True)
    yield from read_complaints(source, of_one_job=True)


JOB_LOG = Format("nccl", _is_job_log, _read)

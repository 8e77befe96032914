"""The cells of jobs and steps, as schedulers print them and people type them."""

from zoneinfo import ZoneInfo

import polars as pl

from flapcast.sources.timezones import second_time
from flapcast.tables.schema import TEXT

_NO_TIME = ["Unknown", "None"]
_NO_NODES = "None assigned"
_MAY_NOT_START = ["PENDING", "CANCELLED"]
_STATE_SUFFIX = r"(?:\s+BY\b.*|\s*\+)$"
_SPELLINGS = {
    "CANCELED": "CANCELLED",
    # The default table of sacct cuts states at ten characters.
    "OUT_OF_ME": "OUT_OF_MEMORY",
    # Slurm's short codes, and Kubernetes' word.
    "CD": "COMPLETED",
    "CA": "CANCELLED",
    "TO": "TIMEOUT",
    "DL": "DEADLINE",
    "R": "RUNNING",
    "F": "FAILED",
    "NF": "NODE_FAIL",
    "OOM": "OUT_OF_MEMORY",
    "PR": "PREEMPTED",
    "PD": "PENDING",
    "RQ": "REQUEUED",
    "SUCCEEDED": "COMPLETED",
}
_NUMBER = r"^\d{1,3}(?:[, ]\d{3})+(?:\.0+)?$|^\d+\.0+$"
_STEP = r"^\d+(?:[_+]\d+)?\.(?:batch|extern|interactive|\d+)$"
_ROUNDED = r"^\d(?:[.,]\d+)?[eE]\+\d+$"

col = pl.col


def started_runs(cells: pl.DataFrame) -> pl.DataFrame:
    """Without the jobs that never ran, and with Slurm's word for each state."""
    times = [name for name in ("start_ts", "end_ts") if cells.schema.get(name) == TEXT]
    state = _states(cells["state"].cast(TEXT)) if "state" in cells else pl.lit(None, TEXT)
    is_waiting = col("start_ts").is_null() & col("state").is_in(_MAY_NOT_START)
    if "start_ts" in times:
        is_waiting |= col("start_ts").is_in(_NO_TIME)
        is_waiting |= (col("start_ts") == "") & col("state").is_in(_MAY_NOT_START)
    return (
        cells.with_columns(
            col(times).str.strip_chars(), state=state, nodes=_hostlists(cells["nodes"])
        )
        .remove(is_waiting | (col("nodes").str.strip_chars() == _NO_NODES))
        .with_columns(pl.when(~col(name).is_in(_NO_TIME)).then(name) for name in times)
    )


def with_whole_ids(cells: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet or a data frame writes 123 as 123.0, which is also the name of a step."""
    ids = cells["job_id"].cast(TEXT)
    whole = ids.str.replace_all(r"[, ]|\.0+$", "")
    is_own_step = ids.str.ends_with(".0") & whole.is_in(ids.implode())
    ids = whole.zip_with(ids.str.contains(_NUMBER) & ~is_own_step, ids)
    problem = (
        pl.when(col("job_id").str.contains(_STEP))
        .then(pl.lit("is a step, which would count its job twice; export with sacct -X"))
        .when(col("job_id").str.contains(_ROUNDED))
        .then(pl.lit("was rounded by a spreadsheet; format the column as text"))
    )
    fault = pl.format("job_id {} {}", "job_id", problem)
    return cells.with_columns(job_id=ids).with_columns(fault=pl.coalesce("fault", fault))


def with_ends_after_starts(runs: pl.LazyFrame, zone: ZoneInfo) -> pl.LazyFrame:
    """A run that began in the hour that autumn repeats may end at an earlier local time."""
    if "end_ts" not in runs.collect_schema() or zone.key == "UTC":
        return runs
    end, later = col("end_ts"), second_time(col("end_ts"), zone)
    return runs.with_columns(end_ts=pl.when(end < col("start_ts")).then(later).otherwise(end))


def _states(cells: pl.Series) -> pl.Series:
    typed = cells.unique().drop_nulls()
    words = typed.str.strip_chars().str.to_uppercase().str.replace(_STATE_SUFFIX, "")
    words = words.str.replace_all(r"\b[\s-]+\b", "_").replace(_SPELLINGS)
    return cells.replace(typed, words)


def _hostlists(cells: pl.Series) -> pl.Series:
    """A list of names is joined, also where JSON or a data frame has written it as text."""
    if isinstance(cells.dtype, pl.List):
        return cells.cast(pl.List(TEXT)).list.join(",")
    cells = cells.cast(TEXT)
    if not (is_list := cells.str.contains(r"^\[['\"]")).any():
        return cells
    return cells.str.replace_all(r"^\[|['\" ]|\]$", "").zip_with(is_list, cells)

"""From the fields of sacct, whichever way it printed them, to jobs and their steps."""

from collections.abc import Iterator

import polars as pl

from flapcast.sources.reader import Rows, Source
from flapcast.sources.tabular.cells import convert_types
from flapcast.sources.tabular.runs import started_runs, with_ends_after_starts
from flapcast.sources.tabular.value_formats import detect_formats
from flapcast.tables.inputs import JOB_STEPS, JOBS
from flapcast.tables.schema import INT, TEXT

COLUMNS = {
    "jobid": "job_id",
    "jobidraw": "raw_id",
    "start": "start_ts",
    "end": "end_ts",
    "nodelist": "nodes",
    "state": "state",
    "alloctres": "tres",
    "allocgres": "gres",
    "jobname": "name",
    "user": "user",
    "account": "account",
    "cluster": "cluster",
}
"""The fields that are read, and their names here."""
JOB_ID = r"^[0-9]+(?:_[0-9]+|\+[0-9]+)?$"

_GPUS = r"(?:^|,)gres/gpu=([0-9]+)"
_TYPED_GPUS = r"(?:^|,)gres/gpu:[^=,]+=[0-9]+"
_GRES_GPUS = r"(?:^|,)gpu(?::[^:,(]+)?:[0-9]+\b"
_NUMBERED_STEP = r"^[0-9]+(?:\+[0-9]+)?$"

col = pl.col


def jobs_and_steps(cells: pl.DataFrame, source: Source) -> Iterator[Rows]:
    """`cells` has `line`, `fault`, and text under any of the names in `COLUMNS`."""
    absent = {name: pl.lit(None, TEXT) for name in COLUMNS.values() if name not in cells}
    runs = _with_ids(started_runs(cells.with_columns(**absent)))
    runs = runs.with_columns(gpus=_gpus(runs))
    formats = detect_formats(runs, [runs], None, source, semicolons=False)
    is_job = col("step_id").is_null() | col("fault").is_not_null()
    is_step = ~is_job & col("step_id").str.contains(_NUMBERED_STEP)
    for table, rows in ((JOBS, runs.filter(is_job)), (JOB_STEPS, runs.filter(is_step))):
        typed = convert_types(rows, table, list(table.columns), formats)
        yield Rows(table, with_ends_after_starts(typed.lazy(), source.zone))


def _with_ids(runs: pl.DataFrame) -> pl.DataFrame:
    given = pl.coalesce("job_id", "raw_id")
    parts = given.str.splitn(".", 2).struct.rename_fields(["job_id", "step_id"])
    expected = "JobID is '{}'; expected an id such as 123, 123_4, 123+0 or 123.0"
    fault = pl.when(~col("job_id").str.contains(JOB_ID)).then(col("job_id").str.head(60))
    return runs.with_columns(parts.struct.unnest()).with_columns(
        raw_id=pl.when(col("raw_id") != col("job_id")).then("raw_id"),
        fault=pl.coalesce("fault", pl.format(expected, fault)),
    )


def _gpus(runs: pl.DataFrame) -> pl.Expr:
    """A cluster records GPUs for all of its jobs or for none."""
    counts = [
        _by_distinct(runs["tres"], pl.coalesce(_count(_GPUS), _sum_of(_TYPED_GPUS))),
        _by_distinct(runs["gres"], _sum_of(_GRES_GPUS)),
    ]
    gpus = pl.coalesce(counts)
    return pl.when((gpus > 0).any()).then(gpus.fill_null(0))


def _by_distinct(texts: pl.Series, count: pl.Expr) -> pl.Series:
    distinct = texts.unique().drop_nulls().to_frame("text").with_columns(count=count)
    return texts.replace_strict(*distinct, default=None, return_dtype=INT)


def _count(pattern: str) -> pl.Expr:
    return col("text").str.extract(pattern).cast(INT, strict=False)


def _sum_of(pattern: str) -> pl.Expr:
    number = pl.element().str.extract("([0-9]+)$").cast(INT, strict=False)
    counts = col("text").str.extract_all(pattern).list.eval(number)
    return pl.when(counts.list.len() > 0).then(counts.list.sum())

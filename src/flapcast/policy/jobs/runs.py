"""The stored jobs as runs, each of which can be interrupted once."""

from datetime import datetime, timedelta

import polars as pl

from flapcast.storage.lake import Lake
from flapcast.tables.inputs import JOB_STEPS, JOBS, RESIZING, RUNNING, UNFINISHED
from flapcast.tables.schema import Table

MAYBE_HUNG_STATES = ("CANCELLED", "TIMEOUT", "DEADLINE")
"""A job that hangs ends in one of these, but so do most that are well."""
_NOT_BY_A_LINK = ("COMPLETED", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED", RESIZING)
_NOT_FAILED = (*_NOT_BY_A_LINK, *MAYBE_HUNG_STATES, *UNFINISHED)

# When a step's failure is its job's too, the job ends from just before it to a clean-up later.
_BEFORE_STEP, _AFTER_STEP = timedelta(minutes=5), timedelta(minutes=20)

col = pl.col

FAILED = col("end_ts").is_not_null() & ~col("state").is_in(_NOT_FAILED).fill_null(False)
"""An end without a state, or with a word that is not Slurm's, may be a failure."""


def read_runs(lake: Lake, before: datetime, *conditions: pl.Expr) -> pl.DataFrame:
    """Those that meet the conditions, as they stood at that time."""
    jobs, steps = (
        _stored(lake, each, before).filter(*conditions, True) for each in (JOBS, JOB_STEPS)
    )
    return _as_runs(jobs.collect(), steps.drop_nulls("state").filter(FAILED).collect())


def _as_runs(jobs: pl.DataFrame, failed_steps: pl.DataFrame) -> pl.DataFrame:
    """A step is a run of its own if its job went on, as when a script tries srun again."""
    job = pl.concat_str("cluster", "job_id", separator=" ", ignore_nulls=True)
    ends = jobs.filter(FAILED).select(job=job, job_end_ts="end_ts").sort("job_end_ts")
    steps = failed_steps.with_columns(job=job, earliest=col("end_ts") - _BEFORE_STEP).sort("end_ts")
    alone = steps.join_asof(
        ends,
        left_on="earliest",
        right_on="job_end_ts",
        by="job",
        strategy="forward",
        tolerance=_BEFORE_STEP + _AFTER_STEP,
        check_sortedness=False,
    ).filter(col("job_end_ts").is_null())
    return pl.concat([_once_each(jobs), alone.select(JOB_STEPS.names)], how="diagonal")


def _stored(lake: Lake, table: Table, before: datetime) -> pl.LazyFrame:
    """A run's end is not known before it happens."""
    ended = col("end_ts") < before
    rows = lake.scan(table, before=before.date() + timedelta(days=1))
    return rows.filter(col("start_ts") < before).with_columns(
        end_ts=pl.when(ended).then("end_ts"),
        state=pl.when(ended.not_()).then(pl.lit(RUNNING)).otherwise("state"),
    )


def _once_each(jobs: pl.DataFrame) -> pl.DataFrame:
    """One source may name a run's cluster, and another not. The one that saw it end stands."""
    if jobs["cluster"].null_count() in (0, len(jobs)):
        return jobs
    run = ("job_id", "start_ts")
    twice = jobs.filter(col("cluster").is_null()).join(jobs.drop_nulls("cluster"), run, "semi")
    fuller = jobs.join(twice, run, "semi").sort("end_ts", "cluster").unique(run, keep="last")
    return pl.concat([jobs.join(twice, run, "anti"), fuller])

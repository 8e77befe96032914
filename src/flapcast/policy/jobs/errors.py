"""What jobs' own logs say of their end: when they stalled, and which hosts they name."""

from datetime import timedelta

import polars as pl

from flapcast.enums import JobError
from flapcast.policy.jobs.intervals import meeting
from flapcast.policy.jobs.runs import FAILED, MAYBE_HUNG_STATES
from flapcast.settings.jobs import JobSettings

FAILED_TRANSFERS = (JobError.RETRIES_EXHAUSTED, JobError.COMPLETION_ERROR)

_LOGGED_AFTER_END = timedelta(minutes=2)
_ONE_FAILURE = timedelta(minutes=65)
_FARTHEST_ZONE = timedelta(hours=14)

col = pl.col


def errors_of_runs(errors: pl.DataFrame, runs: pl.DataFrame, hosts: pl.DataFrame) -> pl.DataFrame:
    """`job_errors` with their `run`: of each run that did not complete, those of its last failure.

    `hosts` holds each `hostlist` and `host`. An error that names no job is of the runs on its host.
    """
    errors = errors.with_row_index("error")
    ended = runs.filter(FAILED | col("state").is_in(MAYBE_HUNG_STATES)).select(
        "run",
        "hostlist",
        "job_id",
        "raw_id",
        start="start_ts",
        end=col("end_ts") + _LOGGED_AFTER_END,
    )
    ended = ended.drop_nulls("end")
    pairs = pl.concat([_by_job(errors, ended), _by_host(errors, ended, hosts)]).unique()
    found = pairs.join(errors, on="error")
    found = found.with_columns(ts=pl.when("in_time").then("ts")).drop("error", "in_time")
    last_ts = col("ts").filter(col("kind") != JobError.PORT_ERROR).max().over("run")
    return found.remove(col("ts") < last_ts - _ONE_FAILURE)


def stalls(errors: pl.DataFrame, settings: JobSettings) -> pl.DataFrame:
    """Each `run` that `stalled`, and when, by how long its errors take to come.

    A port error is no stall: NCCL logs one for every fall, and carries on.
    """
    timeout_s = col("timeout_s").fill_null(60 * settings.watchdog_minutes)
    is_watchdog = col("kind") == JobError.WATCHDOG_TIMEOUT
    waited_s = pl.when(is_watchdog).then(timeout_s).otherwise(settings.survives_s)
    return (
        errors.remove(kind=JobError.PORT_ERROR)
        .group_by("run")
        .agg(stalled_ts=(col("ts") - pl.duration(seconds=waited_s)).min(), stalled=True)
    )


def _by_job(errors: pl.DataFrame, ended: pl.DataFrame) -> pl.DataFrame:
    """Where only one run can be meant, an error needs no time, or one in the right time zone."""
    by_either_id = pl.concat([ended, ended.with_columns(job_id="raw_id")])
    in_time = col("ts").is_between("start", "end").fill_null(False)
    near = col("ts").is_between(col("start") - _FARTHEST_ZONE, col("end") + _FARTHEST_ZONE)
    only_run = col("run").n_unique().over("error") == 1
    return (
        errors.join(by_either_id, on="job_id")
        .filter(in_time | (only_run & near.fill_null(True)))
        .select("error", "run", in_time=in_time)
    )


def _by_host(errors: pl.DataFrame, ended: pl.DataFrame, hosts: pl.DataFrame) -> pl.DataFrame:
    unnamed = errors.filter(col("job_id").is_null()).drop_nulls(["device", "ts"])
    numbers = unnamed.select(host=col("device").unique()).with_row_index("number")
    times = unnamed.join(numbers, left_on="device", right_on="host")
    spans = hosts.join(numbers, on="host").join(ended, on="hostlist")
    return meeting(
        times.select("error", "number", start="ts", end="ts"),
        spans.select("run", "number", "start", "end"),
        by="number",
    ).with_columns(in_time=True)

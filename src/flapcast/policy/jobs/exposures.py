"""Every meeting of a run that has ended with an outage of a link that it may use."""

from datetime import timedelta
from functools import partial

import polars as pl

from flapcast.enums import OutageLength, Reach
from flapcast.executor import Executor, run_jobs
from flapcast.links.outages import FOREVER
from flapcast.policy.jobs.delays import CLOCK_SLACK_S, ended_within
from flapcast.policy.jobs.intervals import meeting, seconds
from flapcast.policy.jobs.workload import Workload, with_reach
from flapcast.settings.jobs import JobSettings

LENGTH = pl.Enum(OutageLength)

_OF_FLAPS = ("link_id", "episode_id", "since_ts", "down_ts", "duration_s", "still_down", "source")
_OF_RUNS = ("run", "step_id", "start_ts", "end_ts", "stalled_ts", "ended_badly")
_BLIP_SHARE = 0.25  # Jobs on an older NCCL survive only a quarter as long as those on a newer.
_BEFORE_STALL_S, _AFTER_STALL_S = 120, 40
_USES_AT_ONCE = 500_000

col = pl.col


def length_of_flap(settings: JobSettings) -> pl.Expr:
    return (
        pl.when(col("still_down") | (col("duration_s") > settings.survives_s))
        .then(pl.lit(OutageLength.LONG, LENGTH))
        .when(col("duration_s").is_null())
        .then(pl.lit(OutageLength.UNKNOWN, LENGTH))
        .when(col("duration_s") > settings.survives_s * _BLIP_SHARE)
        .then(pl.lit(OutageLength.SHORT, LENGTH))
        .otherwise(pl.lit(OutageLength.BLIP, LENGTH))
    )


def find_exposures(
    workload: Workload, flaps: pl.DataFrame, settings: JobSettings, executor: Executor
) -> pl.DataFrame:
    """A row for each `run` and `flap`, with `reach`, `share` and `length`."""
    back_ts = pl.when("still_down").then(FOREVER).otherwise(pl.coalesce("up_ts", "down_ts"))
    outages = (
        flaps.with_columns(since_ts=pl.coalesce("earliest_down_ts", "down_ts"))
        .select(*_OF_FLAPS, "planned_reason", back_ts=back_ts, length=length_of_flap(settings))
        .with_row_index("flap")
        .join(workload.zones.links, on="link_id")
    )
    # A fabric routes round a link that stays down, so only its fall counts.
    end = pl.when(col("uplinks").is_null()).then("back_ts").otherwise("down_ts")
    ended = workload.runs.drop_nulls("end_ts").select(
        "run", "hostlist", start="start_ts", end=col("end_ts") + timedelta(seconds=CLOCK_SLACK_S)
    )
    uses = workload.uses.join(outages, on="zone", how="semi").sort("zone")
    uses = uses.with_columns(part=pl.row_index() // _USES_AT_ONCE)
    outages = outages.with_columns(start="since_ts", end=end)
    # Most of a zone's runs meet no outage, so only some zones' runs are in memory at a time.
    some_zones = uses.partition_by("part", include_key=False) or [uses.drop("part")]
    jobs = [(outages.join(some, on="zone", how="semi"), some) for some in some_zones]
    pairs = pl.concat(run_jobs(executor, partial(_meetings, ended), jobs))
    return (
        with_reach(pairs)
        .join(workload.runs.select(_OF_RUNS), on="run")
        .pipe(_with_outages_open_at_start, settings)
        .sort("reach", -col("share"), "device")
        .unique(["run", "flap"], keep="first")
    )


def _meetings(runs: pl.DataFrame, job: tuple[pl.DataFrame, pl.DataFrame]) -> pl.DataFrame:
    outages, uses = job
    return meeting(outages, uses.join(runs, on="hostlist", maintain_order="left"), by="zone")


def _with_outages_open_at_start(pairs: pl.DataFrame, settings: JobSettings) -> pl.DataFrame:
    """Such an outage counts by what was left of it."""
    is_open = (col("down_ts") < col("start_ts")) & (col("length") == OutageLength.LONG)
    lasts = seconds("back_ts", "start_ts") > settings.survives_s
    is_own = col("reach").is_in([Reach.OWN, Reach.ONE_NODE])
    length = pl.when(is_open).then(pl.lit(OutageLength.DOWN_AT_START, LENGTH)).otherwise("length")
    return pairs.filter(~is_open | (lasts & is_own)).with_columns(length=length)


def with_timing(pairs: pl.DataFrame, delays: pl.DataFrame) -> pl.DataFrame:
    """Supposing that the outage is fatal: the share of runs that have ended by this one's end
    (`elapsed`), and that end in its very second (`density`), or stall when it did (`at_stall`).

    A counter says only that the link fell between two samples, so those are averaged.
    """
    first, last = (pl.max_horizontal(name, "start_ts") for name in ("since_ts", "down_ts"))
    width_s = pl.when(source="log").then(1).otherwise(seconds("down_ts", "since_ts")).clip(1)
    pairs = pairs.with_columns(
        delay_s=seconds("end_ts", last), before_s=seconds(last, first).clip(1), width_s=width_s
    )
    delay_s, before_s = col("delay_s"), col("before_s")
    least, most = (ended_within(each, delays) for each in (delay_s, delay_s + before_s))
    lead_s = seconds("stalled_ts", last)
    in_window_s = (lead_s + before_s).clip(None, _BEFORE_STALL_S) - lead_s.clip(-_AFTER_STALL_S)
    at_stall = in_window_s.clip(0) / col("width_s") / (_BEFORE_STALL_S + _AFTER_STALL_S)
    in_run = (pl.min_horizontal(before_s, (delay_s + before_s).clip(1)) / col("width_s")).clip(0, 1)
    return pairs.with_columns(
        elapsed=(least + most) / 2 * in_run,
        density=(most - least) / col("width_s"),
        at_stall=at_stall.fill_null(0),
    ).drop("before_s", "width_s")

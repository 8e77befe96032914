"""What each link's flaps would cost, if the coming days' jobs are like the last ones."""

from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from flapcast.enums import OutageLength, Reach
from flapcast.policy.jobs.delays import mean_delay_s
from flapcast.policy.jobs.exposures import LENGTH, length_of_flap
from flapcast.policy.jobs.intervals import seconds
from flapcast.policy.jobs.losses import gpu_hours_lost
from flapcast.policy.jobs.rates import Rates, with_kill_rate
from flapcast.policy.jobs.workload import Workload, with_reach
from flapcast.settings.jobs import JobSettings

JOBS_WEIGHED = timedelta(days=14)

_FLAPS_WEIGHED = timedelta(days=30)
_WEEK = timedelta(days=7)
_PRIOR_EPISODES = 2
_KIND = ("zone", "uplinks", "rails", "nvlink")
"""Links that agree in these carry the same jobs."""

col = pl.col


class Stake(NamedTuple):
    episode_gpu_hours: float
    """What jobs are expected to lose by one episode of its flaps."""
    busy_share: float
    """The share of the GPU time behind it that was spent in jobs which depend on it."""
    week_episodes: int
    """Its episodes in the last 7 days, since any repair."""


def find_stakes(
    workload: Workload,
    flaps: pl.DataFrame,
    rates: Rates,
    now: datetime,
    settings: JobSettings,
) -> pl.DataFrame:
    """`link_id` and the fields of Stake, for the links behind which a job has run lately."""
    links = workload.zones.links.with_columns(kind=pl.struct(_KIND).hash())
    kinds = links.select("kind", *_KIND).unique()
    runs = workload.runs.filter(col("gpus") > 0, col("known_nodes") > 0, col("step_id").is_null())
    runs = runs["hostlist", "start_ts", "end_ts", "gpus", "gpu_share"]
    runs = _without_lost_runs(runs, workload.nodes)
    runs = _recent_runs(runs, now, mean_delay_s(rates.kill_delays), settings)
    uses = workload.uses.join(runs, on="hostlist")
    hosts = workload.zones.members.group_by("zone").len("hosts")
    busy = col("busy") * col("inside") / col("hosts")
    by_reach = (
        with_reach(uses.join(kinds, on="zone").join(hosts, on="zone"))
        .with_columns(
            loss=col("share") * col("loss"),
            busy_share=busy * (col("reach") != Reach.CROSS_RAIL),
        )
        .group_by("kind", "reach")
        .agg(col("loss", "busy_share").sum())
    )
    episodes = _episodes(flaps, now, settings)
    in_use = links.join(uses, on="zone", how="semi").select("link_id", "kind")
    lengths = in_use.join(_length_shares(in_use, episodes), on="link_id")
    losses = (
        with_kill_rate(lengths.join(by_reach, on="kind"), rates.kill_rates)
        .with_columns(
            episode_gpu_hours=col("length_share") * col("kill_rate") * col("loss"),
            busy_share=col("length_share") * col("busy_share"),
        )
        .group_by("link_id", "kind")
        .agg(col("episode_gpu_hours", "busy_share").sum())
    )
    lately = episodes.filter(col("ts") >= now - _WEEK, "unrepaired")
    return (
        in_use.join(losses, on=["link_id", "kind"], how="left")
        .group_by("link_id")
        .agg(col("episode_gpu_hours").max(), col("busy_share").max().clip(0, 1))
        .join(lately.group_by("link_id").len("week_episodes"), on="link_id", how="left")
        .fill_null(0)
    )


def _without_lost_runs(runs: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
    """A run whose end was never reported is over once another takes the GPUs that it had."""
    is_open = col("end_ts").is_null() & (col("gpu_share") == 1)
    hosts = nodes.lazy().select("hostlist", "host").drop_nulls()
    last = runs.lazy().group_by("hostlist").agg(taken_ts=col("start_ts").max())
    by_host = hosts.join(last, on="hostlist").group_by("host").agg(col("taken_ts").max())
    taken = (
        hosts.join(runs.filter(is_open).lazy(), on="hostlist", how="semi")
        .join(by_host, on="host")
        .group_by("hostlist")
        .agg(col("taken_ts").max())
    )
    runs = runs.join(taken.collect(), on="hostlist", how="left")
    return runs.remove(is_open, col("start_ts") < col("taken_ts"))


def _recent_runs(
    runs: pl.DataFrame, now: datetime, stall_s: float, settings: JobSettings
) -> pl.DataFrame:
    """For each `hostlist`, at an average moment: its `busy` share of GPUs, and the `loss` if what
    runs there is killed halfway.
    """
    since, until = col("start_ts").clip(now - JOBS_WEIGHED), col("end_ts").fill_null(now)
    halfway_s = seconds(until, "start_ts") / 2
    time_share = seconds(until, since) / seconds(pl.lit(now), since.min())
    loss = gpu_hours_lost(halfway_s, pl.lit(stall_s), settings)
    return (
        runs.filter(until > since)
        .select("hostlist", busy=time_share * col("gpu_share"), loss=time_share * loss)
        .group_by("hostlist")
        .sum()
    )


def _episodes(flaps: pl.DataFrame, now: datetime, settings: JobSettings) -> pl.DataFrame:
    """Each with the `length` of its worst flap."""
    return (
        flaps.filter(~col("planned"), col("down_ts") >= now - _FLAPS_WEIGHED)
        .with_columns(length=length_of_flap(settings))
        .group_by("link_id", "episode_id")
        .agg(
            col("length").min(), ts=col("down_ts").max(), unrepaired=col("repaired_ts").has_nulls()
        )
    )


def _length_shares(links: pl.DataFrame, episodes: pl.DataFrame) -> pl.DataFrame:
    """How a link's next episode will be: like its own, and where they are few, like the fleet's."""
    unknown = pl.DataFrame({"length": [OutageLength.UNKNOWN.value]}, {"length": LENGTH})
    fleet = pl.concat([episodes.select("length"), unknown]).group_by("length").len()
    fleet = fleet.select("length", prior=_PRIOR_EPISODES * col("len") / col("len").sum())
    weight = col("prior") + col("len").fill_null(0)
    return (
        links.select(col("link_id").unique())
        .join(fleet, how="cross")
        .join(episodes.group_by("link_id", "length").len(), on=["link_id", "length"], how="left")
        .select("link_id", "length", length_share=weight / weight.sum().over("link_id"))
    )

"""Runs placed on the network: the one input of blame and of cost."""

from dataclasses import dataclass

import polars as pl

from flapcast.enums import Reach
from flapcast.hostlists import expand
from flapcast.policy.jobs.errors import errors_of_runs, stalls
from flapcast.policy.jobs.hosts import hosts_named
from flapcast.policy.jobs.runs import FAILED
from flapcast.policy.jobs.zones import Zones, find_zones
from flapcast.settings import Settings
from flapcast.tables.schema import INT

REACH = pl.Enum(Reach)

_LISTS_AT_ONCE = 50_000  # A million runs name ten million nodes.

col = pl.col


@dataclass(frozen=True)
class Workload:
    """Many runs have the same nodes, so each `hostlist` is numbered and placed only once."""

    runs: pl.DataFrame
    """Each numbered as `run`, with `hostlist`, `node_count`, `known_nodes`, `gpus_recorded`,
    `gpu_share` (of its nodes' GPUs), `ended_badly`, and `stalled_ts` where its log tells that."""
    nodes: pl.DataFrame
    """Each `hostlist` and `node`, with its `host`, which is null where no link names it."""
    errors: pl.DataFrame
    """`job_errors` with their `run`."""
    zones: Zones
    uses: pl.DataFrame
    """Each `hostlist` and `zone` that it may use, with its nodes `inside`, of `node_count`."""


def place_runs(
    runs: pl.DataFrame,
    errors: pl.DataFrame,
    links: pl.DataFrame,
    gpus: pl.DataFrame,
    aliases: pl.DataFrame,
    settings: Settings,
) -> Workload:
    """`gpus` are as `host_gpus` gives them."""
    hostlists = runs.select(col("nodes").unique()).with_row_index("hostlist")
    runs = runs.with_row_index("run").join(hostlists, on="nodes")
    starts = range(0, len(hostlists) or 1, _LISTS_AT_ONCE)
    parts = [
        expand(hostlists["nodes"].slice(start, _LISTS_AT_ONCE)).select(
            "node", hostlist=col("row") + start
        )
        for start in starts
    ]
    spelled = pl.concat(
        [*(part["node"].unique() for part in parts), errors["device"], errors["peer"]]
    )
    named = hosts_named(spelled.unique(), links, aliases, settings.scripts)
    nodes = pl.concat([_once_each(parts.pop().join(named, on="node", how="left")) for _ in starts])
    hosts = nodes.drop_nulls("host").drop("node")
    respelled = col("device", "peer").replace(named["node"], named["host"])
    errors = errors_of_runs(errors.with_columns(respelled), runs, hosts)
    sizes = _sizes(nodes, gpus, settings.policy.gpus_per_host)
    runs = (
        _with_gpus(runs.join(sizes, on="hostlist"))
        .join(stalls(errors, settings.jobs), on="run", how="left")
        .with_columns(ended_badly=FAILED | col("stalled").is_not_null())
    )
    zones = find_zones(links, {*gpus["host"], *hosts["host"].unique()})
    uses = (
        hosts.lazy()
        .join(zones.members.lazy(), on="host")
        .group_by("hostlist", "zone")
        .len("inside")
        .join(sizes.lazy().select("hostlist", "node_count"), on="hostlist")
    )
    return Workload(runs, nodes, errors, zones, uses.collect())


def with_reach(rows: pl.DataFrame) -> pl.DataFrame:
    """For rows of both `uses` and `zones.links`: `reach`, and the `share` of such runs that do send
    over the link. Rows whose run has no use for it are dropped.
    """
    is_own, outside = col("uplinks").is_null(), col("node_count") - col("inside")
    reach = (
        pl.when(is_own & ((col("node_count") > 1) | col("nvlink")))
        .then(pl.lit(Reach.OWN, REACH))
        .when(is_own)
        .then(pl.lit(Reach.ONE_NODE, REACH))
        .when(outside > 0)
        .then(pl.lit(Reach.PATH, REACH))
        .when(col("rails") & (col("inside") > 1))
        .then(pl.lit(Reach.CROSS_RAIL, REACH))
    )
    # Each host on the smaller side sends and receives a flow, and each flow takes any uplink.
    flows = 2 * pl.min_horizontal("inside", pl.when(outside > 0).then(outside))
    share = (1 - (1 - 1 / col("uplinks")) ** flows).fill_null(1)
    return rows.with_columns(reach=reach, share=share).drop_nulls("reach")


def _once_each(nodes: pl.DataFrame) -> pl.DataFrame:
    """A list may name a host twice, also by two of its names."""
    return nodes.filter(pl.struct("hostlist", pl.coalesce("host", "node")).is_first_distinct())


def _sizes(nodes: pl.DataFrame, gpus: pl.DataFrame, gpus_per_host: int) -> pl.DataFrame:
    return (
        nodes.lazy()
        .join(gpus.lazy(), on="host", how="left")
        .with_columns(col("host_gpus").fill_null(gpus_per_host))
        .group_by("hostlist")
        .agg(col("host_gpus").sum(), node_count=pl.len(), known_nodes=col("host").count())
        .with_columns(col("node_count").cast(INT))
        .collect()
    )


def _with_gpus(runs: pl.DataFrame) -> pl.DataFrame:
    return (
        runs.with_columns(
            gpus_recorded=col("gpus").is_not_null(),
            gpus=pl.coalesce("gpus", col("host_gpus").round().cast(INT)),
        )
        .with_columns(gpu_share=(col("gpus") / col("host_gpus")).fill_nan(0).clip(0, 1))
        .drop("host_gpus")
    )

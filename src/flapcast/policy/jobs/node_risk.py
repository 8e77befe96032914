"""A host's risk from its links, for any length of job, and the hosts that a job should avoid."""

from datetime import date

import polars as pl

from flapcast.enums import Status
from flapcast.links.topology import ends_of
from flapcast.policy.jobs.hosts import host_gpus
from flapcast.policy.network import Network
from flapcast.settings.policy import PolicySettings
from flapcast.tables.jobs import NODE_RISK

_HORIZONS = ("p_flap_1d", "p_flap_7d", "p_flap_30d")
_SURE = 1 - 1e-9

col = pl.col


def network_hosts(network: Network) -> pl.DataFrame:
    """`host_gpus`, and whether each host is `out`."""
    out = [host for unit in network.units_out for host in unit.hosts]
    return host_gpus(network.units).with_columns(out=col("host").is_in(out))


def describe_hosts(hosts: pl.DataFrame, named: pl.DataFrame, gpus_per_host: int) -> pl.DataFrame:
    """`named` holds the `node` and `host` of jobs, which make a host of a device with no role."""
    in_jobs = named.group_by("host").agg(node_in_jobs=col("node").min())
    return hosts.join(in_jobs, on="host", how="full", coalesce=True).select(
        "host",
        "node_in_jobs",
        col("out").fill_null(False),
        gpus=col("host_gpus").fill_null(gpus_per_host),
    )


def node_risk(risk: pl.DataFrame, hosts: pl.DataFrame, as_of: date) -> pl.DataFrame:
    """`hosts` are as `describe_hosts` gives them."""
    status = col("status").cast(pl.Enum(Status))
    return NODE_RISK.conform(
        ends_of(risk)
        .select("link_id", host="device")
        .unique()
        .join(hosts, on="host", how="semi")
        .join(risk.select("link_id", "rank", status, *_HORIZONS), on="link_id")
        .sort(col("status") != Status.DOWN, "rank")
        .group_by("host")
        .agg(col("link_id").first(), col("status").min(), *(_any_of(p) for p in _HORIZONS))
        .join(hosts, on="host")
        .with_columns(as_of=as_of, node="host")
        .sort("node")
    )


def for_hours(nodes: pl.DataFrame, hours: float) -> pl.DataFrame:
    """With `p_flap`, worst first. The rate of flaps is taken as steady between the horizons."""
    day, week, month = (-(1 - col(p).clip(0, _SURE)).log() for p in _HORIZONS)
    days = hours / 24
    expected = (
        day * min(days, 1)
        + (week - day).clip(0) * min(max(days - 1, 0), 6) / 6
        + (month - week).clip(0) * max(days - 7, 0) / 23
    )
    with_risk = nodes.with_columns(p_flap=1 - (-expected).exp())
    return with_risk.sort(-col("p_flap"), "node")


def to_avoid(nodes: pl.DataFrame, policy: PolicySettings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Of the hosts that are `bad`: those that may be spared, and the rest.

    Hosts that are out already come first, and use up the same allowance. Next are those with a
    link that is down: it cannot flap, but would fail the job at once.
    """
    one_host = nodes.select(col("gpus").max()).item() or 0
    spare_gpus = policy.spare_gpus(float(nodes["gpus"].sum()), one_host)
    spare_hosts = round(len(nodes) * (1 - policy.min_capacity), 6)
    fits = (col("gpus").cum_sum() <= spare_gpus) & (pl.row_index() + 1 <= spare_hosts)
    order = (~col("out"), col("status") != Status.DOWN)
    bad = nodes.filter(col("bad") | col("out")).sort(order, maintain_order=True)
    return bad.filter(fits), bad.remove(fits)


def _any_of(probability: str) -> pl.Expr:
    return (1 - (1 - col(probability)).product()).alias(probability)

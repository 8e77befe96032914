"""Whose traffic each link may carry, from the cabling alone. Routes are not known.

A zone is a set of hosts: one host, or all those below a switch. A host's link serves its zone, and
a switch's uplink the traffic that leaves the switch's. A rail-optimised pod's leaves share one.
"""

from collections import defaultdict
from typing import NamedTuple

import polars as pl

from flapcast.links.topology import ends_of
from flapcast.policy.repairs import NVLINK_PORT
from flapcast.tables.schema import BOOL, TEXT

col = pl.col


class Zones(NamedTuple):
    members: pl.DataFrame
    """`zone` and `host`."""
    links: pl.DataFrame
    """`link_id`, its `zone`, and its `device` and `port` on that side.

    An uplink has its switch's number of `uplinks`, and `rails` if the hosts below that leaf have
    other leaves too. A host's link has neither, and may be an `nvlink`.
    """


class _Switch(NamedTuple):
    tier: int
    below: frozenset[str]
    rails: bool


def find_zones(links: pl.DataFrame, hosts: set[str]) -> Zones:
    both_ways = pl.concat(
        links.select("link_id", device=f"{s}_device", port=f"{s}_port", far=f"{t}_device")
        for s, t in ("az", "za")
    ).drop_nulls("far")
    cables = both_ways.select("device", "far").unique()
    switches = _switches(cables, hosts, all_hosts_known="host" in links["role"])
    sets = sorted({switch.below for switch in switches.values()}, key=sorted)
    number = {below: zone for zone, below in enumerate(sets, len(hosts))}
    own = pl.DataFrame({"host": sorted(hosts)}, {"host": TEXT}).with_row_index("zone")
    shared = [(zone, host) for below, zone in number.items() for host in below]
    tiers = pl.DataFrame(
        [(name, each.tier, number[each.below], each.rails) for name, each in switches.items()],
        {"device": TEXT, "tier": pl.Int32, "zone": pl.UInt32, "rails": BOOL},
        orient="row",
    )
    uplinks = (
        both_ways.join(tiers, on="device")
        .join(tiers.select(far="device", far_tier="tier"), on="far")
        .filter(col("far_tier") >= col("tier"))
        .select("link_id", "zone", "device", "port", "rails", uplinks=pl.len().over("device"))
    )
    of_hosts = ends_of(links).join(own, left_on="device", right_on="host").drop("side")
    of_hosts = of_hosts.with_columns(nvlink=col("port").str.contains(NVLINK_PORT.pattern))
    return Zones(
        pl.concat([own, pl.DataFrame(shared, own.schema, orient="row")]),
        pl.concat([of_hosts, uplinks], how="diagonal"),
    )


def _switches(cables: pl.DataFrame, hosts: set[str], all_hosts_known: bool) -> dict[str, _Switch]:
    """Tier by tier, up from the hosts. A device with one neighbour forwards nothing.

    Without roles an idle host looks like a spine, except that its leaves serve the same hosts.
    """
    neighbours = defaultdict(set)
    for device, far in cables.iter_rows():
        neighbours[device].add(far)
    with_rails = {host for host in hosts if len(neighbours[host]) > 1}
    found = {host: _Switch(0, frozenset([host]), False) for host in hosts}
    lower, tier = set(hosts), 0
    while lower:
        tier += 1
        reached = set().union(*(neighbours[device] for device in lower)) - found.keys()
        upper = {device for device in reached if len(neighbours[device]) > 1}
        for device in upper:
            parts = {found[each].below for each in neighbours[device] & lower}
            if tier == 1 or all_hosts_known or not frozenset.intersection(*parts):
                below = frozenset.union(*parts)
                found[device] = _Switch(tier, below, tier == 1 and not below.isdisjoint(with_rails))
        lower = upper & found.keys()
    return {device: switch for device, switch in found.items() if switch.tier}

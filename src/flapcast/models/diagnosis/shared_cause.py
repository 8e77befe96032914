"""Links of one device that degrade together, with their light intact, share a component."""

import polars as pl
from scipy.special import bdtrc

from flapcast.enums import Cause

_LEAST_NEIGHBOURS = 3
_MOST_PORTS_APART = 2
_LEAST_LINKS = 6
_SIGNIFICANCE = 1e-4
_LEAST_USUAL_SHARE = 0.02

col = pl.col


def with_shared_causes(links: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    """Blame the device, and count the links in `sharing`. `ends` are those of the whole fleet."""
    by_flaps = col("symptom").is_null() & (col("week_episodes") > 0) & (col("flaps_7d") > 0)
    affected = links.filter(by_flaps | (col("cause") == Cause.BER_DRIFT)).select(
        "link",
        "suspect_device",
        by_flaps=by_flaps,
        began=pl.when(by_flaps).then("days_since_flap").otherwise("ber_rise_days"),
    )
    affected = _in_port_order(ends, affected)
    affected = affected.with_columns(alike=pl.len().over("device", "by_flaps"))
    sharing = pl.when(_more_than_chance(affected, len(ends))).then("alike").otherwise(_neighbours())
    votes = (col("device") == col("suspect_device")).sum().over("device")
    groups = (
        affected.with_columns(sharing=sharing, votes=votes)
        .filter(col("sharing") >= _LEAST_NEIGHBOURS)
        .sort("sharing", "votes", "device", descending=[True, True, False])
        .unique("link", keep="first")
        .select("link", "sharing", "device", "port")
    )
    shared = col("sharing").is_not_null()
    return links.join(groups, on="link", how="left", maintain_order="left").with_columns(
        cause=pl.when(shared).then(pl.lit(Cause.SHARED)).otherwise("cause"),
        suspect_device=pl.coalesce("device", "suspect_device"),
        suspect_port=pl.coalesce("port", "suspect_port"),
        suspect_lane=pl.when(~shared).then("suspect_lane"),
    )


def _in_port_order(ends: pl.DataFrame, affected: pl.DataFrame) -> pl.DataFrame:
    """The affected links' ends in port order, each with its `place` on its device."""
    devices = ends.join(affected, on="link", how="semi")["device"].implode()
    numbers = col("port").str.extract_all("[0-9]{1,9}").cast(pl.List(pl.Int64))
    return (
        ends.filter(col("device").is_in(devices))
        .sort("device", numbers, "port")
        .with_columns(place=pl.int_range(pl.len()), ports=pl.len().over("device"))
        .join(affected, on="link")
        .sort("device", "by_flaps", "place")
    )


def _neighbours() -> pl.Expr:
    """The length of each run of ports side by side that began at about the same time."""
    leeway_days = pl.when("by_flaps").then(0.1).otherwise(3 + 0.4 * col("began"))
    together = (
        (col("device") == col("device").shift())
        & (col("by_flaps") == col("by_flaps").shift())
        & (col("place").diff() <= _MOST_PORTS_APART)
        & (col("began").diff().abs() <= leeway_days)
    )
    return pl.len().over((~together.fill_null(False)).cum_sum())


def _more_than_chance(affected: pl.DataFrame, fleet_ports: int) -> pl.Series:
    """Whether a device has more such ports than the rest of the fleet makes likely."""
    elsewhere = (pl.len().over("by_flaps") - col("alike")) / (fleet_ports + 1 - col("ports"))
    usual = affected.select(elsewhere.clip(_LEAST_USUAL_SHARE)).to_series()
    alike, ports = (affected[name].cast(pl.Int32).to_numpy() for name in ("alike", "ports"))
    by_chance = bdtrc(alike - 1, ports, usual.to_numpy())
    return pl.Series((alike >= _LEAST_LINKS) & (by_chance < _SIGNIFICANCE))

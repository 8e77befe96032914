"""Devices that report optical power in mW, in a fleet that reports dBm.

A power in mW is never negative, and in dBm many are. A whole fleet in mW is for the gate to stop.
"""

import polars as pl

_CHANCE = 1e-3
_FAINT_MW = 0.2
_LEAST_OTHER_PORTS = 3
_LEAST_LANES = 8
_NEAR_USUAL_DB = 3


def devices_in_milliwatts(daily: pl.LazyFrame) -> pl.Series:
    """Of a day of `optics_daily`: those with no negative power, if chance does not explain that.

    Their Rx must also fit the fleet's far better as mW than as dBm, or lie just above zero.
    """
    rx, positive, ports = pl.col("rx"), pl.col("positive"), pl.col("ports")
    lanes = daily.drop_nulls("rx_mean_dbm")
    spreads = lanes.group_by("device").agg(
        spread=pl.when(pl.len() >= _LEAST_LANES).then(pl.col("rx_mean_dbm").std())
    )
    devices = (
        lanes.group_by("device", "port")
        .agg(
            positive=pl.min_horizontal("rx_min_dbm", "tx_min_dbm").min() >= 0,
            rx=pl.col("rx_mean_dbm").mean(),
        )
        .group_by("device")
        .agg(positive.sum(), rx.median(), ports=pl.len())
        .join(spreads, on="device")
    )
    others = ports.sum() - ports
    chance = ((positive.sum() - positive) / others) ** ports
    unlikely = (positive == ports) & (others >= _LEAST_OTHER_PORTS) & (chance < _CHANCE)
    fits = _fits_better_as_milliwatts(in_dbm=positive < ports) | (rx < _FAINT_MW)
    return devices.filter(unlikely, fits).collect()["device"].sort()


def _fits_better_as_milliwatts(in_dbm: pl.Expr) -> pl.Expr:
    """Near 1 mW the level says little, but there lanes lie four times closer than in dB."""
    rx, spread = pl.col("rx"), pl.col("spread")
    usual_dbm, usual_spread_db = rx.filter(in_dbm).median(), spread.filter(in_dbm).median()
    off_db = (10 * rx.log10() - usual_dbm).abs()
    spread_db = 10 * (1 + spread / rx).log10()
    by_spread = (2 * spread < usual_spread_db) & (spread_db / usual_spread_db).is_between(0.5, 2)
    return (2 * off_db < (rx - usual_dbm).abs()) | (by_spread & (off_db < _NEAR_USUAL_DB))

"""Devices that report optical power in mW, in a fleet that reports dBm.

A power in mW is never negative, and in dBm many are. A whole fleet in mW is for the gate to stop.
"""

import polars as pl

_CHANCE = 1e-3
_FAINT_MW = 0.2
_LEAST_OTHER_PORTS = 3


def devices_in_milliwatts(daily: pl.LazyFrame) -> pl.Series:
    """Of a day of `optics_daily`: those with no negative power, if chance does not explain that.

    Their Rx must also fit the fleet's far better as mW than as dBm, or lie just above zero.
    """
    rx, positive, ports = pl.col("rx"), pl.col("positive"), pl.col("ports")
    devices = (
        daily.drop_nulls("rx_mean_dbm")
        .group_by("device", "port")
        .agg(
            positive=pl.min_horizontal("rx_min_dbm", "tx_min_dbm").min() >= 0,
            rx=pl.col("rx_mean_dbm").mean(),
        )
        .group_by("device")
        .agg(positive.sum(), rx.median(), ports=pl.len())
    )
    others = ports.sum() - ports
    chance = ((positive.sum() - positive) / others) ** ports
    usual_dbm = rx.filter(positive < ports).median()
    fits_better = 2 * (10 * rx.log10() - usual_dbm).abs() < (rx - usual_dbm).abs()
    unlikely = (positive == ports) & (others >= _LEAST_OTHER_PORTS) & (chance < _CHANCE)
    return devices.filter(unlikely, fits_better | (rx < _FAINT_MW)).collect()["device"].sort()

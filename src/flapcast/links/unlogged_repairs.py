"""Cleanings and new fibers that nobody logged. They pull no module, so only light shows them."""

from datetime import timedelta

import polars as pl

from flapcast.links.daily_rows import DailyRows
from flapcast.links.outages import FOREVER
from flapcast.storage.sorting import overlaps

_LEAST_GAIN_DB = 1.5
_DAYS_COMPARED = (-2, -1, 1)
_LANE = ("link_id", "ts", "side", "lane")

col = pl.col


def light_came_back(
    flaps: pl.DataFrame, quarantines: pl.DataFrame, optics: DailyRows
) -> pl.DataFrame:
    """`link_id`, `side` and `ts` of the outages in quarantine after which an end had more light.

    The next day's lowest must beat the best day of the two before, so a dip's end is no repair.
    """
    periods = quarantines.select("link_id", start="start_ts", end=col("end_ts").fill_null(FOREVER))
    falls = flaps.filter(planned=False, still_down=False).with_columns(
        start="down_ts", end="down_ts"
    )
    falls = falls.join(periods, on="link_id", how="semi")
    falls = falls.filter(overlaps(falls, periods, "link_id"))
    lasts = falls.group_by("link_id", day=col("down_ts").dt.date()).agg(ts=col("down_ts").max())
    around = pl.concat(
        lasts.with_columns(col("day") + timedelta(days), after=days > 0) for days in _DAYS_COMPARED
    )
    days = optics.scan(around["day"].to_list())
    gain_db = (
        col("rx_min_dbm").filter("after").min() - col("rx_mean_dbm").filter(~col("after")).max()
    )
    return (
        days.join(around.lazy(), on=["link_id", "day"])
        .group_by(_LANE)
        .agg(gain_db=gain_db)
        .filter(col("gain_db") >= _LEAST_GAIN_DB)
        .sort("gain_db", "side")
        .group_by("link_id", "ts")
        .agg(col("side").last())
        .collect()
    )

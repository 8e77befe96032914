"""Leaving out the optical power of devices on the days when it looks like mW."""

from datetime import date, timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.ingest.summaries import DAY_SUMMARIES
from flapcast.links.collectors.warning import warn
from flapcast.storage.lake import Lake
from flapcast.tables.inputs import OPTICS
from flapcast.tables.rollups import LIGHT


def milliwatt_days(lake: Lake, as_of: date) -> pl.DataFrame:
    """`device`, `day`, and that day's `last_ts`."""
    summaries = lake.scan(DAY_SUMMARIES[OPTICS.name], before=as_of)
    days = summaries.select("day", "last_ts", device="milliwatt_devices").collect()
    return days.filter(pl.col("device").list.len() > 0).explode("device")


def without_milliwatts(daily: pl.LazyFrame, days: pl.DataFrame) -> pl.LazyFrame:
    """The days on either side go too, as they may mix the two units."""
    if days.is_empty():
        return daily
    around = pl.concat(
        days.select("device", pl.col("day") + timedelta(shift)) for shift in (-1, 0, 1)
    )
    # A join would copy every column of every row, for the few that it finds.
    device = pl.col("device").cast(pl.Enum(days["device"].unique()), strict=False).to_physical()
    device_day = device.cast(pl.Int64) * 2**32 + pl.col("day").cast(pl.Int64)
    in_mw = device_day.is_in(around.select(device_day).to_series().implode()).fill_null(False)
    return daily.with_columns(pl.when(~in_mw).then(name) for name in LIGHT)


def unit_warnings(days: pl.DataFrame) -> pl.DataFrame:
    return warn(
        days.group_by("device").agg(pl.col("day").min(), pl.col("last_ts").max()),
        WarningKind.WRONG_UNIT,
        "Its Rx and Tx look like mW, first on {}: unlike the fleet's, none is negative. They are "
        "left out on such days. Have its collector report dBm.",
        "day",
    )

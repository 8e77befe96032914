"""Local clock readings as UTC, across the changes to and from summer time."""

from datetime import timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl

_BEFORE_THE_GAP = timedelta(hours=3)
# Daemons write their lines slightly out of order; a clock that is set back jumps further.
_DISORDER = timedelta(minutes=1)


def to_utc(
    wall: pl.Expr, zone: ZoneInfo, ambiguous: Literal["earliest", "latest"] = "earliest"
) -> pl.Expr:
    """A time that spring skips is read as a clock that was not yet put forward shows it."""
    if zone.key == "UTC":
        return wall.dt.replace_time_zone("UTC")

    def placed(clock: pl.Expr) -> pl.Expr:
        local = clock.dt.replace_time_zone(zone.key, ambiguous=ambiguous, non_existent="null")
        return local.dt.convert_time_zone("UTC")

    return pl.coalesce(placed(wall), placed(wall - _BEFORE_THE_GAP) + _BEFORE_THE_GAP)


def second_pass(ts: pl.Expr, zone: ZoneInfo) -> pl.Expr:
    """The same clock reading an hour later, in the hour that autumn repeats; else ts."""
    return to_utc(ts.dt.convert_time_zone(zone.key).dt.replace_time_zone(None), zone, "latest")


def was_set_back(ts: pl.Expr) -> pl.Expr:
    """True from the row, in file order, at which the clock jumps back."""
    return (ts < ts.shift() - _DISORDER).fill_null(False).cum_max()

"""Local times as UTC, across daylight saving changes."""

import re
from datetime import timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl

from flapcast.enums import WarningKind
from flapcast.sources.reader import FileWarning
from flapcast.tables.schema import Frame

# CST, IST and BST each name several zones, so they are left to the user's time zone.
_AMERICA = {-4: "EDT", -5: "EST CDT", -6: "MDT", -7: "MST PDT", -8: "PST"}
_EUROPE = {0: "Z UTC GMT WET", 1: "WEST CET MET", 2: "CEST MEST EET", 3: "EEST MSK"}
_PACIFIC = {8: "SGT HKT", 9: "JST KST", 10: "AEST", 11: "AEDT"}
_BY_HOURS = _AMERICA | _EUROPE | _PACIFIC
ZONE_HOURS = {name: hours for hours, names in _BY_HOURS.items() for name in names.split()}

_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?")
_BEFORE_DST_GAP = timedelta(hours=3)
# Daemons write their lines slightly out of order; a clock that is set back jumps further.
_OUT_OF_ORDER_TOLERANCE = timedelta(minutes=1)
_REPEATED_HOUR = (
    "Its local times fall in the hour that autumn repeats, so the order of the rows had to tell "
    "which of the two was meant. Have it write UTC, or an offset."
)


def utc_offset(zone: str) -> timedelta | None:
    if found := _OFFSET.fullmatch(zone):
        sign, hours, minutes = found.groups("0")
        return timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
    return timedelta(hours=ZONE_HOURS[zone]) if zone in ZONE_HOURS else None


def to_utc(
    wall: pl.Expr, zone: ZoneInfo, ambiguous: Literal["earliest", "latest"] = "earliest"
) -> pl.Expr:
    """A time in the hour that spring skips is read with the offset from before the change."""
    if zone.key == "UTC":
        return wall.dt.replace_time_zone("UTC")

    def localize(clock: pl.Expr) -> pl.Expr:
        local = clock.dt.replace_time_zone(zone.key, ambiguous=ambiguous, non_existent="null")
        return local.dt.convert_time_zone("UTC")

    return pl.coalesce(localize(wall), localize(wall - _BEFORE_DST_GAP) + _BEFORE_DST_GAP)


def second_time(ts: pl.Expr, zone: ZoneInfo) -> pl.Expr:
    """The later of the two moments that have this local time, where there are two."""
    wall = ts.dt.convert_time_zone(zone.key).dt.replace_time_zone(None)
    return to_utc(wall, zone, "latest")


def in_repeated_hour(zone: ZoneInfo) -> pl.Expr:
    return second_time(pl.col("ts"), zone) != pl.col("ts")


def fix_repeated_hour(
    rows: Frame, zone: ZoneInfo, is_local: pl.Expr, is_repeat: pl.Expr, series: list[pl.Expr]
) -> tuple[Frame, list[FileWarning]]:
    """Autumn repeats an hour: move the rows that `is_repeat` finds in each series an hour later."""
    ts = pl.col("ts")
    ambiguous = rows.lazy().filter(is_local, in_repeated_hour(zone)).collect()
    if ambiguous.is_empty():
        return rows, []
    in_file_order = ambiguous.sort("line", maintain_order=True)
    repeats = in_file_order.filter(is_repeat.over(ts.dt.year(), *series))
    moved = pl.col("line").is_in(repeats["line"].implode())
    device = pl.col("device") if "device" in ambiguous else pl.lit(None, pl.String)
    warnings = [
        FileWarning(WarningKind.REPEATED_HOUR, name, None, _REPEATED_HOUR, last_ts)
        for name, last_ts in ambiguous.group_by(device).agg(ts.max()).rows()
    ]
    return rows.with_columns(ts=pl.when(moved).then(second_time(ts, zone)).otherwise(ts)), warnings


def clock_went_back(ts: pl.Expr, tolerance: timedelta = _OUT_OF_ORDER_TOLERANCE) -> pl.Expr:
    """True from the row, in file order, at which the clock jumps back."""
    return (ts < ts.shift() - tolerance).fill_null(False).cum_max()

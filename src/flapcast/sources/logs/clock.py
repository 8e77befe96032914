"""Log stamps, which often lack their year and their zone, as UTC."""

from datetime import UTC, datetime, timedelta

import polars as pl

from flapcast.sources.reader import Source
from flapcast.sources.stamps import ZONE_HOURS
from flapcast.sources.zones import second_pass, to_utc, was_set_back

# A sender's clock or zone may be ahead of the file's, and a path may name a month's first day.
_AHEAD_OF_FILE = timedelta(days=7)
_AHEAD_OF_NAME = timedelta(days=32)
_HALF_YEAR_DAYS = 183

_MONTH, _DAY = pl.col("month").cast(pl.Int32), pl.col("day").cast(pl.Int32)
_DAY_OF_YEAR = (_MONTH - 1) * 31 + _DAY


def with_times(events: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Adds `ts` to events in file order, and a `fault` where there can be none."""
    year = pl.coalesce("year", _assumed_year(events, source))
    date = pl.format("{}-{}-{}", year, "month", "day").str.to_date("%Y-%m-%d", strict=False)
    events = events.with_columns(wall=date.dt.combine(pl.col("clock"), "us"), offset=_offset())
    wall, offset, zone = pl.col("wall"), pl.col("offset"), pl.col("zone")
    events = events.with_columns(
        ts=pl.coalesce((wall - offset).dt.replace_time_zone("UTC"), to_utc(wall, source.zone))
    )
    zone_is_given = bool(source.options.timezone or source.settings.timezone)
    fault = (
        pl.when(pl.col("month").is_null())
        .then(pl.lit("the line has no date; collect kernel lines with journalctl -k or dmesg -T"))
        .when(wall.is_null())
        .then(pl.lit("the line's date or time does not exist; is --year right?"))
        .when(zone.is_not_null() & offset.is_null() & (not zone_is_given))
        .then(pl.format("the zone {} could be one of several; add --timezone", zone))
    )
    return _with_repeated_hour(events, source).with_columns(fault=fault)


def _offset() -> pl.Expr:
    zone = pl.col("zone")
    digits = zone.str.replace(":", "").cast(pl.Int32, strict=False)
    minutes = digits.sign() * (digits.abs() // 100 * 60 + digits.abs() % 100)
    named = zone.replace_strict(ZONE_HOURS, default=None, return_dtype=pl.Int32) * 60
    return pl.duration(minutes=pl.coalesce(minutes, named), time_unit="us")


def _assumed_year(events: pl.DataFrame, source: Source) -> pl.Expr:
    if source.options.year is not None:
        return source.options.year + _is_past_new_year(events).cast(pl.Int32)
    if source.at:
        latest = source.at + _AHEAD_OF_NAME
    else:
        latest = datetime.fromtimestamp(source.path.stat().st_mtime, UTC) + _AHEAD_OF_FILE
    return latest.year - (latest.month * 100 + latest.day < _MONTH * 100 + _DAY).cast(pl.Int32)


def _is_past_new_year(events: pl.DataFrame) -> pl.Expr:
    """--year is that of the first line. Dates over half a year before it are in the next year."""
    days = events.filter(pl.col("year").is_null()).select(_DAY_OF_YEAR).to_series().drop_nulls()
    return (days[0] if days.len() else 0) - _DAY_OF_YEAR > _HALF_YEAR_DAYS


def _with_repeated_hour(events: pl.DataFrame, source: Source) -> pl.DataFrame:
    if source.zone.key == "UTC":
        return events
    ts, later = pl.col("ts"), second_pass(pl.col("ts"), source.zone)
    doubtful = events.filter(pl.col("offset").is_null(), later != ts)
    lines = doubtful.filter(was_set_back(ts).over("device", ts.dt.year()))["line"]
    moved = pl.col("line").is_in(lines.implode())
    return events.with_columns(ts=pl.when(moved).then(later).otherwise(ts))

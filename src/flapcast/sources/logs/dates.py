"""Log dates, which often lack their year and their zone."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from flapcast.sources.logs.clocks import lines_of_repeated_hours
from flapcast.sources.logs.header import LogHeader
from flapcast.sources.reader import FileWarning, Source
from flapcast.sources.timezones import (
    clock_went_back,
    fix_repeated_hour,
    in_repeated_hour,
    to_utc,
    utc_offset,
)

# A sender's clock or zone may be ahead of the file's, and a name may give a month's first day.
_AHEAD_OF_FILE = timedelta(days=7)
_AHEAD_OF_NAME = timedelta(days=32)
_NEW_YEAR_DAYS = 300
_NO_DATE = "the line has no date; for the kernel's, use journalctl -k or dmesg -T"
_DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)-?(0[1-9]|1[0-2])-?([0-2]\d|3[01])(?!\d{3})")


class LogDate(NamedTuple):
    midnight: datetime | None = None
    """In UTC if the line gives its zone, else on the local clock."""
    is_local: bool = False
    fault: str | None = None


def resolve_dates(headers: Sequence[LogHeader], source: Source) -> list[LogDate]:
    """The headers must be in the order in which the file first has them."""
    zone_is_given = bool(source.options.timezone or source.settings.timezone)
    if source.options.year is None:
        latest = _latest_possible_date(source)
        dates = [(header.month or 0, header.day or 0) for header in headers]
        years = [latest.year - (month_day > (latest.month, latest.day)) for month_day in dates]
    else:
        years = list(_years_from(source.options.year, headers))
    return [_resolve_date(*pair, zone_is_given) for pair in zip(headers, years, strict=True)]


def _resolve_date(header: LogHeader, year: int, zone_is_given: bool) -> LogDate:
    if header.month is None or header.day is None:
        return LogDate(fault=_NO_DATE)
    year = header.year or year
    try:
        midnight = datetime(year, header.month, header.day, tzinfo=UTC).replace(tzinfo=None)
    except ValueError:
        return LogDate(fault=f"the line's date does not exist in {year}; is --year right?")
    if (offset := utc_offset(header.zone or "")) is not None:
        return LogDate(midnight - offset)
    if header.zone and not zone_is_given:
        return LogDate(fault=f"the zone {header.zone} could be one of several; add --timezone")
    return LogDate(midnight, is_local=True)


def _latest_possible_date(source: Source) -> date:
    if source.at:
        return source.at.date() + _AHEAD_OF_NAME
    if in_name := _DATE_IN_NAME.search(source.path.name):
        year, month, day = map(int, in_name.groups())
        return date(year, month, 1) + timedelta(days=day - 1) + _AHEAD_OF_NAME
    return datetime.fromtimestamp(source.path.stat().st_mtime, UTC).date() + _AHEAD_OF_FILE


def _years_from(first_year: int, headers: Sequence[LogHeader]) -> Iterator[int]:
    """Around New Year, senders' clocks may take a log back and forth across it."""
    year, previous = first_year, None
    for header in headers:
        if header.year is None and header.month and header.day:
            day = header.month * 31 + header.day
            if previous and abs(day - previous) > _NEW_YEAR_DAYS:
                year = year + 1 if day < previous else max(year - 1, first_year)
            previous = day
        yield year


def with_ts(events: pl.DataFrame, source: Source) -> tuple[pl.DataFrame, list[FileWarning]]:
    """From `midnight`, `is_local` and `clock`, for events in file order."""
    wall_time = pl.col("midnight") + pl.col("clock")
    ts = wall_time.dt.replace_time_zone("UTC")
    if source.zone.key == "UTC":
        return events.with_columns(ts=ts), []
    events = events.with_columns(
        ts=pl.when("is_local").then(to_utc(wall_time, source.zone)).otherwise(ts)
    )
    is_repeat = clock_went_back(pl.col("ts"))
    if events.select((pl.col("is_local") & in_repeated_hour(source.zone)).any()).item():
        is_repeat |= pl.col("line").is_in(lines_of_repeated_hours(source).implode())
    return fix_repeated_hour(events, source.zone, pl.col("is_local"), is_repeat, [pl.col("device")])

"""Log dates, which often lack their year and their zone."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from flapcast.sources.logs.envelope import Envelope
from flapcast.sources.reader import Source
from flapcast.sources.timezones import fix_repeated_hour, to_utc, utc_offset, was_set_back

# A sender's clock or zone may be ahead of the file's, and a name may give a month's first day.
_AHEAD_OF_FILE = timedelta(days=7)
_AHEAD_OF_NAME = timedelta(days=32)
_NEW_YEAR_DAYS = 300
_DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)-?(0[1-9]|1[0-2])-?([0-2]\d|3[01])(?!\d{3})")


class Day(NamedTuple):
    midnight: datetime | None = None
    """In UTC if the line gives its zone, else on the local clock."""
    is_local: bool = False
    fault: str | None = None


def days_of(envelopes: Sequence[Envelope], source: Source) -> list[Day]:
    """The envelopes come in the order in which the file first has them."""
    zone_is_given = bool(source.options.timezone or source.settings.timezone)
    if source.options.year is None:
        latest = _latest(source)
        dates = [(envelope.month or 0, envelope.day or 0) for envelope in envelopes]
        years = [latest.year - (month_day > (latest.month, latest.day)) for month_day in dates]
    else:
        years = list(_years_from(source.options.year, envelopes))
    return [_day(*dated, zone_is_given) for dated in zip(envelopes, years, strict=True)]


def _day(envelope: Envelope, year: int, zone_is_given: bool) -> Day:
    if envelope.month is None or envelope.day is None:
        return Day(fault="the line has no date; for the kernel's, use journalctl -k or dmesg -T")
    year = envelope.year or year
    try:
        midnight = datetime(year, envelope.month, envelope.day, tzinfo=UTC).replace(tzinfo=None)
    except ValueError:
        return Day(fault=f"the line's date does not exist in {year}; is --year right?")
    if (offset := utc_offset(envelope.zone or "")) is not None:
        return Day(midnight - offset)
    if envelope.zone and not zone_is_given:
        return Day(fault=f"the zone {envelope.zone} could be one of several; add --timezone")
    return Day(midnight, is_local=True)


def _latest(source: Source) -> date:
    if source.at:
        return source.at.date() + _AHEAD_OF_NAME
    if named := _DATE_IN_NAME.search(source.path.name):
        year, month, day = map(int, named.groups())
        return date(year, month, 1) + timedelta(days=day - 1) + _AHEAD_OF_NAME
    return datetime.fromtimestamp(source.path.stat().st_mtime, UTC).date() + _AHEAD_OF_FILE


def _years_from(first_year: int, envelopes: Sequence[Envelope]) -> Iterator[int]:
    """Around New Year, senders' clocks may take a log back and forth across it."""
    year, previous = first_year, None
    for envelope in envelopes:
        if envelope.year is None and envelope.month and envelope.day:
            day = envelope.month * 31 + envelope.day
            if previous and abs(day - previous) > _NEW_YEAR_DAYS:
                year = year + 1 if day < previous else max(year - 1, first_year)
            previous = day
        yield year


def with_ts(events: pl.DataFrame, source: Source) -> pl.DataFrame:
    """From `midnight`, `is_local` and `clock`, for events in file order."""
    wall = pl.col("midnight") + pl.col("clock")
    ts = wall.dt.replace_time_zone("UTC")
    if source.zone.key == "UTC":
        return events.with_columns(ts=ts)
    events = events.with_columns(
        ts=pl.when("is_local").then(to_utc(wall, source.zone)).otherwise(ts)
    )
    is_repeat = was_set_back(pl.col("ts"))
    return fix_repeated_hour(events, source.zone, pl.col("is_local"), is_repeat, [pl.col("device")])

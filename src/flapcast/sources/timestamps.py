"""Parse one timestamp, in the formats of exports, spreadsheets and file names."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from flapcast.sources.timezones import utc_offset

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
YEAR_LAST = re.compile(r"(\d\d?)[/-](\d\d?)[/-](?:\d{4}|\d\d)(?!\d)")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ -]?(\d\d)(\d\d)(\d\d)?)?(?!\d)")
_FILE_NAME_TIME = re.compile(
    r"^(\d{4}-\d\d-\d\d)[T_ -](\d\d)(?:[-_.h]?(\d\d)(?:[-_.]?(\d\d))?)?(?![\d:])"
)
_TIME_OF_DAY = re.compile(
    r"(?:T|\b)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([AP])\.?M\b\.?)? ?"
    r"(?:(?:UTC|GMT)?([+-]\d\d?:?(?:\d\d)?)(?: UTC)?|([A-Z]{1,4})\b)?",
    re.IGNORECASE,
)
_FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bat\b|(?<=\d)(?:st|nd|rd|th)\b")


def parse_timestamp(text: str, day_first: bool | None = None) -> datetime | None:
    """Naive unless the text has a zone; None if it is no timestamp, or needs day_first."""
    try:
        return _parse(" ".join(text.split()), day_first)
    except (ValueError, OverflowError):
        return None


def _parse(text: str, day_first: bool | None) -> datetime:
    if compact := _COMPACT.match(text):
        text = "{}-{}-{} {}:{}:{}".format(*compact.groups("00")) + text[compact.end() :]
    elif re.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d\d?)?", text):
        return _from_number(float(text.replace(",", ".")))
    elif in_file_name := _FILE_NAME_TIME.match(text):
        text = "{} {}:{}:{}".format(*in_file_name.groups("00")) + text[in_file_name.end() :]
    time_of_day = _TIME_OF_DAY.search(text)
    if time_of_day is None:
        return _parse_date(text, day_first)
    day = _parse_date(f"{text[: time_of_day.start()]} {text[time_of_day.end() :]}", day_first)
    return _with_time(day, time_of_day)


def _from_number(number: float) -> datetime:
    if 20_000 < number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(number)


def _parse_date(text: str, day_first: bool | None) -> datetime:
    first, second, third = re.findall(r"\d+|[^\W\d_]+", _FILLER.sub(" ", text.lower()))
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha():
        year, month, day = third, first, second
    elif second.isalpha() or "." in text or _is_day_first(int(first), int(second), day_first):
        year, month, day = third, second, first
    else:
        year, month, day = third, first, second
    number = int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1
    century = "20" if len(year) == 2 else ""
    return datetime.fromisoformat(f"{century}{year}-{number:02}-{int(day):02}")


def _is_day_first(first: int, second: int, day_first: bool | None) -> bool:
    if day_first is not None:
        return day_first
    if first != second and max(first, second) <= 12:
        raise ValueError("either order is a date")
    return first > second


def _with_time(day: datetime, time_of_day: re.Match[str]) -> datetime:
    hour, minute, second, fraction, am_pm, numeric_zone, named_zone = time_of_day.groups("")
    timestamp = day.replace(
        hour=int(hour) % 12 + 12 * (am_pm.upper() == "P") if am_pm else int(hour),
        minute=int(minute),
        second=int(second or 0),
        microsecond=int(fraction[:6].ljust(6, "0")),
    )
    if not (zone := numeric_zone or named_zone.upper()):
        return timestamp
    if (offset := utc_offset(zone)) is None:
        raise ValueError(zone)
    return timestamp.replace(tzinfo=timezone(offset))


def parse_epoch(value: Any) -> datetime | None:
    """Seconds, milli-, micro- or nanoseconds since 1970, distinguished by size.

    For "never", devices write 0, or a negative time that wraps to just below 2**64.
    """
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    if not 1e8 < seconds < 2**63:
        return None
    while seconds > 1e11:
        seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC)

"""The time that a command prints above its output."""

from datetime import UTC, datetime, timedelta

from flapcast.sources.reader import Source

_WIDEST_OFFSET = timedelta(hours=14)
_YEARS_TO_REPEAT_WEEKDAYS = 28


def printed_time(source: Source, stamp: str, zone: str = "", year: str = "") -> datetime | None:
    """From a stamp such as `Sat Mar  1 12:00:00`. None leaves the time to the path or --at."""
    is_utc = zone in ("UTC", "GMT")
    ts = _with_year(source, stamp, int(year) if year else source.options.year)
    if ts is None:
        return None
    ts = ts.replace(tzinfo=UTC if is_utc else source.zone)
    zone_is_known = is_utc or source.options.timezone or source.settings.timezone
    # A local time in an unknown zone says less than the same moment in UTC does.
    is_same_moment = source.at and abs(ts - source.at) <= _WIDEST_OFFSET
    return None if is_same_moment and not zone_is_known else ts


def _with_year(source: Source, stamp: str, given: int | None) -> datetime | None:
    """Without a year, the latest one whose weekday matches."""
    saved = source.at or datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
    years = range(saved.year + 1, saved.year - _YEARS_TO_REPEAT_WEEKDAYS, -1)
    for year in [given] if given else years:
        try:
            ts = datetime.strptime(f"{year} {stamp}", "%Y %a %b %d %X").replace(tzinfo=UTC)
        except ValueError:
            continue
        # A given time may be some months early, whereas a file is never saved before its stamp.
        if given or (f"{ts:%a}" == stamp[:3] and (ts - saved).days < (180 if source.at else 1)):
            return ts
    return None

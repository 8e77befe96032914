"""How recent each source's data is."""

from datetime import UTC, date, datetime, timedelta

import polars as pl

from flapcast.ingest.summaries import DAY_SUMMARIES
from flapcast.storage.lake import Lake, scan_files
from flapcast.tables.inputs import EVENTS

STALE = timedelta(days=2)


def newest_rows(lake: Lake, before: date | None = None) -> dict[str, datetime]:
    """The last stamp of each observed table that has any."""
    stamped = {name: (summary, "last_ts") for name, summary in DAY_SUMMARIES.items()}
    newest = {}
    for name, (table, stamp) in (stamped | {EVENTS.name: (EVENTS, "ts")}).items():
        if days := [day for day in lake.days(table) if before is None or day < before]:
            rows = scan_files(table, lake.files(table, days[-1]))
            if last := rows.select(pl.col(stamp).max()).collect().item():
                newest[name] = last.astimezone(UTC)
    return newest


def staleness(newest: dict[str, datetime], now: datetime) -> list[str]:
    """Complaints about old data. A log may be silent while samples still arrive."""
    if not newest:
        return ["There are no observations before this day, so every link is unknown."]
    latest = max(newest.values())
    if now - latest > STALE:
        return [f"STALE DATA: the newest observation is {_age(latest, now)}."]
    return [
        f"STALE DATA: the newest {name} row is {_age(newest[name], now)}."
        for name in DAY_SUMMARIES
        if name in newest and now - newest[name] > STALE
    ]


def _age(stamp: datetime, now: datetime) -> str:
    return f"{(now - stamp).days:,} days old, from {stamp:%Y-%m-%d %H:%M} UTC"

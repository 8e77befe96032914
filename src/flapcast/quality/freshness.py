"""How recent each source's data is, and when that counts as stale."""

import logging
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from flapcast.ingest.summaries import DAY_SUMMARIES
from flapcast.storage.lake import Lake, scan_files
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import EVENTS, INPUTS, OBSERVATIONS

STALE_AFTER = timedelta(days=2)

log = logging.getLogger(__name__)


class Freshness(NamedTuple):
    source: str
    newest_ts: datetime
    age: timedelta
    stale: bool


def newest_rows(lake: Lake, before: date | None = None) -> dict[str, datetime]:
    """The last timestamp of each observed table that has any."""
    columns = {name: (summary, "last_ts") for name, summary in DAY_SUMMARIES.items()}
    newest = {}
    for name in (table.name for table in OBSERVATIONS):
        table, column = columns.get(name, (EVENTS, "ts"))
        if days := [day for day in lake.days(table) if before is None or day < before]:
            stamps = [scan_files(table, lake.files(table, days[-1])).select(ts=column)]
            stamps.append(
                scan_files(INPUTS[name], lake.appended(INPUTS[name], days[-1])).select("ts")
            )
            if last := pl.concat(stamps).max().collect().item():
                newest[name] = last.astimezone(UTC)
    return newest


def freshness(workspace: Workspace, now: datetime, before: date | None = None) -> list[Freshness]:
    """Old samples are stale. An old log is not while samples still arrive, nor is the demo."""
    newest, is_real = newest_rows(workspace.lake, before), not workspace.simulated_mark.exists()
    old = {source for source, ts in newest.items() if is_real and now - ts > STALE_AFTER}
    stale = old if old == newest.keys() else old - {EVENTS.name}
    return [Freshness(source, ts, now - ts, source in stale) for source, ts in newest.items()]


def stale_warnings(workspace: Workspace, as_of: date) -> list[str]:
    """What a reader of that day's results must be told."""
    if not (sources := freshness(workspace, datetime.now(UTC), before=as_of)):
        return ["there is no observation before this day, so every link is unknown"]
    stale = [(f"{each.source} row", each) for each in sources if each.stale]
    if len(stale) == len(sources):
        stale = [("observation", min(sources, key=lambda each: each.age))]
    return [
        f"the newest {what} is {each.age.days:,} days old, from {each.newest_ts:%F %R} UTC"
        for what, each in stale
    ]


def warn_if_stale(workspace: Workspace, as_of: date) -> None:
    for warning in stale_warnings(workspace, as_of):
        log.warning("STALE DATA: %s.", warning)

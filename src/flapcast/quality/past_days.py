"""The gate's verdict on every past day, from what the lake holds now."""

import hashlib
import json
from collections.abc import Iterator
from datetime import date

import polars as pl

from flapcast.ingest.summaries import DAY_SUMMARIES
from flapcast.quality.checkpoint import TABLES, Check, Checkpoint
from flapcast.quality.gate import unaccepted
from flapcast.quality.measures import measure
from flapcast.storage.atomic import replacing
from flapcast.storage.lake import size_and_mtime
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import OPTICS
from flapcast.tables.schema import Table

_UNITS = {f"{name}_unit": f"{name}_positive_share" for name in ("rx_power_dbm", "tx_power_dbm")}
_NEARLY_ALL = 0.95  # A dark lane reads 0 mW.


def failed_days(workspace: Workspace, as_of: date) -> dict[date, str]:
    """The days before `as_of` with a failure that nobody has accepted, and its expectation."""
    checkpoint = Checkpoint(workspace)
    with workspace.state() as db:
        checkpoint.judge_measures(measure(workspace.lake, db, as_of, every_day=True))
    checks = checkpoint.checks
    for table in TABLES:
        for day in _days_to_read(workspace, table, as_of):
            checks += _judged_once(workspace, table, day)
    return {
        day: failure.expectation
        for failure in unaccepted(workspace, checks)
        for day in _days_of(workspace, failure, as_of)
    }


def _days_to_read(workspace: Workspace, table: Table, as_of: date) -> list[date]:
    """Row rules hold a table to its declaration, so only a day that broke it is checked again."""
    days = [day for day in workspace.lake.days(table) if day < as_of]
    if any(own.table == table.name for own in workspace.settings.quality.expectations.values()):
        return days
    with workspace.state() as db:
        query = "SELECT day FROM quality_checks WHERE NOT passed AND table_name = ?"
        failed = {day for (day,) in db.execute(query, [table.name])}
    return [day for day in days if str(day) in failed]


def _judged_once(workspace: Workspace, table: Table, day: date) -> list[Check]:
    """A day's failures are cached until its files or the expectations change."""
    files = list(map(size_and_mtime, workspace.lake.files(table, day)))
    digest = hashlib.sha256(repr((files, workspace.settings.quality.expectations)).encode())
    entry = workspace.cache / "quality" / table.name / f"{day}-{digest.hexdigest()[:16]}.json"
    if not entry.exists():
        checkpoint = Checkpoint(workspace)
        checkpoint.judge_day(table, day)
        for outdated in entry.parent.glob(f"{day}-*.json"):
            outdated.unlink(missing_ok=True)
        with replacing(entry) as draft:
            draft.write_text(json.dumps([each for each in checkpoint.checks if not each.passed]))
    return [Check(*row) for row in json.loads(entry.read_text())]


def _days_of(workspace: Workspace, failure: Check, as_of: date) -> Iterator[date]:
    """The gate names only the day on which power turned to mW. It lasts until some is negative."""
    yield (first := date.fromisoformat(str(failure.day)))
    if positive := _UNITS.get(failure.expectation):
        days = workspace.lake.scan(DAY_SUMMARIES[OPTICS.name], first, as_of).sort("day")
        in_dbm = (pl.col(positive) < _NEARLY_ALL).fill_null(False)
        yield from days.filter(in_dbm.cum_sum() == 0).collect()["day"]

"""The record of each run."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from flapcast.errors import QualityError
from flapcast.storage.state import insert, storable
from flapcast.storage.workspace import Workspace
from flapcast.text import without_passwords


@dataclass
class Run:
    workspace: Workspace
    run_id: int
    published: bool = False

    def update(self, **columns: object) -> None:
        assignments = ", ".join(f"{name} = :{name}" for name in columns)
        with self.workspace.state() as db, db:
            values = storable({**columns, "run_id": self.run_id})
            db.execute(f"UPDATE runs SET {assignments} WHERE run_id = :run_id", values)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, Exception):
            status = "gate_failed" if isinstance(error, QualityError) else "failed"
            message = without_passwords(str(error))
            self.update(status=status, message=message, finished_ts=datetime.now(UTC))
        else:
            self.update(status="interrupted")


@contextmanager
def recorded_run(workspace: Workspace, kind: str) -> Iterator[Run]:
    """The caller holds the workspace's lock, so a run that still seems to be running is dead."""
    with workspace.state() as db, db:
        db.execute("UPDATE runs SET status = 'interrupted' WHERE status = 'running'")
        run = Run(workspace, _begin(db, workspace, kind, datetime.now(UTC)))
    try:
        yield run
    except BaseException as error:
        run.fail(error)
        raise
    run.update(status="published" if run.published else "done", finished_ts=datetime.now(UTC))


def record_failed_night(workspace: Workspace, began: datetime, error: BaseException) -> None:
    """For a night that failed before `recorded_run`; one that it has recorded is left alone."""
    with workspace.state() as db, db:
        failed = "status IN ('failed', 'gate_failed', 'interrupted') AND started_ts >= ?"
        if db.execute(f"SELECT 1 FROM runs WHERE {failed}", [began.isoformat()]).fetchone():
            return
        run = Run(workspace, _begin(db, workspace, "nightly", began))
    run.fail(error)


def _begin(db: sqlite3.Connection, workspace: Workspace, kind: str, began: datetime) -> int:
    simulated = workspace.simulated_mark.exists()
    return insert(db, "runs", kind=kind, status="running", started_ts=began, simulated=simulated)

"""The record of each run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from flapcast.errors import QualityError
from flapcast.storage.state import insert, storable
from flapcast.storage.workspace import Workspace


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


@contextmanager
def recorded_run(workspace: Workspace, kind: str) -> Iterator[Run]:
    """The caller holds the workspace's lock, so a run that still seems to be running is dead."""
    with workspace.state() as db, db:
        db.execute("UPDATE runs SET status = 'interrupted' WHERE status = 'running'")
        details = {"started_ts": datetime.now(UTC), "simulated": workspace.simulated_mark.exists()}
        run_id = insert(db, "runs", kind=kind, status="running", **details)
    run = Run(workspace, run_id)
    try:
        yield run
    except Exception as error:
        status = "gate_failed" if isinstance(error, QualityError) else "failed"
        run.update(status=status, message=str(error), finished_ts=datetime.now(UTC))
        raise
    run.update(status="published" if run.published else "done", finished_ts=datetime.now(UTC))

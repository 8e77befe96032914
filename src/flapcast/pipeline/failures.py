"""Making sure that a failed night shows in `status` and in the metrics, whatever stopped it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from flapcast.errors import FlapcastError
from flapcast.publish.metrics import set_last_run_failed
from flapcast.storage.run_log import record_failed_night
from flapcast.storage.workspace import Workspace


@contextmanager
def reporting_failure(workspace: Workspace) -> Iterator[None]:
    """It needs no settings, lock or database, as any of them may be what failed. It may nest."""
    began = datetime.now(UTC)
    try:
        yield
    except BaseException as error:
        if workspace.data.is_dir():
            with suppress(OSError):
                set_last_run_failed(workspace)
            with suppress(FlapcastError, OSError, sqlite3.Error):
                record_failed_night(workspace, began, error)
        raise

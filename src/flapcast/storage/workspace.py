"""The folder that holds one fleet's settings, data, models and results."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from flapcast.errors import RECOVERY, DamageError, UsageError
from flapcast.settings import Settings
from flapcast.settings.file import FILE_NAME, load_settings
from flapcast.storage.lake import Lake
from flapcast.storage.state import open_state

_LOCK_WAIT_S = 600

log = logging.getLogger(__name__)


class Workspace:
    """Naming a workspace reads and creates nothing."""

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        if self.root.is_file():
            raise UsageError(f"The workspace {root} is a file. Give a folder with -w.")
        self.data = self.root / "data"
        self.inbox = self.data / "inbox"
        self.processed = self.data / "processed"
        self.pulled = self.data / "pulled"
        self.scratch = self.data / "scratch"
        self.damaged = self.data / "damaged"
        self.cache = self.data / "cache"
        self.data_docs = self.data / "data_docs"
        self.database = self.data / "flapcast.duckdb"
        self.metrics = self.data / "flapcast.prom"
        self.state_file = self.data / "state.sqlite"
        self.simulated_mark = self.data / "simulated"
        self._lock_file = self.data / ".lock"
        self.models = self.root / "models"
        self.lake = Lake(self.data / "lake")

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.root / FILE_NAME)

    def reports(self, of: date | str) -> Path:
        """The folder of a night's files, or of a command's."""
        return self.data / "reports" / str(of)

    @contextmanager
    def state(self) -> Iterator[sqlite3.Connection]:
        """A lost state is never replaced by an empty one, which would disown the lake's files."""
        self.lake.check_format()
        is_new = not (self.state_file.exists() and self.state_file.stat().st_size)
        if is_new and (self.database.exists() or self.lake.all_files()):
            raise DamageError(f"{self.state_file} is missing or empty. {RECOVERY}")
        self.create()
        try:
            with closing(open_state(self.state_file)) as db:
                yield db
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", None) not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise
            raise DamageError(f"{self.state_file} is damaged. {RECOVERY}") from None

    def create(self) -> None:
        self.inbox.mkdir(parents=True, exist_ok=True)
        self.lake.create()

    def is_busy(self) -> bool:
        try:
            with FileLock(self._lock_file, blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The lock is re-entrant, and dies with its process."""
        self.data.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock_file, is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            self._wait_for(lock)
        try:
            self.create()
            yield
        finally:
            lock.release()

    def _wait_for(self, lock: FileLock) -> None:
        log.warning("Another run is using %s. Waiting for it to finish.", self.root)
        try:
            lock.acquire(timeout=_LOCK_WAIT_S)
        except Timeout:
            raise UsageError(
                f"Another run has held {self.root} for {_LOCK_WAIT_S // 60} minutes. "
                "Nothing was changed; try again when it has finished."
            ) from None

"""Finding lake files that cannot be read, and recovering what they held."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import duckdb
import polars as pl

from flapcast.errors import DamageError
from flapcast.ingest.merge import STORED
from flapcast.ingest.partitions import Rewriter
from flapcast.ingest.rollups import ROLLUPS
from flapcast.ingest.summaries import DAY_SUMMARIES
from flapcast.storage import ledger
from flapcast.storage.ledger import Partition
from flapcast.storage.shards import Shard
from flapcast.storage.versions import Versions
from flapcast.storage.workspace import Workspace
from flapcast.tables.records import REJECTS

_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, duckdb.Error, OSError)
_RECOVERY = "Restore it from a backup, or run `flapcast repair`."
_SOURCE_OF_ROLLUP = {
    table.name: rollup.source
    for name, rollup in ROLLUPS.items()
    for table in (*rollup.outputs, rollup.carry, DAY_SUMMARIES[name])
}

log = logging.getLogger(__name__)


def warn_of_damage(workspace: Workspace) -> None:
    """A quick look at every file's footer, including those that tonight will not read."""
    for file in filter(_is_truncated, _files(workspace)):
        log.warning("The lake file %s is damaged. %s", file, _RECOVERY)


@contextmanager
def explaining_damage(workspace: Workspace) -> Iterator[None]:
    """Readers seldom say which of many files they failed on."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", None) not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise
        raise DamageError(f"{workspace.state_file} is damaged. Restore it from a backup.") from None
    except _UNREADABLE as error:
        if "parquet" not in str(error).lower():
            raise
        files = _files(workspace)
        for file in (*filter(_is_truncated, files), *files):
            if _is_unreadable(file):
                raise DamageError(f"The lake file {file} is damaged. {_RECOVERY}") from error
        raise


def repair(workspace: Workspace) -> list[str]:
    """Set damaged files aside, rebuild what can be, and say what became of each."""
    messages, outdated = [], set()
    with workspace.state() as db, db:
        for file in filter(_is_unreadable, _files(workspace)):
            place = file.relative_to(workspace.lake.root)
            moved = workspace.damaged / place
            moved.parent.mkdir(parents=True, exist_ok=True)
            file.replace(moved)
            partition = Partition(*place.parts[:2])
            source = _SOURCE_OF_ROLLUP.get(partition.table_name)
            if source and not workspace.lake.is_expired(source, partition.name):
                outdated.add(Partition(source.name, partition.name))
                messages.append(f"{place} was rebuilt from the raw samples.")
            else:
                advice = _recovery_advice(workspace, db, partition, file)
                messages.append(f"{place} is lost. {advice}")
        versions = Versions(db).ranks()
    rewriter = Rewriter(workspace.lake, workspace.settings.lake.shard_rows, versions)
    rewriter.rewrite(dict.fromkeys(outdated, ()))
    return messages


def _recovery_advice(
    workspace: Workspace, db: sqlite3.Connection, partition: Partition, file: Path
) -> str:
    if table := STORED.get(partition.table_name):
        # An empty file keeps the day's shards as they were, and its rollups stand.
        workspace.lake.write(table, partition.name, table.frame(), Shard.of_file(file))
        paths = ledger.reopen(db, partition)
        return "Ingest these files again, with the same flags:\n  " + "\n  ".join(paths)
    if partition.table_name in _SOURCE_OF_ROLLUP:
        return "Its raw samples have expired, so only a backup can restore it."
    if partition.table_name == REJECTS.name:
        return "`flapcast inspect FILE --table rejects` lists a file's rejects."
    return f"`flapcast backfill --from {partition.name} --to {partition.name}` scores it again."


def _files(workspace: Workspace) -> list[Path]:
    return sorted(workspace.lake.root.glob("*/*/*.parquet"))


def _is_truncated(file: Path) -> bool:
    return _is_unreadable(file, pl.read_parquet_metadata)


def _is_unreadable(file: Path, read: Callable[[IO[bytes]], object] = pl.read_parquet) -> bool:
    try:
        with file.open("rb") as content:
            read(content)
    except _UNREADABLE:
        return True
    return False

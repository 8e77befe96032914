"""What is done about a lake or a state that is damaged, or has lost something."""

import logging
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from flapcast.errors import RECOVERY, DamageError
from flapcast.ingest.damage import drop_damaged_cache, is_unreadable
from flapcast.ingest.losses import Losses, find_losses, missing_records, missing_shards
from flapcast.ingest.merge import STORED
from flapcast.ingest.partitions import Rewriter, interrupted_merges, merge_of
from flapcast.storage import ledger
from flapcast.storage.atomic import empty_folder
from flapcast.storage.lake import Lake
from flapcast.storage.ledger import FileOutcome, Partition
from flapcast.storage.shards import WHOLE
from flapcast.storage.state import open_state
from flapcast.storage.versions import Versions
from flapcast.storage.workspace import Workspace
from flapcast.tables.records import REJECTS
from flapcast.text import counted, first_few

_NEW_TICKETS = (
    "Runs and tickets that it lacked cannot be rebuilt. The next night opens such tickets anew, "
    "so close the old ones in your tracker."
)

log = logging.getLogger(__name__)


def check_workspace(workspace: Workspace) -> None:
    """Refuse to go on with inputs that are lost, and rebuild the rollups that are."""
    lake = workspace.lake
    with workspace.state() as db:
        losses = find_losses(workspace, db)
        lost = [_lost_place(lake, partition) for partition in losses.rows]
        lost += [files[0] for day, files in losses.rollups.items() if _is_expired(lake, day)]
        if lost:
            raise DamageError(
                f"The lake has lost rows that {workspace.state_file.name} lists, so nothing was "
                f"changed. Missing or out of date: {first_few(lost)}. {RECOVERY}"
            )
        if losses.unlisted:
            raise DamageError(
                f"{workspace.state_file} does not list {counted(len(losses.unlisted), 'file')} "
                f"whose rows the lake holds, so nothing was changed. {RECOVERY}"
            )
        for message in _rebuild_rollups(workspace, db, losses):
            log.warning("%s", message)


def warn_of_gaps(workspace: Workspace) -> None:
    """What is still missing after a repair, or is not worth stopping a night for."""
    with workspace.state() as db:
        if paths := ledger.incomplete_paths(db):
            log.warning("Rows of %s were lost. Ingest each again, or forget it.", first_few(paths))
        if files := missing_records(workspace.lake, db):
            log.warning("The lake has lost %s. %s", first_few(files), RECOVERY)


def repair(workspace: Workspace) -> Iterator[str]:
    """Set damaged files aside, rebuild what can be, and say what became of each."""
    lake = workspace.lake
    try:
        lake.check_format()
    except DamageError:
        yield _set_aside(workspace, lake.format_file)
        lake.create()
    if state_was_lost := _state_is_lost(workspace):
        if workspace.state_file.exists():
            yield _set_aside(workspace, workspace.state_file)
        open_state(workspace.state_file).close()
    yield from drop_damaged_cache(workspace)
    yield from (_set_aside(workspace, file) for file in lake.all_files() if is_unreadable(file))
    with workspace.state() as db:
        losses = find_losses(workspace, db)
        if state_was_lost or losses.unlisted:
            yield _relist(workspace, db, losses.unlisted)
        yield from _accept_lost_rows(lake, db, losses)
        yield from _rebuild_rollups(workspace, db, losses)
        yield from (_accept_lost_record(lake, file) for file in missing_records(lake, db))


def _set_aside(workspace: Workspace, file: Path) -> str:
    in_lake = file.is_relative_to(workspace.lake.root)
    moved = workspace.damaged / file.relative_to(workspace.lake.root if in_lake else workspace.data)
    moved.parent.mkdir(parents=True, exist_ok=True)
    file.replace(moved)
    return f"{file} was damaged, and was moved to {moved}."


def _state_is_lost(workspace: Workspace) -> bool:
    try:
        with workspace.state() as db:
            return db.execute("PRAGMA quick_check").fetchall() != [("ok",)]
    except DamageError:
        return True


def _relist(
    workspace: Workspace, db: sqlite3.Connection, unlisted: dict[int, dict[Partition, int]]
) -> str:
    """Names and the order of reading come from the published copy of the ledger, if it has them."""
    published, now = _published_files(workspace), datetime.now(UTC)
    with db:
        for file_id, rows in unlisted.items():
            path, format_, read_ts = published.get(file_id, (f"unknown-{file_id}", None, now))
            outcome = FileOutcome(Path(path), file_id, f"unknown-{file_id}", format_, rows=rows)
            ledger.begin(db, outcome, read_ts.astimezone(UTC))
            ledger.finish(db, outcome)
    lines = [f"{workspace.state_file} now lists {counted(len(unlisted), 'more file')} of the lake."]
    if unnamed := [f"unknown-{file_id}" for file_id in unlisted if file_id not in published]:
        lines.append(
            f"The names and the order of {first_few(unnamed)} are lost, so where inventories "
            "disagree, the wrong one may apply. `flapcast forget` takes such a name."
        )
    return "\n".join([*lines, _NEW_TICKETS])


def _published_files(workspace: Workspace) -> dict[int, tuple[Any, ...]]:
    try:
        with duckdb.connect(workspace.database, read_only=True) as db:
            rows = db.execute("SELECT file_id, path, format, read_ts FROM files").fetchall()
    except duckdb.Error:
        return {}
    return {row[0]: row[1:] for row in rows}


def _accept_lost_rows(lake: Lake, db: sqlite3.Connection, losses: Losses) -> Iterator[str]:
    paths = set()
    for partition, file_ids in losses.rows.items():
        yield f"{_lost_place(lake, partition)} has lost rows of {counted(len(file_ids), 'file')}."
        with db:
            ledger.expect_no_rows(db, partition, file_ids)
            paths |= ledger.reopen(db, file_ids)
        table = STORED[partition.table_name]
        if partition in interrupted_merges(lake):  # The next writer merges what is left.
            merge_of(lake, partition).forget_list()
            continue
        # An empty file keeps the day's shards as they were, and its rollups stand.
        for shard in missing_shards(lake, partition):
            lake.write(table, partition.name, table.frame(), shard)
    for day in (day for day in losses.rollups if _is_expired(lake, day)):
        with db:
            ledger.expect_no_rows(db, day, ledger.all_ids(db))
        files = first_few(losses.rollups[day])
        yield f"{files}: the raw samples have expired, so only a backup helps."
    if paths:
        advice = "Ingest these files again with the same flags, and make any marks again:"
        yield "\n  ".join([advice, *sorted(paths)])


def _rebuild_rollups(workspace: Workspace, db: sqlite3.Connection, losses: Losses) -> list[str]:
    lake = workspace.lake
    if not (days := [day for day in losses.rollups if not _is_expired(lake, day)]):
        return []
    shard_rows, versions = workspace.settings.lake.shard_rows, Versions(db).ranks()
    with empty_folder(workspace.scratch) as scratch:
        lake.migrate()
        Rewriter(lake, scratch, shard_rows, versions).rewrite(dict.fromkeys(days))
    rebuilt = [file for day in days for file in losses.rollups[day] if file.exists()]
    return (
        [f"Rebuilt what was missing from the raw samples: {first_few(rebuilt)}."] if rebuilt else []
    )


def _accept_lost_record(lake: Lake, file: Path) -> str:
    table_name, name = file.parts[-3:-1]
    if table_name != REJECTS.name:
        return f"{file} is lost. `flapcast backfill --from {name} --to {name}` scores it again."
    lake.write(REJECTS, name, REJECTS.frame())
    return f"{file} is lost. `flapcast inspect FILE --table rejects` lists a file's rejects."


def _is_expired(lake: Lake, partition: Partition) -> bool:
    return lake.is_expired(STORED[partition.table_name], partition.name)


def _lost_place(lake: Lake, partition: Partition) -> Path:
    """The first file that is missing, or else the partition's folder."""
    table, shards = STORED[partition.table_name], missing_shards(lake, partition)
    if lost := merge_of(lake, partition).lost:
        return lost[0]
    if not shards and lake.files(table, partition.name):
        return lake.path(table, partition.name).parent
    return lake.path(table, partition.name, shards[0] if shards else WHOLE)

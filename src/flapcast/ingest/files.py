"""Putting files into the lake, and taking them back out."""

import logging
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from flapcast.errors import RefusedError, UsageError
from flapcast.executor import Executor
from flapcast.ingest import intake
from flapcast.ingest.partitions import Rewriter
from flapcast.ingest.staged_files import StagedFile
from flapcast.ingest.staging import StagingArea
from flapcast.sources.files import open_source, read_source
from flapcast.sources.reader import ReadOptions, Record
from flapcast.storage import ledger
from flapcast.storage.atomic import empty_folder
from flapcast.storage.ledger import FileOutcome, Partition
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import ACTIONS, INPUTS
from flapcast.tables.records import REJECTS
from flapcast.text import counted

log = logging.getLogger(__name__)


def ingest(
    workspace: Workspace,
    paths: Iterable[Path] = (),
    options: ReadOptions | None = None,
    executor: Executor = map,
) -> list[FileOutcome]:
    """Store files and folders, by default the inbox. A refused file does not stop the others."""
    with _writing(workspace) as (db, staging, now):
        files = intake.find_files(workspace, list(paths) or [workspace.inbox])
        stored = ledger.stored_ids(db)
        as_found = {found.path: _size_and_mtime(found.path) for found in files}
        outcomes = [
            _stage_file(workspace, staging, f, options or ReadOptions(), stored) for f in files
        ]
        _commit(workspace, db, staging, outcomes, now, executor)
        for outcome in outcomes:
            taken = outcome.refusal is None and outcome.path.is_relative_to(workspace.inbox)
            if taken and _size_and_mtime(outcome.path) == as_found[outcome.path]:
                moved = intake.move_out_of_inbox(workspace, outcome.path, now)
                ledger.relocate(db, outcome.file_id, moved)
        db.commit()
    return outcomes


def add_action(workspace: Workspace, action: dict[str, Any]) -> None:
    """Append one row to `actions`, as a file of its own named mark-<id>."""
    file_id = intake.file_id_of(action)
    outcome = FileOutcome(Path(f"mark-{file_id}"), file_id, sha256="", format="mark")
    with _writing(workspace) as (db, staging, now):
        staging.add(outcome, [Record(ACTIONS, None, action)])
        _commit(workspace, db, staging, [outcome], now)
    if outcome.refusal:
        raise UsageError(f"Nothing was marked: {outcome.first_reject}.")


def forget(workspace: Workspace, file: Path) -> list[str]:
    """Take a file's rows back out, and give the paths of the readings removed."""
    with _writing(workspace) as (db, _, _):
        matches = ledger.find(db, file, intake.sha256_of(file) if file.is_file() else None)
        with db:
            ledger.mark_leaving(db, matches)
        _remove_unfinished(workspace, db)
    return sorted(matches.values())


@contextmanager
def _writing(workspace: Workspace) -> Iterator[tuple[sqlite3.Connection, StagingArea, datetime]]:
    with workspace.locked(), workspace.state() as db, empty_folder(workspace.scratch) as scratch:
        _remove_unfinished(workspace, db)
        now = datetime.now(UTC)
        yield db, StagingArea(scratch, now), now


def _stage_file(
    workspace: Workspace,
    staging: StagingArea,
    found: intake.InputFile,
    options: ReadOptions,
    stored: set[int],
) -> FileOutcome:
    outcome = FileOutcome(found.path, intake.file_id_of(str(found.path)), sha256="")
    try:
        if (shown := Path(os.fsencode(found.path).decode(errors="replace"))) != found.path:
            outcome.path = shown
            raise RefusedError("its name is not UTF-8. Rename it.")
        if found.path.is_relative_to(workspace.inbox) and intake.being_written(found.path):
            raise RefusedError("it is still being written. The next run will take it.")
        outcome.sha256 = intake.sha256_of(found.path)
        source = open_source(found.path, options, found.settings, workspace.scratch)
        outcome.file_id = intake.file_id_of(
            outcome.sha256,
            found.path.name,
            *map(str, (source.device, source.port, source.at, *astuple(options))),
            found.settings.model_dump_json(exclude_defaults=True),
        )
        outcome.known = outcome.file_id in stored or outcome.file_id in staging.outcomes
        if not outcome.known:
            outcome.format, items = read_source(source)
            staging.add(outcome, items, source.plain.stat().st_size)
    except RefusedError as error:
        outcome.refusal = str(error)
    except (PermissionError, FileNotFoundError) as error:
        outcome.refusal = f"it cannot be opened ({error.strerror})."
    return outcome


def _commit(
    workspace: Workspace,
    db: sqlite3.Connection,
    staging: StagingArea,
    outcomes: list[FileOutcome],
    now: datetime,
    executor: Executor = map,
) -> None:
    rejects = staging.close()
    fresh = [outcome for outcome in outcomes if not outcome.known]
    with db:
        for outcome in fresh:
            ledger.begin(db, outcome, now)
    _rewrite(workspace, staging.partitions, executor, leaving=())
    for (file_id,), rows in rejects.partition_by("file_id", as_dict=True).items():
        workspace.lake.write(REJECTS, str(file_id), rows)
    with db:
        for outcome in fresh:
            ledger.finish(db, outcome)
    _remove_unfinished(workspace, db)


def _remove_unfinished(workspace: Workspace, db: sqlite3.Connection) -> None:
    """Take out the files that are leaving, and those that a crash left half in."""
    file_ids, partitions = ledger.unfinished(db)
    _rewrite(workspace, dict.fromkeys(partitions, ()), map, file_ids)
    for file_id in file_ids:
        workspace.lake.drop(REJECTS, str(file_id))
    with db:
        ledger.erase(db, file_ids)


def _rewrite(
    workspace: Workspace,
    staged: Mapping[Partition, Sequence[StagedFile]],
    executor: Executor,
    leaving: Collection[int],
) -> None:
    lake = workspace.lake
    if expired := sorted(p for p in staged if lake.is_expired(INPUTS[p.table_name], p.name)):
        log.warning(
            "Rows of %s were passed over, starting with %s of %s: the raw samples of those days "
            "have expired, so their rollups are final.",
            counted(len({partition.name for partition in expired}), "day"),
            *expired[0],
        )
    Rewriter(lake, workspace.settings.lake.shard_rows, executor, leaving).rewrite(staged)


def _size_and_mtime(path: Path) -> tuple[int, int] | None:
    """Changes when a file does."""
    return (stat.st_size, stat.st_mtime_ns) if path.exists() and (stat := path.stat()) else None

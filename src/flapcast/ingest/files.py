"""Putting files into the lake, and taking them back out."""

import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from datetime import UTC, date, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from flapcast.errors import NoRowsError, RefusedError, UsageError
from flapcast.executor import Executor, thread_map
from flapcast.ingest import intake
from flapcast.ingest.known_inventory import KnownInventory
from flapcast.ingest.known_runs import KnownRuns
from flapcast.ingest.merge import STORED, unmerged
from flapcast.ingest.partitions import Rewriter, appended_days, interrupted_merges
from flapcast.ingest.staged_files import StagedFile
from flapcast.ingest.staging import StagingArea
from flapcast.sources.files import open_source, read_source
from flapcast.sources.jobs.kubernetes import KUBERNETES
from flapcast.sources.reader import Item, ReadOptions, Record, Source, Unused
from flapcast.storage import ledger
from flapcast.storage.atomic import empty_folder
from flapcast.storage.lake import UNDATED, Lake, scan_files, size_and_mtime
from flapcast.storage.ledger import FileOutcome, Partition
from flapcast.storage.versions import Versions
from flapcast.storage.workspace import Workspace
from flapcast.tables.data_warnings import FILE_WARNINGS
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
    options = options or ReadOptions()
    with _writing(workspace, executor) as writer:
        files = intake.find_files(workspace, list(paths) or [workspace.inbox], options)
        as_found = {found.path: _size_and_mtime_if_any(found.path) for found in files}
        outcomes = [writer.stage(found) for found in files]
        writer.commit(outcomes)
        for outcome in outcomes:
            taken = outcome.refusal is None and outcome.path.is_relative_to(workspace.inbox)
            if taken and _size_and_mtime_if_any(outcome.path) == as_found[outcome.path]:
                moved = intake.move_out_of_inbox(workspace, outcome.path, writer.now)
                ledger.relocate(writer.db, outcome.file_id, moved)
        writer.db.commit()
    return outcomes


def store(
    workspace: Workspace, files: Iterable[intake.InputFile], executor: Executor = map
) -> list[FileOutcome]:
    """Store files and leave them where they are. Each is read before the next is asked for."""
    with _writing(workspace, executor) as writer:
        outcomes = [writer.stage(found) for found in files]
        writer.commit(outcomes)
    return outcomes


def days_to_merge(lake: Lake, before: date | None = None) -> set[Partition]:
    """Those whose rollups lack some of their samples."""
    days = appended_days(lake) | interrupted_merges(lake)
    return {day for day in days if day.name < str(before or date.max)}


def merge_days(workspace: Workspace, before: date | None = None, executor: Executor = map) -> None:
    """Bring the rollups up to date with all that was appended."""
    if days_to_merge(workspace.lake, before):
        with _writing(workspace, executor) as writer:
            writer.rewrite(dict.fromkeys(days_to_merge(workspace.lake, before), ()), leaving=set())


def add_action(workspace: Workspace, action: dict[str, Any]) -> int:
    """Append one row to `actions`, as a file of its own named mark-<id>, and give that id."""
    file_id = intake.file_id_of(action)
    outcome = FileOutcome(Path(f"mark-{file_id}"), file_id, sha256="", format="mark")
    with _writing(workspace) as writer:
        writer.staging.add(outcome, [Record(ACTIONS, None, action)])
        writer.commit([outcome])
        if outcome.refusal or outcome.rejects:
            writer.remove([file_id])
            raise UsageError(f"Nothing was marked: {outcome.first_reject}.")
    return file_id


def remove_action(workspace: Workspace, mark_id: int) -> dict[str, Any] | None:
    """Take a mark back, and give its row unless damage had lost that."""
    with _writing(workspace) as writer:
        if not ledger.is_mark(writer.db, mark_id):
            raise UsageError(
                f'No mark has the id {mark_id}. `flapcast sql "FROM actions"` lists their ids as '
                "file_id; `flapcast forget` takes out actions that came in a file."
            )
        rows = stored_actions(workspace)
        writer.remove([mark_id])
    return next(rows.filter(file_id=mark_id).iter_rows(named=True), None)


def stored_actions(workspace: Workspace) -> pl.DataFrame:
    """Each mark's or file's own rows, with its `file_id`."""
    stored = STORED[ACTIONS.name]
    return unmerged(workspace.lake.read(stored, UNDATED), list(stored.key))


class Forgotten(NamedTuple):
    paths: list[str]
    earlier_versions: int
    """Those that went with it."""
    remaining_versions: int


def forget(workspace: Workspace, file: Path) -> Forgotten:
    """Take a file's rows back out.

    An earlier version goes too if the file had replaced all of its rows, or else forgetting a
    corrected export would bring the wrong one back.
    """
    with _writing(workspace) as writer:
        matches = ledger.find(writer.db, file, intake.sha256_of(file) if file.is_file() else None)
        paths, replaced = sorted(set(matches.values())), set()
        for ids in {tuple(writer.versions.of(path)) for path in paths}:
            newest = max((at for at, id_ in enumerate(ids) if id_ in matches), default=0)
            earlier = set(ids[:newest]) - matches.keys()
            replaced |= _wholly_replaced(workspace.lake, writer.db, earlier, set(matches))
        versions = {id_ for path in paths for id_ in writer.versions.of(path)}
        writer.remove(leaving := {*matches, *replaced})
    return Forgotten(paths, len(replaced), len(versions - leaving))


def _wholly_replaced(
    lake: Lake, db: sqlite3.Connection, earlier: set[int], later: set[int]
) -> set[int]:
    """Those of the earlier files that have no key which the later ones lack."""
    reach = ledger.partitions_of(db, later)
    found = {id_ for id_ in earlier if ledger.partitions_of(db, [id_]) <= reach}
    for table_name, name in ledger.partitions_of(db, found):
        table, file_id = STORED[table_name], pl.col("file_id")
        for file in lake.files(table, name):
            rows = unmerged(scan_files(table, [file]).collect(), list(table.key))
            theirs, ours = (rows.filter(file_id.is_in(list(ids))) for ids in (found, later))
            found -= set(theirs.join(ours, on=table.key, how="anti", nulls_equal=True)["file_id"])
    return found


class _Writer:
    def __init__(self, workspace: Workspace, db: sqlite3.Connection, executor: Executor) -> None:
        self.workspace, self.db, self._executor = workspace, db, executor
        self.remove_unfinished()
        self.now, self._stored = datetime.now(UTC), ledger.stored_ids(db)
        self.versions = Versions(db)
        self._inventory_of = cache(partial(KnownInventory, workspace.lake, db))
        self._known_runs = KnownRuns(workspace.lake)
        self.staging = StagingArea(workspace.scratch, self.now, workspace.settings.lake.shard_rows)

    def stage(self, found: intake.InputFile) -> FileOutcome:
        path, options, workspace = found.path, found.options, self.workspace
        outcome = FileOutcome(path, intake.file_id_of(str(path)), sha256="")
        try:
            if (shown := Path(os.fsencode(path).decode(errors="replace"))) != path:
                outcome.path = shown
                raise RefusedError("its name is not UTF-8. Rename it.")
            if path.is_relative_to(workspace.inbox) and intake.being_written(path):
                raise RefusedError("it is still being written. The next run will take it.")
            outcome.sha256 = intake.sha256_of(path)
            source = open_source(path, options, found.settings, workspace.scratch)
            flags = map(str, (source.device, source.port, source.at, *astuple(options)))
            settings = found.settings.model_dump_json(exclude_defaults=True)
            outcome.file_id = intake.file_id_of(outcome.sha256, path.name, *flags, settings)
            self._renew_if_reverted(outcome)
            staged = outcome.file_id in self.staging.outcomes
            outcome.known = staged or outcome.file_id in self._stored
            if not outcome.known:
                outcome.format, items = self._read(source, found.pulled_from)
                if outcome.format == KUBERNETES.name:
                    items = list(self._known_runs.aligned(items))
                outcome.known = not items
                # A cluster's workers are only known to see the workspace.
                is_shared = source.plain.resolve().is_relative_to(workspace.root)
                executor = self._executor if is_shared else thread_map
                self.staging.add(outcome, items, source.plain.stat().st_size, executor)
        except RefusedError as error:
            outcome.refusal = str(error)
        except (PermissionError, FileNotFoundError) as error:
            outcome.refusal = f"it cannot be opened ({error.strerror})."
        return outcome

    def _read(self, source: Source, pulled_from: str | None) -> tuple[str | None, list[Item]]:
        if pulled_from is None:
            return read_source(source)
        try:
            format, items = read_source(source)
        except NoRowsError:
            return None, []
        news = self._inventory_of(pulled_from).without_known(items)
        return format, [item for item in news if not isinstance(item, Unused)]

    def _renew_if_reverted(self, outcome: FileOutcome) -> None:
        """Content that returns to a path gets a new id, so that it overrides what came between."""
        if outcome.path.is_relative_to(self.workspace.processed):
            return
        for newest in self.versions.of(outcome.path)[-1:]:
            while outcome.file_id in self._stored and outcome.file_id != newest:
                outcome.file_id, outcome.reverted = intake.file_id_of(outcome.file_id), True

    def commit(self, outcomes: list[FileOutcome]) -> None:
        rejects, warnings = self.staging.close()
        fresh = [outcome for outcome in outcomes if not outcome.known]
        with self.db:
            for outcome in fresh:
                ledger.begin(self.db, outcome, self.now)
        self.rewrite(self.staging.partitions, leaving=set())
        for table, found in ((REJECTS, rejects), (FILE_WARNINGS, warnings)):
            for (file_id,), rows in found.partition_by("file_id", as_dict=True).items():
                self.workspace.lake.write(table, str(file_id), rows)
        with self.db:
            for outcome in fresh:
                ledger.finish(self.db, outcome)
        self.remove_unfinished()

    def remove(self, file_ids: Iterable[int]) -> None:
        with self.db:
            ledger.mark_leaving(self.db, file_ids)
        self.remove_unfinished()

    def remove_unfinished(self) -> None:
        """Take out the files that are leaving, and those that a crash left half in."""
        file_ids, partitions = ledger.unfinished(self.db)
        partitions |= interrupted_merges(self.workspace.lake)
        self.rewrite(dict.fromkeys(partitions, ()), file_ids)
        for file_id in file_ids:
            for table in (REJECTS, FILE_WARNINGS):
                self.workspace.lake.drop(table, str(file_id))
        with self.db:
            ledger.erase(self.db, file_ids)

    def rewrite(self, staged: Mapping[Partition, Sequence[StagedFile]], leaving: set[int]) -> None:
        lake, shard_rows = self.workspace.lake, self.workspace.settings.lake.shard_rows
        if expired := sorted(p for p in staged if lake.is_expired(INPUTS[p.table_name], p.name)):
            log.warning(
                "Rows of %s were passed over, starting with %s of %s: the raw samples of those "
                "days have expired, so their rollups are final.",
                counted(len({partition.name for partition in expired}), "day"),
                *expired[0],
            )
        if staged:
            versions = Versions(self.db).ranks()
            scratch = self.workspace.scratch
            Rewriter(lake, scratch, shard_rows, versions, self._executor, leaving).rewrite(staged)


@contextmanager
def _writing(workspace: Workspace, executor: Executor = map) -> Iterator[_Writer]:
    with workspace.locked(), workspace.state() as db, empty_folder(workspace.scratch):
        workspace.lake.migrate()
        yield _Writer(workspace, db, executor)


def _size_and_mtime_if_any(path: Path) -> tuple[int, int] | None:
    return size_and_mtime(path) if path.exists() else None

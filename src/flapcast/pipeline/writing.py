"""Changing a workspace: the lock around every change, and what is said about the files read."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from flapcast.executor import Executor, thread_map
from flapcast.ingest import files, recovery
from flapcast.ingest.damage import explaining_damage
from flapcast.publish.database import refresh
from flapcast.publish.metrics import write_metrics
from flapcast.sources.reader import ReadOptions
from flapcast.storage.ledger import FileOutcome
from flapcast.storage.workspace import Workspace
from flapcast.text import counted

_SHOWN = 20

log = logging.getLogger(__name__)


@contextmanager
def exclusive_write(workspace: Workspace) -> Iterator[None]:
    """Be the only writer, and afterwards show analysts and monitoring what happened."""
    _ = workspace.settings  # A mistake in them is found before anything changes.
    with workspace.locked(), explaining_damage(workspace):
        recovery.check_workspace(workspace)
        try:
            yield
        except Exception:
            with suppress(Exception):  # The same cause may stop this too.
                _show_records(workspace)
            raise
        _show_records(workspace)


def update_rollups(workspace: Workspace, before: date | None = None) -> None:
    """For commands that read all that has been ingested, and otherwise change nothing."""
    if files.days_to_merge(workspace.lake, before):
        log.info("Rolling up the newest samples")
        with exclusive_write(workspace):
            files.merge_days(workspace, before, thread_map)


def repair_and_log(workspace: Workspace) -> None:
    _ = workspace.settings
    with workspace.locked():
        message = None
        for message in recovery.repair(workspace):
            log.info("%s", message)
        if message is None:
            log.info("Nothing is damaged or lost.")
        _show_records(workspace)


def ingest_and_log(
    workspace: Workspace,
    paths: Iterable[Path],
    options: ReadOptions,
    executor: Executor = thread_map,
) -> dict[Path, str]:
    """Store files, log what became of them, and give the refusals."""
    outcomes = files.ingest(workspace, paths, options, executor)
    refused = {each.path: each.refusal for each in outcomes if each.refusal}
    log_rejects(outcomes)
    for path, refusal in refused.items():
        log.error("%s was refused: %s", path, refusal)
    if outcomes or not workspace.settings.pull:
        log.info(_summary(outcomes))
    return refused


def log_rejects(outcomes: list[FileOutcome]) -> None:
    for each in [each for each in _read(outcomes) if each.rejects][:_SHOWN]:
        rejected = _rejected([each])
        log.warning("%s: %s rejected, starting with %s", each.path, rejected, each.first_reject)


def _read(outcomes: list[FileOutcome]) -> list[FileOutcome]:
    return [each for each in outcomes if not each.known and not each.refusal]


def _summary(outcomes: list[FileOutcome]) -> str:
    read = _read(outcomes)
    asides = {
        "rejected": _rejected(read),
        "without rows": counted(sum(not each.rows for each in read), "file"),
        "known already": counted(sum(each.known for each in outcomes), "file"),
        "refused": counted(sum(bool(each.refusal) for each in outcomes), "file"),
    }
    rows = counted(sum(each.row_count for each in read), "row")
    notes = "".join(f"; {n} {what}" for what, n in asides.items() if not n.startswith("0 "))
    return f"Read {rows} from {counted(len(read), 'new file')}{notes}."


def _rejected(outcomes: list[FileOutcome]) -> str:
    cells = sum(each.bad_cells for each in outcomes)
    rows = sum(each.reject_count for each in outcomes) - cells
    counts = [counted(rows, "row")] * (rows > 0 or not cells) + [counted(cells, "cell")] * (
        cells > 0
    )
    return " and ".join(counts)


def _show_records(workspace: Workspace) -> None:
    refresh(workspace)
    write_metrics(workspace)

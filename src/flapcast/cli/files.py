"""The commands that change a workspace's files: ingest, forget, repair, mark and unmark.

`inspect` shows what `ingest` would do.
"""

import logging
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flapcast.cli import options
from flapcast.cli.options import output_option, reading_options, workspace_option
from flapcast.cli.output import print_rows, progress, say
from flapcast.enums import LOGGED_ACTIONS
from flapcast.errors import RefusedError, UsageError
from flapcast.text import counted

if TYPE_CHECKING:
    from flapcast.storage.workspace import Workspace

_TABLES = (
    *("links", "aliases", "optics", "counters", "signals", "events", "maintenance", "actions"),
    *("jobs", "job_steps", "job_errors"),
)
_QUIET = {
    "syslog": "No port changes state in it. LACP, management and logical ports do not count.",
    "nccl": "Neither NCCL nor the watchdog complains in it.",
}
_MARK = "{action} on {device}:{port} at {ts:%F %R} UTC"
_ROWS_ON_SCREEN = 200
_REJECTS_SHOWN = 20

log = logging.getLogger(__name__)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--table", type=click.Choice([*_TABLES, "rejects"]), help="Print this table only.")
@reading_options
@output_option
@workspace_option
def inspect(
    file: Path, table: str | None, output: str, workspace: "Workspace", **reading: Any
) -> None:
    """Print the rows that FILE gives, and its rejects. Nothing is stored."""
    import polars as pl

    from flapcast.ingest.preview import preview
    from flapcast.sources.reader import ReadOptions

    wanted = None if table == "rejects" else table
    seen = preview(workspace, file, ReadOptions(table=wanted, **reading))
    counts = ", ".join(counted(len(rows), f"{name} row") for name, rows in seen.tables.items())
    say(f"{file} reads as {seen.format}: {counts or 'no rows'}, {len(seen.rejects):,} rejected.")
    if not seen.tables and seen.rejects.is_empty():
        say(_QUIET.get(seen.format, "It has a header and no rows."))
    chosen = {table: seen.rows_of(table)} if table else seen.tables
    if output == "table":
        for name, rows in chosen.items():
            used = rows.select(column.name for column in rows if column.count())
            print_rows(used.columns, used.head(_ROWS_ON_SCREEN).rows(), output)
            if len(rows) > _ROWS_ON_SCREEN:
                say(f"These are the first {_ROWS_ON_SCREEN} {name} rows; --output csv gives all.")
    else:
        if len(chosen) > 1:
            chosen = {n: rows.select(pl.lit(n).alias("table"), "*") for n, rows in chosen.items()}
        rows = pl.concat(chosen.values(), how="diagonal") if chosen else pl.DataFrame()
        print_rows(rows.columns, rows.iter_rows(), output)
    if table != "rejects":
        for line, reason in seen.rejects.select("line", "reason").head(_REJECTS_SHOWN).rows():
            log.warning("%s, line %s: %s", file, line or "?", reason)
        if len(seen.rejects) > _REJECTS_SHOWN:
            say("--table rejects lists the rest.")
    for *place, kind, detail in seen.warnings["device", "port", "kind", "detail"][
        :_REJECTS_SHOWN
    ].rows():
        log.warning("%s (%s): %s", ":".join(filter(None, place)) or file, kind, detail)
    if seen.unused:
        say(f"Seen and not used: {', '.join(seen.unused)}.")
    if seen.refusal:
        raise RefusedError(f"{file} would be refused: {seen.refusal}")


@click.command()
@options.paths_argument
@reading_options
@workspace_option
def ingest(paths: tuple[Path, ...], workspace: "Workspace", **reading: Any) -> None:
    """Read, validate and store files or folders; by default the inbox.

    The same file with other flags replaces its rows. Other content at the same path overrides
    the earlier values for the same keys, and removes nothing.
    """
    from flapcast.pipeline import writing
    from flapcast.sources.reader import ReadOptions

    with writing.exclusive_write(workspace), progress("Reading"):
        refused = writing.ingest_and_log(workspace, paths, ReadOptions(**reading))
    if refused:
        sys.exit(RefusedError.exit_code)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@workspace_option
def forget(file: Path, workspace: "Workspace") -> None:
    """Take FILE's rows back out. The file itself need not exist any more."""
    from flapcast.ingest import files as store
    from flapcast.pipeline.writing import exclusive_write

    with exclusive_write(workspace):
        forgotten = store.forget(workspace, file)
    names = ", ".join(forgotten.paths)
    if forgotten.earlier_versions:
        names += f", and {counted(forgotten.earlier_versions, 'earlier version')} that it replaced"
    say(f"Forgot {names}. The next run scores without it.")
    if forgotten.remaining_versions:
        others = counted(forgotten.remaining_versions, "other version")
        log.warning("The rows of %s of that file stay, with the values given then.", others)


@click.command()
@workspace_option
def repair(workspace: "Workspace") -> None:
    """Read the whole lake and the state, set damaged files aside, and rebuild what can be."""
    from flapcast.pipeline.writing import repair_and_log

    with progress("Reading the lake"):
        repair_and_log(workspace)


@click.command()
@click.argument("place", metavar="DEVICE:PORT", required=False)
@click.argument("action", type=click.Choice(LOGGED_ACTIONS), metavar="ACTION", required=False)
@click.option("--at", type=options.time, help="When it was done; by default now. UTC if no zone.")
@click.option("--until", type=options.time, help="When a snooze, a quarantine or the work ends.")
@click.option("--note", help="Free text.")
@click.option(
    "--from",
    "journals",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Instead, record what the scripts in this folder did and undid, from their journals.",
)
@workspace_option
def mark(
    place: str | None,
    action: str | None,
    at: datetime | None,
    until: datetime | None,
    note: str | None,
    journals: Path | None,
    workspace: "Workspace",
) -> None:
    """Record what was done to a port, and print the mark's id.

    ACTION is clean, reseat, replace_module, replace_fiber, quarantine, release, snooze or retire.
    """
    from flapcast.ingest.files import add_action
    from flapcast.pipeline.writing import exclusive_write

    if journals and not (place or at or until or note):
        _mark_from(workspace, journals)
        return
    if journals or not (place and action):
        raise UsageError("Give either DEVICE:PORT and ACTION, or only --from FOLDER.")
    at = options.in_utc(at) if at else datetime.now(UTC).replace(microsecond=0)
    until = until and options.in_utc(until)
    if until and until <= at:
        raise UsageError(f"--until {until:%F %R} is not after {at:%F %R} UTC. Give a later time.")
    with exclusive_write(workspace):
        device, port = _port_named(workspace, place)
        row = {"ts": at, "device": device, "port": port, "until_ts": until, "note": note}
        mark_id = add_action(workspace, row | {"action": action})
    counts_from = at.date() + timedelta(days=1)
    say(f"Marked {_MARK.format(**row, action=action)}. Nights from {counts_from} see it.")
    say(f"To take it back: flapcast unmark {mark_id}")
    print(mark_id)


@click.command()
@click.argument("mark_id", metavar="ID", type=int)
@workspace_option
def unmark(mark_id: int, workspace: "Workspace") -> None:
    """Take a mark back, as if it had never been made.

    ID is what `mark` printed, and the row's file_id in `actions`.
    """
    from flapcast.ingest.files import remove_action
    from flapcast.pipeline.writing import exclusive_write

    with exclusive_write(workspace):
        row = remove_action(workspace, mark_id)
    what = _MARK.format(**row) if row else mark_id
    say(f"Unmarked {what}. The next run scores without it.")


def _mark_from(workspace: "Workspace", folder: Path) -> None:
    from flapcast.pipeline.script_marks import record_journals
    from flapcast.pipeline.writing import exclusive_write

    if not workspace.state_file.exists():
        raise UsageError(f"{workspace.root} is no workspace. Name the scripts' own with -w.")
    with exclusive_write(workspace):
        recorded = record_journals(workspace, folder)
    for verb, rows in (("Unmarked", recorded.removed), ("Marked", recorded.added)):
        for row in rows:
            say(f"{verb} {_MARK.format(**row)} ({row['note']}).")
    for place, tools in recorded.half_released.items():
        say(f"{place} stays in quarantine until the release script of {' and '.join(tools)} runs.")
    if not any(recorded):
        say(f"The journals in {folder} hold nothing new.")


def _port_named(workspace: "Workspace", place: str) -> tuple[str, str]:
    """An unknown port is accepted with a warning, since its data may be yet to come."""
    from flapcast.publish.database import open_results, refresh
    from flapcast.queries.links import find_port, hint_for, port_splits

    if not (splits := port_splits(place)):
        raise UsageError(f"{place!r} is not a port. Write DEVICE:PORT, such as leaf3:Ethernet8.")
    if workspace.database.exists():
        refresh(workspace)  # A new file, since an analyst may have the old one locked.
        with open_results(workspace) as results:
            if spelling := find_port(results, place):
                return spelling.typed
            if results.rows("FROM link_ports LIMIT 1"):
                log.warning("No link has the port %s yet. %s", place, hint_for(results, place))
    return splits[0]

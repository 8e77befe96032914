"""The night's results as files for spreadsheets and scripts."""

import json
from datetime import date
from pathlib import Path

import polars as pl

from flapcast.storage.atomic import replacing
from flapcast.storage.workspace import Workspace
from flapcast.text import FORMULA_START
from flapcast.tickets.ticket_store import read_tickets

_SCHEMA_VERSION = 1


def write_csv(rows: pl.DataFrame, target: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    inert = rows.with_columns(pl.col(pl.String).str.replace(FORMULA_START, "'$0"))
    with replacing(target) as draft:
        inert.write_csv(draft, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def write_tickets(workspace: Workspace, as_of: date) -> None:
    """The open tickets, and those that ended that day."""
    with workspace.state() as db:
        tickets = read_tickets(db)
    current = tickets.filter((pl.col("state") == "open") | (pl.col("resolved_as_of") == as_of))
    document = {"schema_version": _SCHEMA_VERSION, "as_of": as_of, "tickets": current.to_dicts()}
    with replacing(workspace.reports(as_of) / "tickets.json") as draft:
        text = json.dumps(document, indent=2, ensure_ascii=False, default=date.isoformat)
        draft.write_text(text + "\n", encoding="utf-8")

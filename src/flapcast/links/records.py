"""The lake's rows about outages and cabling, still by port as their sources named it."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from flapcast.ingest.merge import STORED
from flapcast.links.collectors.repeated_hours import without_misplaced
from flapcast.links.polled_states import polled_changes
from flapcast.storage.state import read_table
from flapcast.storage.workspace import Workspace
from flapcast.tables.data_warnings import FILE_WARNINGS
from flapcast.tables.inputs import ACTIONS, ALIASES, EVENTS, LINKS, MAINTENANCE, POLL
from flapcast.tables.records import FILES
from flapcast.tables.rollups import COUNTER_STEPS
from flapcast.tables.schema import Table, midnight


@dataclass(frozen=True)
class Records:
    events: pl.DataFrame
    polls: pl.DataFrame
    steps: pl.DataFrame
    actions: pl.DataFrame
    maintenance: pl.DataFrame
    inventory: pl.DataFrame
    aliases: pl.DataFrame
    file_warnings: pl.DataFrame


def read_records(workspace: Workspace, before: date, since: date = date.min) -> Records:
    """`since` limits only events and counter steps."""
    lake, cutoff = workspace.lake, midnight(before)
    of_files = _with_files(workspace, lake.scan(FILE_WARNINGS))
    stored = lake.scan(STORED[EVENTS.name], since, before)
    logged = stored.remove(reported_as=POLL).select(*EVENTS.key, "reported_as", "turn", "file_id")
    return Records(
        events=without_misplaced(logged.collect(), of_files).drop("file_id"),
        polls=polled_changes(stored.filter(reported_as=POLL)),
        steps=lake.scan(COUNTER_STEPS, since, before).collect(),
        actions=lake.scan(ACTIONS).filter(pl.col("ts") < cutoff).collect(),
        maintenance=lake.scan(MAINTENANCE).filter(pl.col("start_ts") < cutoff).collect(),
        inventory=in_order_read(workspace, LINKS),
        aliases=in_order_read(workspace, ALIASES),
        file_warnings=of_files,
    )


def in_order_read(workspace: Workspace, table: Table) -> pl.DataFrame:
    rows = _with_files(workspace, workspace.lake.scan(STORED[table.name]).drop("claims"))
    return rows.sort("read_ts", "path", "line", *table.key)


def _with_files(workspace: Workspace, rows: pl.LazyFrame) -> pl.DataFrame:
    with workspace.state() as db:
        files = read_table(db, FILES).select("file_id", "read_ts", "path")
    return rows.collect().join(files, on="file_id")

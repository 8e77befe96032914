"""The analysts' DuckDB file. It is built aside and swapped in whole, so readers never wait."""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from flapcast.errors import UsageError
from flapcast.publish import catalog, views
from flapcast.publish.upgrade import outdated, upgraded_rows
from flapcast.queries.results import Results
from flapcast.storage.atomic import replacing
from flapcast.storage.state import read_table
from flapcast.storage.workspace import Workspace
from flapcast.tables.advice import TICKETS
from flapcast.tables.facts import LINK_DAILY
from flapcast.tables.records import WORKSPACE
from flapcast.tables.schema import Table
from flapcast.tickets.ticket_store import read_tickets

Database = duckdb.DuckDBPyConnection
Rows = pl.DataFrame | pl.LazyFrame

_ROWS_AT_ONCE = 1_000_000
_OFFLINE = {"autoinstall_known_extensions": "false"}
_READABLE_BY_1X = {"storage_compatibility_version": "v1.0.0"}

log = logging.getLogger(__name__)


def publish(workspace: Workspace, results: Mapping[str, Rows]) -> None:
    """A new database of a night's results."""
    with replacing(workspace.database) as draft:
        _build(workspace, draft, results)


def refresh(workspace: Workspace) -> None:
    """Bring the tickets, records and views up to date, and leave the results as they are."""
    with replacing(workspace.database) as draft:
        if workspace.database.exists():
            shutil.copyfile(workspace.database, draft)
            _drop_log(draft)
            if _is_current(draft, workspace) is None:
                log.warning("%s is damaged. The next run restores its results.", workspace.database)
                draft.unlink()
        _build(workspace, draft, {})


def connect(workspace: Workspace) -> Database:
    """Open read-only, in UTC. If it was moved or is of an older release, it is refreshed first;
    where that would need a wait or a permission, for this connection only."""
    workspace.lake.check_format()
    if not workspace.database.exists():
        raise UsageError(
            f"Nothing is published in {workspace.root} yet. Name another workspace with -w, "
            "or start with `flapcast run FILES` or `flapcast demo`."
        )
    if (current := _is_current(workspace.database, workspace)) is None:
        raise UsageError(
            f"{workspace.database} is damaged, or another program has it open for writing. "
            "`flapcast run` builds a new one."
        )
    if refreshing := not current and os.access(workspace.data, os.W_OK) and not workspace.is_busy():
        with workspace.locked():
            refresh(workspace)
    db = duckdb.connect(workspace.database, read_only=True, config={**_OFFLINE})
    db.execute("SET TimeZone = 'UTC'")
    if not (current or refreshing):
        _fill(db, workspace, {})
    return db


@contextmanager
def open_results(workspace: Workspace) -> Iterator[Results]:
    with connect(workspace) as db:
        yield Results(db)


@contextmanager
def explaining_sql() -> Iterator[None]:
    """For a user's own query, whose mistakes DuckDB explains well."""
    try:
        yield
    except duckdb.Error as error:
        raise UsageError(str(error)) from None


def _is_current(database: Path, workspace: Workspace) -> bool | None:
    """Whether it has every column, and points into this workspace; None if it cannot be read."""
    try:
        with duckdb.connect(config={**_OFFLINE}) as db:
            db.execute(f"ATTACH {views.literal(database)} AS published (READ_ONLY); USE published")
            [(origin,)] = db.execute("SELECT path FROM workspace").fetchall()
            return origin == str(workspace.root) and not outdated(db, catalog.PUBLISHED)
    except duckdb.Error:
        return None


def _build(workspace: Workspace, draft: Path, results: Mapping[str, Rows]) -> None:
    _drop_log(draft)
    with duckdb.connect(draft, config={**_OFFLINE, **_READABLE_BY_1X}) as db:
        db.begin()
        _fill(db, workspace, results)
        db.commit()
        db.checkpoint()
    _drop_log(workspace.database)


def _drop_log(database: Path) -> None:
    """A write-ahead log that outlived its database would be replayed onto the next one."""
    database.with_name(f"{database.name}.wal").unlink(missing_ok=True)


def _fill(db: Database, workspace: Workspace, results: Mapping[str, Rows]) -> None:
    """Results that are not given come from the database, or else are empty."""
    for table in outdated(db, catalog.RESULTS):
        _put(db, table, results[table.name] if results else upgraded_rows(db, table))
    with workspace.state() as state:
        _put(db, TICKETS, read_tickets(state))
        for table in catalog.LEDGERS:
            _put(db, table, read_table(state, table))
    place = {"path": str(workspace.root), "format_version": workspace.lake.format_version()}
    _put(db, WORKSPACE, WORKSPACE.frame([place]))
    _put_views(db, workspace)


def _put_views(db: Database, workspace: Workspace) -> None:
    def rows_of(table: Table) -> str:
        sql_types = db.from_arrow(table.frame().to_arrow()).types
        return views.lake_sql(workspace.lake, table, list(map(str, sql_types)))

    for table in catalog.LAKE_VIEWS:
        _create(db, "VIEW", table, rows_of(table))
    for table, timestamp in catalog.LINK_VIEWS:
        query = views.with_link_sql(rows_of(table), table, timestamp)
        _create(db, "VIEW", catalog.with_link_columns(table), query)
    _create(db, "VIEW", LINK_DAILY, views.LINK_DAILY_SQL)


def _put(db: Database, table: Table, rows: Rows) -> None:
    db.register("incoming", table.frame().to_arrow())
    _create(db, "TABLE", table, "FROM incoming")
    for batch in table.conform(rows.lazy()).collect_batches(chunk_size=_ROWS_AT_ONCE):
        # At the newest level, Arrow shares Polars' texts instead of copying them.
        db.register("incoming", batch.to_arrow(compat_level=pl.CompatLevel.newest()))
        db.execute(f"INSERT INTO {table.name} FROM incoming")
    db.unregister("incoming")


def _create(db: Database, kind: str, table: Table, query: str) -> None:
    [(access,)] = db.execute("SELECT current_setting('access_mode')").fetchall()
    temporary = "TEMP" if access == "read_only" else ""
    statements = [f"CREATE OR REPLACE {temporary} {kind} {table.name} AS {query}"]
    described = {f"{kind} {table.name}": table.description}
    described |= {f'COLUMN {table.name}."{each.name}"': each.description for each in table.columns}
    statements += (f"COMMENT ON {it} IS {views.literal(text)}" for it, text in described.items())
    db.execute(";\n".join(statements))

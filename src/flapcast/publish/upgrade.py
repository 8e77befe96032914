"""Results that an older release published, given the columns and tables that were added since."""

from collections.abc import Iterable

import polars as pl
from duckdb import DuckDBPyConnection

from flapcast.links.flaps import with_still_down
from flapcast.links.modules import with_swaps
from flapcast.tables.advice import FINDINGS
from flapcast.tables.facts import FLAPS, MODULE_HISTORY
from flapcast.tables.schema import Table

_DERIVED = {FLAPS.name: with_still_down, MODULE_HISTORY.name: with_swaps}
_WHOLE_REASONS = """
    SELECT as_of, link_id, 'model' AS source, 1 AS position, 'all' AS kind, reasons AS text
    FROM risk WHERE reasons != ''
    UNION ALL SELECT as_of, link_id, if(held_by IS NULL, 'policy', 'guard'), 2, 'all', reasons
    FROM recommendations WHERE reasons != ''
"""


def outdated(db: DuckDBPyConnection, tables: Iterable[Table]) -> list[Table]:
    present = set(db.execute("SELECT table_name, column_name FROM duckdb_columns").fetchall())
    return [table for table in tables if not present >= {(table.name, n) for n in table.names}]


def upgraded_rows(db: DuckDBPyConnection, table: Table) -> pl.DataFrame:
    """Columns that cannot be derived are null until the next night."""
    if (table.name,) in db.execute("SHOW TABLES").fetchall():
        rows = pl.DataFrame(db.table(table.name).pl())
        return _DERIVED[table.name](rows) if table.name in _DERIVED else rows
    return pl.DataFrame(db.sql(_WHOLE_REASONS).pl()) if table is FINDINGS else table.frame()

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
# Before there was a `findings` table, they were published only as one text.
_FROM_REASONS = """
    SELECT *, if(text IN evidence, 'model', if(text ^@ 'held by', 'guard', 'policy')) AS source
    FROM (
        SELECT as_of, link_id, unnest(texts) AS text, generate_subscripts(texts, 1) AS position,
            string_split(risk.reasons, '; ') AS evidence
        FROM risk LEFT JOIN recommendations AS advice USING (as_of, link_id),
            LATERAL (SELECT string_split(coalesce(advice.reasons, risk.reasons), '; ') AS texts)
    )
"""


def outdated(db: DuckDBPyConnection, tables: Iterable[Table]) -> list[Table]:
    present = set(db.execute("SELECT table_name, column_name FROM duckdb_columns").fetchall())
    return [table for table in tables if not present >= {(table.name, n) for n in table.names}]


def upgraded_rows(db: DuckDBPyConnection, table: Table) -> pl.DataFrame:
    """Columns that cannot be derived are null until the next night."""
    if (table.name,) in db.execute("SHOW TABLES").fetchall():
        rows = pl.DataFrame(db.table(table.name).pl())
        return _DERIVED[table.name](rows) if table.name in _DERIVED else rows
    return pl.DataFrame(db.sql(_FROM_REASONS).pl()) if table is FINDINGS else table.frame()

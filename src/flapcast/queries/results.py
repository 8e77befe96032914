"""The published database, read as rows or as frames."""

from functools import cached_property
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from flapcast.errors import UsageError

Row = dict[str, Any]


class Results:
    def __init__(self, db: DuckDBPyConnection) -> None:
        self._db = db

    def rows(self, sql: str, **parameters: object) -> list[Row]:
        cursor = self._db.execute(sql, parameters)
        names = [name for name, *_ in cursor.description]
        return [dict(zip(names, values, strict=True)) for values in cursor.fetchall()]

    def frame(self, sql: str, **parameters: object) -> pl.DataFrame:
        return pl.DataFrame(self._db.sql(sql, params=parameters).pl())

    def row(self, sql: str, **parameters: object) -> Row:
        (only,) = self.rows(sql, **parameters)
        return only

    @cached_property
    def run(self) -> Row:
        """The run that scored the current tables."""
        runs = self.rows(
            """
            FROM runs WHERE as_of IS NOT NULL
            ORDER BY as_of IS NOT DISTINCT FROM (SELECT any_value(as_of) FROM risk) DESC,
                kind = 'nightly' DESC, status IN ('running', 'published', 'done') DESC, run_id DESC
            LIMIT 1
            """
        )
        if not runs:
            raise UsageError("No link has been scored yet. `flapcast run` does that.")
        return runs[0]

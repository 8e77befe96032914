"""The Python API: run the pipeline, and read its tables as Polars frames."""

from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from flapcast.errors import FlapcastError
from flapcast.pipeline.request import Request, RunResult
from flapcast.publish.catalog import table_named
from flapcast.publish.database import connect, explaining_sql
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

__all__ = ["FlapcastError", "RunResult", "query", "run", "table"]


def run(
    workspace: str | PathLike[str],
    *paths: str | PathLike[str],
    as_of: date | None = None,
    retrain: bool = False,
    accept_quality: bool = False,
    dry_run: bool = False,
    year: int | None = None,
    timezone: str | None = None,
) -> RunResult:
    """Run the night on `paths`, or on the inbox, in this process and without Prefect."""
    from flapcast.pipeline.runs import run_night

    options = ReadOptions(year=year, timezone=timezone)
    request = Request(tuple(map(Path, paths)), options, as_of, retrain, accept_quality, dry_run)
    return run_night(Workspace(Path(workspace)), request)


def query(
    workspace: str | PathLike[str],
    sql: str,
    params: Sequence[Any] | Mapping[str, Any] | None = None,
) -> pl.DataFrame:
    """The result of a read-only query on the published database."""
    with connect(Workspace(Path(workspace))) as db, explaining_sql():
        return pl.DataFrame(db.sql(sql, params=params).pl())


def table(workspace: str | PathLike[str], name: str) -> pl.DataFrame:
    """A whole published table."""
    found = table_named(name)
    return query(workspace, f"FROM {found.name}").sort(found.key or found.names)

"""Finding the files of the lake and the cache that cannot be read."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import duckdb
import polars as pl

from flapcast.errors import RECOVERY, DamageError
from flapcast.storage.workspace import Workspace

UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, duckdb.Error, OSError)

log = logging.getLogger(__name__)


def warn_of_damage(workspace: Workspace) -> None:
    """A quick look at every file's footer, including those that tonight will not read."""
    for file in filter(_is_truncated, workspace.lake.all_files()):
        log.warning("The lake file %s is damaged. %s", file, RECOVERY)
    for message in drop_damaged_cache(workspace):
        log.warning("%s", message)


def drop_damaged_cache(workspace: Workspace) -> list[str]:
    damaged = _damaged_cache(workspace)
    for file in damaged:
        file.unlink()
    return [f"The cache file {file} was damaged, and is rebuilt as needed." for file in damaged]


@contextmanager
def explaining_damage(workspace: Workspace) -> Iterator[None]:
    """Readers seldom say which of many files they failed on."""
    try:
        yield
    except UNREADABLE as error:
        if "parquet" not in str(error).lower():
            raise
        for file in _damaged_cache(workspace):
            raise DamageError(f"The cache file {file} is damaged. Delete it.") from error
        files = workspace.lake.all_files()
        for file in (*filter(_is_truncated, files), *files):
            if is_unreadable(file):
                raise DamageError(f"The lake file {file} is damaged. {RECOVERY}") from error
        raise


def is_unreadable(file: Path, read: Callable[[IO[bytes]], object] = pl.read_parquet) -> bool:
    try:
        with file.open("rb") as content:
            read(content)
    except UNREADABLE:
        return True
    return False


def _is_truncated(file: Path) -> bool:
    return is_unreadable(file, pl.read_parquet_metadata)


def _damaged_cache(workspace: Workspace) -> list[Path]:
    return sorted(filter(is_unreadable, workspace.cache.rglob("*.parquet")))

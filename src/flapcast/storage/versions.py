"""The versions of a file: the contents that were read, one after another, from one path."""

import re
import sqlite3
from collections import defaultdict
from pathlib import Path

import polars as pl

# The ledger follows a file from the inbox to `processed`, and the workspace may have moved since.
_FROM_INBOX = re.compile(r".*/data/(inbox|processed/[\d-]{10}T\d{6}\.\d{6})/")


class Versions:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._by_origin: defaultdict[str, list[int]] = defaultdict(list)
        query = "SELECT file_id, path FROM files WHERE status != 'refused' ORDER BY read_ts, path"
        for file_id, path in db.execute(query):
            self._by_origin[_origin(path)].append(file_id)

    def of(self, path: Path | str) -> list[int]:
        """Their ids, oldest first."""
        return self._by_origin.get(_origin(str(path)), [])

    def ranks(self) -> pl.DataFrame:
        """For each file that is one of several versions, the first's id and its own number."""
        rows = [
            (file_id, ids[0], number)
            for ids in self._by_origin.values()
            if len(ids) > 1
            for number, file_id in enumerate(ids)
        ]
        schema = dict.fromkeys(("file_id", "first_id", "version"), pl.Int64)
        return pl.DataFrame(rows, schema, orient="row")


def _origin(path: str) -> str:
    found = _FROM_INBOX.match(path)
    return f"inbox/{path[found.end() :]}" if found else path

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from flapcast.ingest.row_rules import apply_row_rules
from flapcast.ingest.staging import frame_of
from flapcast.settings.sources import SourceSettings
from flapcast.sources.files import open_source, read_source
from flapcast.sources.reader import ReadOptions, Record, Rows, Unread
from flapcast.tables.inputs import INPUTS

NOW = datetime(2100, 1, 1, tzinfo=UTC)


@dataclass
class Reading:
    """What a file gives, after the row rules."""

    format: str
    unread: list[Unread]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    rejects: list[tuple[int, str]] = field(default_factory=list)

    def __getitem__(self, table):
        return self.tables[table]


def _frames(items, table):
    if records := [i for i in items if isinstance(i, Record) and i.table is table]:
        yield frame_of(table, [{**record.values, "line": record.line} for record in records])
    yield from (item.frame for item in items if isinstance(item, Rows) and item.table is table)


def _reading(format, items):
    reading = Reading(format, [item for item in items if isinstance(item, Unread)])
    for name, table in INPUTS.items():
        if frames := [
            apply_row_rules(table, rows.collect(), NOW) for rows in _frames(items, table)
        ]:
            rows = pl.concat(frames, how="diagonal_relaxed")
            reading.tables[name] = table.conform(rows.filter(pl.col("fault").is_null()))
            faults = rows.select("line", fault=pl.coalesce("fault", "bad_cells"))
            reading.rejects += faults.drop_nulls().rows()
    return reading


@pytest.fixture
def read(tmp_path):
    """Reads a path, or text or bytes saved under a name."""

    def read(content, name="file.txt", settings=None, **options):
        path = content
        if not isinstance(content, Path):
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        source = open_source(
            path, ReadOptions(**options), SourceSettings(**settings or {}), tmp_path
        )
        return _reading(*read_source(source))

    return read

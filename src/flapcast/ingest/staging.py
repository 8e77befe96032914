"""Files' rows, checked and sorted by partition in scratch, before the lake is touched."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from flapcast.errors import RefusedError
from flapcast.ingest.merge import STORED, number_events
from flapcast.ingest.row_rules import apply_row_rules
from flapcast.ingest.staged_files import StagedFile, write_partitioned
from flapcast.sources.reader import FileWarning, Item, Record, Rows, Unread
from flapcast.storage.lake import UNDATED
from flapcast.storage.ledger import FileOutcome, Partition
from flapcast.storage.shards import shards_for
from flapcast.tables.inputs import EVENTS, INPUTS, OBSERVATIONS
from flapcast.tables.records import FILE_ID, LINE, REJECTS
from flapcast.tables.schema import TEXT, Table

_BATCH_RECORDS = 200_000
_TEXT_CHARS = 500
_PIECE_BYTES = 64_000_000


class StagingArea:
    """Records of many small files are checked together: a query costs more than such a file."""

    def __init__(self, folder: Path, now: datetime) -> None:
        self.outcomes: dict[int, FileOutcome] = {}
        self.partitions: defaultdict[Partition, list[StagedFile]] = defaultdict(list)
        self.warnings: defaultdict[int, list[FileWarning]] = defaultdict(list)
        self._folders = (folder / str(number) for number in count())
        self._now = now
        self._records: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._unread: list[dict[str, Any]] = []
        self._rejects: list[pl.DataFrame] = []

    def add(self, outcome: FileOutcome, items: list[Item], size: int = 0) -> None:
        """Stage all of a file, or raise RefusedError and stage none of it."""
        file_id = outcome.file_id
        with _refusing():
            written = [
                (item.table, self._write(item.table, _labelled(item, file_id), size))
                for item in items
                if isinstance(item, Rows)
            ]
        self.outcomes[file_id] = outcome
        for table, staged_files in written:
            self._register(table, staged_files)
        for item in items:
            if isinstance(item, Record):
                row = {**item.values, "line": item.line, "file_id": file_id}
                self._records[item.table.name].append(row)
            elif isinstance(item, Unread):
                self._unread.append({**item._asdict(), "file_id": file_id})
            elif isinstance(item, FileWarning):
                self.warnings[file_id].append(item)
        if sum(map(len, self._records.values())) > _BATCH_RECORDS:
            self._flush()

    def close(self) -> pl.DataFrame:
        """Complete the outcomes, and give the rejects."""
        self._flush()
        paths = {file_id: str(outcome.path) for file_id, outcome in self.outcomes.items()}
        rejects = (
            pl.concat([REJECTS.frame(self._unread), *self._rejects])
            .with_columns(
                file=pl.col("file_id").replace_strict(paths, return_dtype=TEXT),
                text=pl.col("text").str.head(_TEXT_CHARS),
            )
            .sort(REJECTS.key)
        )
        for file_id, table_name, rows in rejects.group_by("file_id", "table_name").len().rows():
            self.outcomes[file_id].rejects[table_name] = rows
        firsts = rejects.unique("file_id", keep="first", maintain_order=True)
        for file_id, line, reason in firsts.select("file_id", "line", "reason").rows():
            outcome = self.outcomes[file_id]
            outcome.first_reject = f"line {line}: {reason}" if line else reason
            if not outcome.rows and any(outcome.rejects):
                outcome.refusal = f"every row was rejected, starting with {outcome.first_reject}"
        return rejects

    def _flush(self) -> None:
        while self._records:
            name, records = self._records.popitem()
            self._register(INPUTS[name], self._write(INPUTS[name], frame_of(INPUTS[name], records)))

    def _write(
        self, table: Table, rows: pl.LazyFrame, size: int = 0
    ) -> list[tuple[str, StagedFile]]:
        """Pieces by partition. A big file is split at once, as its day will most likely be."""
        stored = STORED[table.name]
        given = {*rows.collect_schema(), *table.required, *stored.key, "turn"}
        types = {**stored.schema, "line": LINE.dtype, "fault": TEXT}
        checked = apply_row_rules(table, rows, self._now)
        if table is EVENTS:
            checked = number_events(checked)
        day, shards = pl.col("ts").dt.date(), len(shards_for(size, _PIECE_BYTES))
        if table not in OBSERVATIONS:
            day, shards = pl.date(2000, 1, 1), 1
        typed = checked.select(pl.col(n).cast(dtype) for n, dtype in types.items() if n in given)
        label = pl.when(pl.col("fault").is_null()).then(day)
        return write_partitioned(typed, label, shards, next(self._folders))

    def _register(self, table: Table, staged_files: list[tuple[str, StagedFile]]) -> None:
        for day, file in staged_files:
            if not day[0].isdigit():
                self._rejects.append(_as_rejects(table, file.scan()))
                continue
            partition = Partition(table.name, day if table in OBSERVATIONS else UNDATED)
            self.partitions[partition].append(file)
            for file_id, added in file.scan().group_by("file_id").len().collect().rows():
                counts = self.outcomes[file_id].rows
                counts[partition] = counts.get(partition, 0) + added


def frame_of(table: Table, records: list[dict[str, Any]]) -> pl.LazyFrame:
    schema = {**table.schema, "line": LINE.dtype, "file_id": FILE_ID.dtype, "fault": TEXT}
    return pl.DataFrame(records, schema=schema, strict=False).lazy()


def _as_rejects(table: Table, faulty: pl.LazyFrame) -> pl.DataFrame:
    given = [name for name in table.names if name in faulty.collect_schema()]
    cells = (pl.format(f"{name}={{}}", pl.col(name).cast(TEXT)) for name in given)
    text = pl.concat_str(cells, separator=" ", ignore_nulls=True)
    rejects = faulty.with_columns(text=text, reason="fault", table_name=pl.lit(table.name))
    return REJECTS.conform(rejects).collect()


def _labelled(rows: Rows, file_id: int) -> pl.LazyFrame:
    line = pl.col("line").cast(LINE.dtype)
    return rows.frame.with_columns(line, file_id=pl.lit(file_id, FILE_ID.dtype))


@contextmanager
def _refusing() -> Iterator[None]:
    """Readers are lazy, so a file that is damaged far from its start fails only when it is run."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise RefusedError(f"it is damaged ({cause}). Export it again.") from error

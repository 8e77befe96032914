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
from flapcast.executor import Executor, run_jobs
from flapcast.ingest.checking import FOUND_REJECTS, KEPT, SPANS, Checked, Piece, check_and_stage
from flapcast.ingest.file_warnings import clock_warnings, reject_warnings
from flapcast.ingest.staged_files import StagedFile
from flapcast.sources.reader import FileWarning, Item, Record, Rows, Unread
from flapcast.storage.ledger import FileOutcome, Partition
from flapcast.tables.data_warnings import FILE_WARNINGS
from flapcast.tables.inputs import INPUTS, SIGNALS
from flapcast.tables.records import FILE_ID, LINE, REJECTS
from flapcast.tables.schema import TEXT, Table

_BATCH_RECORDS = 200_000
_TEXT_CHARS = 500
_PIECE_BYTES = 100_000_000
_SMALL_BYTES = 64_000


class StagingArea:
    """The rows of many small files are checked together: a query costs more than such a file."""

    def __init__(self, folder: Path, now: datetime, shard_rows: int) -> None:
        self.outcomes: dict[int, FileOutcome] = {}
        self.partitions: defaultdict[Partition, list[StagedFile]] = defaultdict(list)
        self._folders = (folder / str(number) for number in count())
        self._now, self._shard_rows = now, shard_rows
        self._records: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._small: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        self._waiting = 0
        self._unread: list[dict[str, Any]] = []
        self._warnings: list[dict[str, Any]] = []
        self._rejects: list[pl.DataFrame] = []
        self._spans = [SPANS.to_frame()]

    def add(
        self, outcome: FileOutcome, items: list[Item], size: int = 0, executor: Executor = map
    ) -> None:
        """Stage all of a file, or raise RefusedError and stage none of it."""
        file_id = outcome.file_id
        frames = [(i.table, _labelled(i, file_id)) for i in items if isinstance(i, Rows)]
        small, large = (frames, []) if size < _SMALL_BYTES else ([], frames)
        expected = max(len(large), size // _PIECE_BYTES)
        pieces = [self._piece(table, rows, expected) for table, rows in large]
        with _refusing():
            collected = [(table, rows.collect()) for table, rows in small]
            checked = run_jobs(executor, check_and_stage, pieces)
        self.outcomes[file_id] = outcome
        for staged, rejects in checked:
            self._register(staged, rejects)
        for table, rows in collected:
            self._small[table.name].append(rows)
            self._waiting += len(rows)
        for item in items:
            if isinstance(item, Record):
                row = {**item.values, "line": item.line, "file_id": file_id}
                self._records[item.table.name].append(row)
                self._waiting += 1
            elif isinstance(item, Unread):
                self._unread.append({**item._asdict(), "file_id": file_id})
            elif isinstance(item, FileWarning):
                self._warnings.append({**item._asdict(), "file_id": file_id})
        if self._waiting > _BATCH_RECORDS:
            self._flush()

    def close(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Complete the outcomes, and give the rejects and the warnings."""
        self._flush()
        paths = {file_id: str(outcome.path) for file_id, outcome in self.outcomes.items()}
        rejects = (
            pl.concat([pl.DataFrame(self._unread, FOUND_REJECTS), *self._rejects], how="diagonal")
            .pipe(_without_echoes)
            .with_columns(
                file=pl.col("file_id").replace_strict(paths, return_dtype=TEXT),
                text=pl.col("text").str.head(_TEXT_CHARS),
            )
            .sort(REJECTS.key)
        )
        counts = rejects.group_by("file_id", "table_name").agg(
            pl.len(), pl.col("reason").str.ends_with(KEPT).sum()
        )
        for file_id, table_name, rows, cells in counts.rows():
            self.outcomes[file_id].rejects[table_name] = rows
            self.outcomes[file_id].bad_cells += cells
        firsts = rejects.unique("file_id", keep="first", maintain_order=True)
        for file_id, line, reason in firsts.select("file_id", "line", "reason").rows():
            outcome = self.outcomes[file_id]
            outcome.first_reject = f"line {line}: {reason}" if line else reason
            if not outcome.rows and any(outcome.rejects):
                outcome.refusal = f"every row was rejected, starting with {outcome.first_reject}"
        spans = (
            pl.concat(self._spans)
            .group_by("file_id", "table_name", "device")
            .agg(pl.col("first_ts").min(), pl.col("last_ts").max())
        )
        found = (reject_warnings(rejects, spans), clock_warnings(spans))
        warnings = pl.concat([FILE_WARNINGS.frame(self._warnings), *found])
        return REJECTS.conform(rejects), warnings.unique().sort(pl.all())

    def _flush(self) -> None:
        for name in {*self._records, *self._small}:
            table, frames = INPUTS[name], self._small.pop(name, [])
            if records := self._records.pop(name, None):
                frames.append(frame_of(table, records).collect())
            rows = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
            self._register(*check_and_stage(self._piece(table, rows.lazy())))
        self._waiting = 0

    def _piece(self, table: Table, rows: pl.LazyFrame, pieces: int = 1) -> Piece:
        return Piece(table.name, rows, self._now, next(self._folders), self._shard_rows, pieces)

    def _register(self, staged: list[Checked], rejects: pl.DataFrame) -> None:
        self._rejects.append(rejects)
        for partition, files, rows_by_file, spans in staged:
            self.partitions[partition] += files
            self._spans.append(spans)
            for file_id, added in rows_by_file.items():
                counts = self.outcomes[file_id].rows
                counts[partition] = counts.get(partition, 0) + added


def frame_of(table: Table, records: list[dict[str, Any]]) -> pl.LazyFrame:
    schema = {**table.schema, "line": LINE.dtype, "file_id": FILE_ID.dtype, "fault": TEXT}
    return pl.DataFrame(records, schema=schema, strict=False).lazy()


def _without_echoes(rejects: pl.DataFrame) -> pl.DataFrame:
    """A row with a bad key is one reject, and not one more for each of its further columns."""
    is_signal = pl.col("table_name").eq_missing(SIGNALS.name)
    others = rejects.remove(is_signal)
    own = rejects.filter(is_signal).join(others, on=["file_id", "line", "reason"], how="anti")
    return pl.concat([others, own])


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

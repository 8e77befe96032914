"""Files' rows, checked and sorted by partition in scratch, before the lake is touched."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from flapcast.enums import WarningKind
from flapcast.errors import RefusedError
from flapcast.ingest.file_warnings import clock_warnings, reject_warnings
from flapcast.ingest.merge import STORED, number_events
from flapcast.ingest.row_rules import apply_row_rules, warning_for
from flapcast.ingest.staged_files import StagedFile, write_partitioned
from flapcast.sources.reader import FileWarning, Item, Record, Rows, Unread
from flapcast.storage.lake import UNDATED
from flapcast.storage.ledger import FileOutcome, Partition
from flapcast.storage.shards import shards_for
from flapcast.tables.data_warnings import FILE_WARNINGS
from flapcast.tables.inputs import DATED, DAY_COLUMNS, EVENTS, INPUTS, SIGNALS
from flapcast.tables.records import FILE_ID, LINE, REJECTS
from flapcast.tables.schema import TEXT, TIME, Table

_BATCH_RECORDS = 200_000
_TEXT_CHARS = 500
_PIECE_BYTES = 64_000_000
_SMALL_BYTES = 64_000
_KEPT = "; the rest of the row is kept"
_SPANS = pl.Schema(
    {"file_id": FILE_ID.dtype, "table_name": TEXT, "device": TEXT}
    | {"first_ts": TIME, "last_ts": TIME}
)
_REJECTS = pl.Schema({**REJECTS.schema, "kind": TEXT, "device": TEXT, "port": TEXT, "ts": TIME})


class StagingArea:
    """The rows of many small files are checked together: a query costs more than such a file."""

    def __init__(self, folder: Path, now: datetime) -> None:
        self.outcomes: dict[int, FileOutcome] = {}
        self.partitions: defaultdict[Partition, list[StagedFile]] = defaultdict(list)
        self._folders = (folder / str(number) for number in count())
        self._now = now
        self._records: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._small: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        self._waiting = 0
        self._unread: list[dict[str, Any]] = []
        self._warnings: list[dict[str, Any]] = []
        self._rejects: list[pl.DataFrame] = []
        self._spans = [_SPANS.to_frame()]

    def add(self, outcome: FileOutcome, items: list[Item], size: int = 0) -> None:
        """Stage all of a file, or raise RefusedError and stage none of it."""
        file_id = outcome.file_id
        frames = [(i.table, _labelled(i, file_id)) for i in items if isinstance(i, Rows)]
        small, large = (frames, []) if size < _SMALL_BYTES else ([], frames)
        with _refusing():
            collected = [(table, rows.collect()) for table, rows in small]
            written = [(table, self._write(table, rows, size)) for table, rows in large]
        self.outcomes[file_id] = outcome
        for table, staged_files in written:
            self._register(table, staged_files)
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
            pl.concat([pl.DataFrame(self._unread, _REJECTS), *self._rejects], how="diagonal")
            .pipe(_without_echoes)
            .with_columns(
                file=pl.col("file_id").replace_strict(paths, return_dtype=TEXT),
                text=pl.col("text").str.head(_TEXT_CHARS),
            )
            .sort(REJECTS.key)
        )
        counts = rejects.group_by("file_id", "table_name").agg(
            pl.len(), pl.col("reason").str.ends_with(_KEPT).sum()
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
            self._register(table, self._write(table, rows.lazy()))
        self._waiting = 0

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
        day_column = DAY_COLUMNS.get(table.name)
        day = pl.col(day_column).dt.date() if day_column else pl.date(2000, 1, 1)
        shards = len(shards_for(size, _PIECE_BYTES)) if table in DATED else 1
        # One column serves for both, since a row that has a fault goes to no day.
        typed = checked.with_columns(
            day=pl.when(pl.col("fault").is_null()).then(day),
            fault=pl.coalesce("fault", "bad_cells"),
        ).select("day", *(pl.col(n).cast(dtype) for n, dtype in types.items() if n in given))
        return write_partitioned(typed, pl.col("day"), shards, next(self._folders))

    def _register(self, table: Table, staged_files: list[tuple[str, StagedFile]]) -> None:
        for day, file in staged_files:
            if not day[0].isdigit():
                self._rejects.append(_as_rejects(table, file.scan(), kept=False))
                continue
            partition = Partition(table.name, day if table.name in DAY_COLUMNS else UNDATED)
            self.partitions[partition].append(file)
            found = _by_device(table, file.scan())
            if table in DATED:
                self._spans.append(
                    found.with_columns(table_name=pl.lit(table.name))[_SPANS.names()]
                )
            if found["bad_cells"].sum():
                self._rejects.append(_as_rejects(table, file.scan().drop_nulls("fault"), kept=True))
            for file_id, added in found.group_by("file_id").agg(pl.col("rows").sum()).rows():
                counts = self.outcomes[file_id].rows
                counts[partition] = counts.get(partition, 0) + added


def _by_device(table: Table, rows: pl.LazyFrame) -> pl.DataFrame:
    counts = {"rows": pl.len(), "bad_cells": pl.col("fault").count()}
    if table not in DATED:
        return rows.group_by("file_id").agg(**counts).collect()
    span = {"first_ts": pl.col("ts").min(), "last_ts": pl.col("ts").max()}
    return rows.group_by("file_id", "device").agg(**counts, **span).collect()


def frame_of(table: Table, records: list[dict[str, Any]]) -> pl.LazyFrame:
    schema = {**table.schema, "line": LINE.dtype, "file_id": FILE_ID.dtype, "fault": TEXT}
    return pl.DataFrame(records, schema=schema, strict=False).lazy()


def _as_rejects(table: Table, faulty: pl.LazyFrame, kept: bool) -> pl.DataFrame:
    """Rows that were `kept` give a reject for each bad cell."""
    given = [name for name in table.names if name in faulty.collect_schema()]
    cells = (pl.format(f"{name}={{}}", pl.col(name).cast(TEXT)) for name in given)
    text, fault = pl.concat_str(cells, separator=" ", ignore_nulls=True), pl.col("fault")
    rejects = faulty.with_columns(text=text, table_name=pl.lit(table.name))
    if kept:
        rejects = rejects.with_columns(fault.str.split("\n")).explode("fault")
        rejects = rejects.with_columns(reason=fault + _KEPT, kind=pl.lit(WarningKind.BAD_VALUES))
    else:
        reason = fault.str.replace_all("\n", "; ")
        rejects = rejects.with_columns(reason=reason, kind=warning_for(fault))
    rejects = rejects if table in DATED else rejects.drop("kind")
    present = rejects.collect_schema()
    return rejects.select(
        pl.col(n).cast(of) for n, of in _REJECTS.items() if n in present
    ).collect()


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

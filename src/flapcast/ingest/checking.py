"""The work on one piece of a file. It may be repeated, and may run on another machine."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flapcast.enums import WarningKind
from flapcast.ingest.merge import STORED, number_events
from flapcast.ingest.row_rules import apply_row_rules, warning_for
from flapcast.ingest.staged_files import StagedFile, write_by_shard
from flapcast.storage.lake import UNDATED
from flapcast.storage.ledger import Partition
from flapcast.storage.shards import most_rows, shards_for
from flapcast.storage.sorting import differs_from_previous
from flapcast.tables.inputs import DATED, DAY_COLUMNS, EVENTS, INPUTS
from flapcast.tables.records import FILE_ID, REJECTS
from flapcast.tables.schema import TEXT, TIME, Table

KEPT = "; the rest of the row is kept"
SPANS = pl.Schema(
    {"file_id": FILE_ID.dtype, "table_name": TEXT, "device": TEXT}
    | {"first_ts": TIME, "last_ts": TIME}
)
FOUND_REJECTS = pl.Schema(
    {**REJECTS.schema, "kind": TEXT, "device": TEXT, "port": TEXT, "ts": TIME}
)

_BATCH_ROWS = 700_000


class Piece(NamedTuple):
    table_name: str
    rows: pl.LazyFrame
    """As a reader gives them, with their `file_id`."""
    now: datetime
    folder: Path
    shard_rows: int
    pieces: int = 1
    """About how many of its size the file has. A big file is split at once, as its day will be."""


class Checked(NamedTuple):
    """Some of a piece's rows, all of one partition."""

    partition: Partition
    files: list[StagedFile]
    rows_by_file: dict[int, int]
    spans: pl.DataFrame


def check_and_stage(piece: Piece) -> tuple[list[Checked], pl.DataFrame]:
    """Write the rows that pass the row rules to scratch files, and give the rejects."""
    table, staged, rejects = INPUTS[piece.table_name], list[Checked](), [FOUND_REJECTS.to_frame()]
    rows = number_events(piece.rows) if table is EVENTS else piece.rows
    for batch in rows.collect_batches(chunk_size=_BATCH_ROWS):
        batch = apply_row_rules(table, batch, piece.now)
        if batch["fault"].count():
            rejects.append(_as_rejects(table, batch.drop_nulls("fault"), kept=False))
            batch = batch.filter(pl.col("fault").is_null())
        if batch["bad_cells"].count():
            rejects.append(_as_rejects(table, batch.drop_nulls("bad_cells"), kept=True))
        types = {n: dtype for n, dtype in STORED[table.name].schema.items() if n in batch.columns}
        for name, part in _by_partition(table, batch.select(list(types)).cast(pl.Schema(types))):
            expected = len(part) * piece.pieces if table in DATED else 0
            shards = len(shards_for(expected, most_rows(table, piece.shard_rows)))
            files = write_by_shard(part, shards, piece.folder / str(len(staged)))
            counts = dict(part["file_id"].value_counts().rows())
            staged.append(Checked(Partition(table.name, name), files, counts, _spans(table, part)))
    return staged, pl.concat(rejects, how="diagonal")


def _by_partition(table: Table, rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    if rows.is_empty():
        return
    if table.name not in DAY_COLUMNS:
        yield UNDATED, rows
        return
    ts = pl.col(DAY_COLUMNS[table.name])
    first, last = rows.select(first=ts.min().dt.date(), last=ts.max().dt.date()).row(0)
    if first == last:
        yield str(first), rows
        return
    days = rows.with_columns(day=ts.dt.date()).partition_by("day", as_dict=True, include_key=False)
    yield from ((str(day), part) for (day,), part in days.items())


def _spans(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    if table not in DATED:
        return SPANS.to_frame()
    key, ts = pl.col("file_id", "device", "ts"), pl.col("ts")
    spans = (
        rows.select(key)
        .filter(differs_from_previous(key))
        .group_by("file_id", "device")
        .agg(table_name=pl.lit(table.name), first_ts=ts.min(), last_ts=ts.max())
    )
    return spans[SPANS.names()]


def _as_rejects(table: Table, faulty: pl.DataFrame, kept: bool) -> pl.DataFrame:
    """Rows that were `kept` give a reject for each bad cell."""
    given = [name for name in table.names if name in faulty.columns]
    cells = (pl.format(f"{name}={{}}", pl.col(name).cast(TEXT)) for name in given)
    text, fault = pl.concat_str(cells, separator=" ", ignore_nulls=True), pl.col("fault")
    rejects = faulty.with_columns(text=text, table_name=pl.lit(table.name))
    if kept:
        rejects = rejects.with_columns(fault=pl.col("bad_cells").str.split("\n")).explode("fault")
        rejects = rejects.with_columns(reason=fault + KEPT, kind=pl.lit(WarningKind.BAD_VALUES))
    else:
        reason = fault.str.replace_all("\n", "; ")
        rejects = rejects.with_columns(reason=reason, kind=warning_for(fault))
    rejects = rejects if table in DATED else rejects.drop("kind")
    types = {name: dtype for name, dtype in FOUND_REJECTS.items() if name in rejects.columns}
    return rejects.select(pl.col(name).cast(dtype) for name, dtype in types.items())

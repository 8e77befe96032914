"""Rows that wait in scratch files to be merged into the lake.

Names are most of a sample's bytes, and a port's lanes share them. So a file holds two frames: the
numbers of each row, and the texts of each run of rows. Only a sorted shard joins them again.
"""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import polars as pl
import pyarrow as pa

from flapcast.storage.shards import Shard, shard_indexes
from flapcast.storage.sorting import Indexes, differs_from_previous, in_key_order, key_order, ranks
from flapcast.tables.schema import Table


class StagedFile(NamedTuple):
    path: Path
    shard: Shard
    rows: int
    last_ts: datetime | None
    text_bytes: int
    """Where the numbers start."""


def write_by_shard(rows: pl.DataFrame, shards: int, folder: Path) -> list[StagedFile]:
    if rows.is_empty():
        return []
    folder.mkdir(parents=True, exist_ok=True)
    rows = rows.select(column.name for column in rows if column.count())
    text = pl.selectors.string() | pl.selectors.by_name("file_id")
    starts = rows.select(differs_from_previous(text) | (pl.row_index() == 0))
    first_rows = starts.to_series().arg_true()
    lengths = np.diff(first_rows.to_numpy(), append=len(rows))
    texts = rows.select(text)[first_rows].with_columns(run_length=lengths.astype(np.uint32))
    numbers = rows.with_columns(row=True).drop(text)  # Without a column it would have no rows.
    if shards == 1:
        return [_write(folder, Shard(), texts, numbers)]
    indexes = shard_indexes(texts["device"], shards).to_numpy()
    texts_of, numbers_of = _by(texts, indexes), _by(numbers, np.repeat(indexes, lengths))
    return [_write(folder, Shard(n, shards), texts_of[n], numbers_of[n]) for n in sorted(texts_of)]


def read_in_key_order(table: Table, files: Sequence[StagedFile]) -> pl.DataFrame:
    """The key, and the columns that any row has a value for."""
    if not files:
        return table.frame()[list(table.key)]
    texts, numbers, run = _read(files)
    for name in set(table.key) - {*texts.columns, *numbers.columns}:
        numbers = numbers.with_columns(pl.lit(None, table.schema[name]).alias(name))
    if "ts" not in table.key:
        return in_key_order(numbers.hstack(texts[run]), table.key)
    key = [ranks(texts[n])[run] if n in texts.columns else ranks(numbers[n]) for n in table.key]
    order = key_order(key)
    return numbers[order].hstack(texts[run[order]])


def read(file: StagedFile) -> pl.DataFrame:
    texts, numbers, run = _read([file])
    return numbers.hstack(texts[run])


def _by(rows: pl.DataFrame, indexes: Indexes) -> dict[int, pl.DataFrame]:
    parts = rows.with_columns(shard=indexes).partition_by("shard", as_dict=True, include_key=False)
    return {index: part for (index,), part in parts.items()}


def _write(folder: Path, shard: Shard, texts: pl.DataFrame, numbers: pl.DataFrame) -> StagedFile:
    with (path := folder / f"{shard.index}.arrow").open("wb") as file:
        texts.write_ipc_stream(file)
        text_bytes = file.tell()
        numbers.write_ipc_stream(file)
    last_ts = cast(datetime, numbers["ts"].max()) if "ts" in numbers.columns else None
    return StagedFile(path, shard, len(numbers), last_ts, text_bytes)


def _read(files: Sequence[StagedFile]) -> tuple[pl.DataFrame, pl.DataFrame, Indexes]:
    """The texts, the numbers, and for each row of those the row of its texts."""
    frames = []
    for staged in files:
        content = pa.memory_map(str(staged.path)).read_buffer()
        streams = (content[: staged.text_bytes], content[staged.text_bytes :])
        frames.append([pl.DataFrame(pa.ipc.open_stream(each).read_all()) for each in streams])
    texts, numbers = (
        pl.concat(of, how="diagonal", rechunk=True) for of in zip(*frames, strict=True)
    )
    run = np.repeat(np.arange(len(texts), dtype=np.uint32), texts["run_length"].to_numpy())
    return texts.drop("run_length"), numbers.drop("row"), run

"""Splitting a day's rows by device, so that a shard bounds memory."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from flapcast.tables.inputs import COUNTERS
from flapcast.tables.schema import Table


@dataclass(frozen=True)
class Shard:
    """The devices whose name's CRC-32 leaves `index` when divided by `count`.

    Counts are powers of two, so of two shards that overlap, one holds the other.
    """

    index: int = 0
    count: int = 1
    part: int = 0
    """From 1 for the files that were appended to a day, and have yet to be merged into it."""

    @classmethod
    def of_file(cls, path: Path) -> Self:
        number, count, *part = map(int, re.findall(r"\d+", path.name))
        return cls(number - 1, count, *part)

    @property
    def file_name(self) -> str:
        appended = f"+{self.part:03}" if self.part else ""
        return f"{self.index + 1:03}-of-{self.count:03}{appended}.parquet"

    def overlaps(self, other: "Shard") -> bool:
        return (self.index - other.index) % min(self.count, other.count) == 0

    def own_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(shard_indexes(rows["device"], self.count) == self.index)


WHOLE = Shard()


def most_rows(table: Table, shard_rows: int) -> int:
    """A row of counters takes twice the memory of any other."""
    return shard_rows // 2 if table.name == COUNTERS.name else shard_rows


def shards_for(amount: int, each: int) -> list[Shard]:
    count = 1 << max(0, (amount - 1) // each).bit_length()
    return [Shard(index, count) for index in range(count)]


def files_by_shard(files: list[Path]) -> dict[Shard, list[Path]]:
    """Days may differ in their shards. Each of the coarsest has all the rows of its devices."""
    shards = [Shard.of_file(file) for file in files]
    count = min((shard.count for shard in shards), default=1)
    groups: dict[Shard, list[Path]] = {shard: [] for shard in shards_for(count, 1)}
    for file, shard in zip(files, shards, strict=True):
        groups[Shard(shard.index % count, count)].append(file)
    return groups


def shard_indexes(devices: pl.Series, count: int) -> pl.Series:
    """A device's rows mostly follow each other, so its name is looked up once for all those."""
    if devices.is_empty():
        return pl.Series(dtype=pl.UInt32)
    runs = devices.rle().struct.unnest()
    names = runs["value"].unique()
    found = [zlib.crc32(name.encode()) % count for name in names]
    indexes = runs["value"].replace_strict(names, found, return_dtype=pl.UInt32)
    return pl.Series(np.repeat(indexes.to_numpy(), runs["len"].to_numpy()))

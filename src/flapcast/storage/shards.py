"""Splitting a day's rows by device, so that a shard bounds memory."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl


@dataclass(frozen=True)
class Shard:
    """The devices whose name's CRC-32 leaves `index` when divided by `count`.

    Counts are powers of two, so of two shards that overlap, one holds the other.
    """

    index: int = 0
    count: int = 1

    @classmethod
    def of_file(cls, path: Path) -> Self:
        number, count = map(int, path.stem.split("-of-"))
        return cls(number - 1, count)

    @property
    def file_name(self) -> str:
        return f"{self.index + 1:03}-of-{self.count:03}.parquet"

    def overlaps(self, other: "Shard") -> bool:
        return (self.index - other.index) % min(self.count, other.count) == 0

    def holds(self) -> pl.Expr:
        return shard_index(self.count) == self.index


WHOLE = Shard()


def shards_for(amount: int, each: int) -> list[Shard]:
    count = 1 << max(0, (amount - 1) // each).bit_length()
    return [Shard(index, count) for index in range(count)]


def shard_index(count: int) -> pl.Expr:
    """Of each row's `device`."""

    def indexes(devices: pl.Series) -> pl.Series:
        names = devices.unique().drop_nulls()
        found = [zlib.crc32(name.encode()) % count for name in names]
        return devices.replace_strict(names, found, default=0, return_dtype=pl.UInt32)

    if count == 1:
        return pl.lit(0)
    return pl.col("device").map_batches(indexes, pl.UInt32, is_elementwise=True)

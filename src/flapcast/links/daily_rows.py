"""A daily rollup from which a few days can be read without opening the other days' files."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Self

import polars as pl

from flapcast.storage.lake import Lake, scan_files
from flapcast.tables.schema import Table

Step = Callable[[pl.LazyFrame], pl.LazyFrame]


@dataclass(frozen=True)
class StoredDays:
    table: Table
    files: dict[date, list[Path]]

    def scan(self, days: Iterable[date]) -> pl.LazyFrame:
        return scan_files(self.table, [file for day in days for file in self.files.get(day, ())])


@dataclass(frozen=True)
class DailyRows:
    source: StoredDays | pl.LazyFrame
    steps: tuple[Step, ...] = ()
    """What is done to the rows on reading. None compares one day with another."""

    @classmethod
    def stored(cls, lake: Lake, table: Table, before: date) -> Self:
        files: dict[date, list[Path]] = {}
        for file in lake.files(table):
            if (day := date.fromisoformat(file.parent.name)) < before:
                files.setdefault(day, []).append(file)
        return cls(StoredDays(table, files))

    def then(self, step: Step) -> Self:
        return replace(self, steps=(*self.steps, step))

    def since(self, first: date) -> pl.LazyFrame:
        if isinstance(self.source, StoredDays):
            return self.scan([day for day in self.source.files if day >= first])
        return self.scan().filter(pl.col("day") >= first)

    def scan(self, days: Collection[date] | None = None) -> pl.LazyFrame:
        """By default every day."""
        if isinstance(rows := self.source, StoredDays):
            rows = rows.scan(rows.files if days is None else sorted(set(days)))
        elif days is not None:
            rows = rows.filter(pl.col("day").is_in(list(days)))
        return reduce(lambda rows, step: step(rows), self.steps, rows)

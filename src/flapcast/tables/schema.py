"""What a table declaration consists of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

TEXT = pl.String()
FLOAT = pl.Float64()
INT = pl.Int32()
COUNT = pl.UInt64()
BOOL = pl.Boolean()
DATE = pl.Date()
TIME = pl.Datetime("us", "UTC")

PORT_KEY = ["device", "port"]
END_KEY = ["link_id", "side"]

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


@dataclass(frozen=True)
class Column:
    name: str
    dtype: pl.DataType
    description: str
    required: bool = False
    bounds: tuple[float, float] | None = None
    """The values that are possible at all."""
    choices: tuple[str, ...] = ()
    typical: tuple[float, float] | None = None
    """Where a fleet's median lies, if the unit is right."""


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def required(self) -> list[str]:
        return [column.name for column in self.columns if column.required]

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    def needs(self, column: Column) -> bool:
        """Whether a row is worthless if this cell is bad."""
        return column.required or column.name in self.key

    def frame(self, rows: Iterable[Mapping[str, Any]] = ()) -> pl.DataFrame:
        """Rows as a frame of this table, with null for what they leave out."""
        return pl.DataFrame(list(rows), schema=self.schema)

    def conform(self, frame: Frame) -> Frame:
        """Exactly this table's columns, in its order and types; absent ones are null."""
        present = frame.collect_schema()
        return frame.with_columns(
            (pl.col(name) if name in present else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in self.schema.items()
            if present.get(name) != dtype
        ).select(self.names)


def one_of(values: Iterable[str]) -> str:
    return f"One of {', '.join(values)}."


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)

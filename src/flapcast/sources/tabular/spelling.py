"""How a file writes its dates and numbers, told from its first rows."""

from collections.abc import Iterable

import polars as pl

from flapcast.errors import RefusedError
from flapcast.settings.sources import MappingSettings
from flapcast.sources.reader import Source
from flapcast.sources.stamps import YEAR_LAST
from flapcast.sources.tabular.cells import Spelling
from flapcast.sources.tabular.numbers import uses_decimal_comma
from flapcast.sources.tabular.units import conversion
from flapcast.tables.schema import FLOAT, TEXT, TIME, Column

_SAMPLE_ROWS = 500


def spelling_of(
    frame: pl.LazyFrame,
    columns: list[Column],
    mapping: MappingSettings | None,
    source: Source,
    *,
    semicolons: bool,
) -> Spelling:
    sample = frame.head(_SAMPLE_ROWS).collect()
    texts = [column for column in columns if sample.schema[column.name] == TEXT]
    times = [column.name for column in texts if column.dtype == TIME]
    stamps = _cells(sample, times)
    day_first = source.settings.day_first
    if day_first is None and pl.Series(stamps, dtype=TEXT).str.contains(YEAR_LAST).any():
        day_first = _day_comes_first(frame, times)
    numbers = _cells(sample, (column.name for column in texts if column.dtype == FLOAT))
    words, units = (mapping.words, mapping.units) if mapping else ({}, {})
    return Spelling(
        zone=source.zone,
        day_first=day_first,
        stamp_format=_iso_format(stamps[len(stamps) // 2] if stamps else ""),
        decimal_comma=uses_decimal_comma(numbers, default=semicolons),
        words={theirs.lower(): ours for theirs, ours in words.items()},
        conversions={name: conversion(name, unit) for name, unit in units.items()},
    )


def _cells(sample: pl.DataFrame, names: Iterable[str]) -> list[str]:
    return [cell.strip() for name in names for cell in sample[name] if cell]


def _iso_format(stamp: str) -> str:
    zoned = any(mark in stamp[19:] for mark in "Z+-")
    return f"%Y-%m-%d{'T' if 'T' in stamp[:11] else ' '}%H:%M:%S%.f{'%#z' if zoned else ''}"


def _day_comes_first(frame: pl.LazyFrame, names: list[str]) -> bool | None:
    """A number over 12 anywhere in the file shows which of the two is the day."""
    dates = (
        frame.select("line", *names)
        .unpivot(names, index="line", value_name="stamp")
        .group_by(date=pl.col("stamp").str.strip_chars().str.extract(r"^([\d/-]+)"))
        .agg(pl.col("line").min())
        .with_columns(
            first=pl.col("date").str.extract(YEAR_LAST, 1).cast(pl.Int8),
            second=pl.col("date").str.extract(YEAR_LAST, 2).cast(pl.Int8),
        )
        .filter(pl.col("first") != pl.col("second"))
        .sort("line", "date")
        .collect()
    )
    day_first, month_first = (dates["first"] > 12).any(), (dates["second"] > 12).any()
    if day_first != month_first:
        return day_first
    doubtful = dates.filter(pl.max_horizontal("first", "second") <= 12)
    if doubtful.is_empty():
        return None
    raise RefusedError(
        f"line {doubtful['line'][0]}: the date {doubtful['date'][0]} could be day-first or "
        "month-first; set day_first = true or false under [sources] in flapcast.toml"
    )

"""Cells as typed values. Polars takes the plain spelling, and Python the few cells left over."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl

from flapcast.sources.stamps import parse_stamp
from flapcast.sources.tabular.numbers import parse_number
from flapcast.sources.tabular.units import Conversion
from flapcast.sources.zones import to_utc
from flapcast.tables.schema import COUNT, FLOAT, TEXT, TIME, Column

# NA may be a pod and "none" a note, so text has fewer ways to say nothing than numbers have.
_NO_TEXT = ["", "-", "--", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N"]
_NO_VALUE = [*(word.lower() for word in _NO_TEXT), "na", "n.a.", "<na>", "nat", "nil", "–", "—"]
_NOT_UTF8 = "\ufffd"


@dataclass(frozen=True)
class Spelling:
    """How one file writes its values."""

    zone: ZoneInfo
    day_first: bool | None
    stamp_format: str
    decimal_comma: bool
    words: Mapping[str, str]
    conversions: Mapping[str, Conversion]


def typed(batch: pl.DataFrame, columns: list[Column], spelling: Spelling) -> pl.DataFrame:
    """The batch with these columns in their types, and the first bad cell of a row as its fault."""
    for column in columns:
        cells = batch[column.name]
        values, bad = _convert(cells, column, spelling)
        if bad.any():
            shown = cells.cast(TEXT).str.head(60)
            fault = pl.format(f"{column.name} '{{}}' is not {_expected(column, spelling)}", shown)
            batch = batch.with_columns(fault=pl.coalesce("fault", pl.when(bad).then(fault)))
        batch = batch.with_columns(values.alias(column.name))
    return batch


def _expected(column: Column, spelling: Spelling) -> str:
    if column.name in spelling.conversions:
        return "a number in the unit that the mapping gives"
    kinds = {TEXT: "UTF-8; save the file as UTF-8", TIME: "a date and time", FLOAT: "a number"}
    return kinds.get(column.dtype, "a whole number, zero or more")


def _convert(cells: pl.Series, column: Column, spelling: Spelling) -> tuple[pl.Series, pl.Series]:
    if column.dtype == TEXT:
        values = _text(cells, column, spelling)
        return values, values.str.contains(_NOT_UTF8, literal=True) & column.required
    if column.dtype == TIME:
        values = _times(cells, spelling)
    elif column.dtype == FLOAT:
        values = _floats(cells, column, spelling)
    else:
        values = _whole_numbers(cells, column, spelling)
    if values.null_count() == cells.null_count():
        return values, pl.Series([False])
    said = cells.cast(TEXT).filter(values.is_null()).unique().drop_nulls()
    wrong = said.filter(~said.str.strip_chars().str.to_lowercase().is_in(_NO_VALUE))
    if wrong.is_empty():
        return values, pl.Series([False])
    return values, cells.cast(TEXT).is_in(wrong.implode())


def _text(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    text = pl.first().cast(TEXT).str.strip_chars()
    if cells.dtype.is_float():
        text = text.str.strip_suffix(".0")
    if column.choices:
        text = text.str.to_lowercase().replace(spelling.words).str.replace_all("[ -]", "_")
    values = cells.to_frame().select(text).to_series()
    return values.set(values.is_in(_NO_TEXT), None)


def _floats(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    convert = spelling.conversions.get(column.name)
    unit = "" if convert else column.name.rpartition("_")[2]

    def parse(text: str) -> float | None:
        number = parse_number(text, decimal_comma=spelling.decimal_comma, unit=unit)
        return None if number is None else float(number)

    cells = plain = cells if cells.dtype == FLOAT else cells.cast(TEXT)
    if spelling.decimal_comma and cells.dtype == TEXT:
        # Only seconds reach the thousands that a point may group.
        plain = cells.str.replace_many([",", "."], [".", "?" if unit == "s" else "."])
    values = _completed(plain.cast(FLOAT, strict=False), cells, parse)
    if convert:
        values = pl.select(convert(pl.lit(values))).to_series()
    return values.fill_nan(None)


def _whole_numbers(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    limit = 2**64 if column.dtype == COUNT else 2**31

    def parse(text: str) -> int | None:
        number = parse_number(text, decimal_comma=spelling.decimal_comma)
        whole = number is not None and 0 <= number < limit and number == int(number)
        return int(number) if number is not None and whole else None

    cells = cells if cells.dtype == column.dtype else cells.cast(TEXT)
    return _completed(cells.cast(column.dtype, strict=False), cells, parse)


def _times(cells: pl.Series, spelling: Spelling) -> pl.Series:
    def parse(text: str) -> datetime | None:
        stamp = parse_stamp(text, spelling.day_first)
        if stamp is None or not 1900 < stamp.year < 3000:
            return None
        return stamp.replace(tzinfo=stamp.tzinfo or spelling.zone).astimezone(UTC)

    if isinstance(cells.dtype, pl.Datetime):
        return _in_utc(cells.dt.cast_time_unit("us"), spelling.zone)
    cells = cells.cast(TEXT)
    stamps = cells.str.to_datetime(spelling.stamp_format, time_unit="us", strict=False)
    # Polars would take 01-03-25 for the first century.
    stamps = stamps.set(stamps.dt.year() < 1900, None)
    return _completed(_in_utc(stamps, spelling.zone), cells, parse)


def _in_utc(stamps: pl.Series, zone: ZoneInfo) -> pl.Series:
    if stamps.dtype == pl.Datetime("us", None):
        return pl.select(to_utc(pl.lit(stamps), zone)).to_series()
    return stamps.dt.convert_time_zone("UTC")


def _completed(values: pl.Series, cells: pl.Series, parse: Callable[[str], object]) -> pl.Series:
    if values.null_count() == cells.null_count():
        return values
    left = cells.filter(values.is_null()).unique().drop_nulls()
    parsed = pl.Series([parse(text.strip()) for text in left], dtype=values.dtype)
    if parsed.null_count() == parsed.len():
        return values
    return values.zip_with(values.is_not_null(), cells.replace_strict(left, parsed, default=None))

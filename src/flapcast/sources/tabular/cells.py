"""Cells as typed values. Polars takes the plain spelling, and Python the few cells left over."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from unicodedata import normalize
from zoneinfo import ZoneInfo

import polars as pl

from flapcast.sources.tabular.value_format import Spelling, parse_number
from flapcast.sources.timestamps import parse_stamp
from flapcast.sources.timezones import to_utc
from flapcast.tables.schema import COUNT, FLOAT, TEXT, TIME, Column

# NA may be a pod and "none" a note, so text has fewer ways to say nothing than numbers have.
_NO_TEXT = {"", "-", "--", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N"}
_NO_VALUE = {*map(str.lower, _NO_TEXT), "na", "n.a.", "<na>", "nat", "nil", "–", "—"}
_PLAIN = "^[!-~]([ -~]*[!-~])?$"  # ASCII without space at either end needs no tidying.
_NOT_UTF8 = "\ufffd"


def typed(batch: pl.DataFrame, columns: list[Column], spelling: Spelling) -> pl.DataFrame:
    """The batch with these columns in their types, and the first bad cell of a row as its fault."""
    faults, converted = batch["fault"], []
    for column in columns:
        cells = batch[column.name]
        values, wrong = _convert(cells, column, spelling)
        converted.append(values.alias(column.name))
        if wrong:
            expected = _expected(column, spelling)
            said = {text: f"{column.name} '{text[:60]}' is not {expected}" for text in wrong}
            faults = faults.fill_null(cells.cast(TEXT).replace_strict(said, default=None))
    rows = pl.DataFrame([batch["line"], faults, *converted])
    if all(values.has_nulls() for values in converted):
        return rows.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
    return rows


def _expected(column: Column, spelling: Spelling) -> str:
    if column.name in spelling.conversions:
        return "a number in the unit that the mapping gives"
    kinds = {TEXT: "UTF-8; save the file as UTF-8", TIME: "a date and time", FLOAT: "a number"}
    return kinds.get(column.dtype, "a whole number, zero or more")


def _convert(cells: pl.Series, column: Column, spelling: Spelling) -> tuple[pl.Series, list[str]]:
    """The values, and the distinct cells that should have given one and did not."""
    if column.dtype == TEXT:
        return _texts(cells, column, spelling)
    if column.dtype == TIME:
        values = _times(cells, spelling)
    elif column.dtype == FLOAT:
        values = _floats(cells, column, spelling)
    else:
        values = _whole_numbers(cells, column, spelling)
    if values.null_count() == cells.null_count():
        return values, []
    left = cells.filter(values.is_null()).cast(TEXT).unique().drop_nulls()
    return values, [text for text in left if text.strip().lower() not in _NO_VALUE]


def _texts(cells: pl.Series, column: Column, spelling: Spelling) -> tuple[pl.Series, list[str]]:
    def tidy(text: str) -> str | None:
        text = normalize("NFC", text).replace("\xa0", " ").strip()
        if numeric:
            text = text.removesuffix(".0")
        if column.choices:
            text = re.sub("[ -]", "_", spelling.words.get(text.lower(), text).lower())
        return None if text in _NO_TEXT else text

    numeric, cells = cells.dtype.is_float(), cells.cast(TEXT)
    seen = cells.unique()
    if not (numeric or column.choices):
        seen = seen.filter(~seen.str.contains(_PLAIN) | seen.is_in(list(_NO_TEXT)))
    distinct = seen.drop_nulls().to_list()
    changes = {text: tidied for text in distinct if (tidied := tidy(text)) != text}
    garbled = [text for text in distinct if _NOT_UTF8 in text and column.required]
    return cells.replace(changes) if changes else cells, garbled


def _floats(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    convert = spelling.conversions.get(column.name)
    unit = "" if convert else column.name.rpartition("_")[2]

    def parse(text: str) -> float | None:
        number = parse_number(text, decimal_comma=spelling.decimal_comma, unit=unit)
        return None if number is None else float(number)

    if cells.dtype == pl.Float32:
        values = cells.cast(FLOAT).round_sig_figs(7)
    elif cells.dtype.is_numeric():
        values = cells if cells.dtype == FLOAT else cells.cast(FLOAT)
    else:
        cells = plain = cells.cast(TEXT)
        if spelling.decimal_comma:
            # Only seconds reach the thousands that a point may group.
            plain = cells.str.replace_many([",", "."], [".", "?" if unit == "s" else "."])
        values = _completed(plain.cast(FLOAT, strict=False), cells, parse)
    if convert:
        values = pl.select(convert(pl.lit(values))).to_series()
    return values.fill_nan(None) if math.isnan(values.sum()) else values


def _whole_numbers(cells: pl.Series, column: Column, spelling: Spelling) -> pl.Series:
    limit = 2**64 if column.dtype == COUNT else 2**31

    def parse(text: str) -> int | None:
        # No count is 1.5, so 1.500 has its thousands grouped whatever the file's fractions use.
        for decimal_comma in (spelling.decimal_comma, not spelling.decimal_comma):
            number = parse_number(text, decimal_comma=decimal_comma)
            if number is not None and 0 <= number < limit and number == int(number):
                return int(number)
        return None

    if cells.dtype.is_integer():
        return cells.cast(column.dtype, strict=False)
    cells = cells.cast(TEXT)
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
    if isinstance(first := stamps.min(), datetime) and first.year < 1900:
        stamps = stamps.set(stamps.dt.year() < 1900, None)
    return _completed(_in_utc(stamps, spelling.zone), cells, parse)


def _in_utc(stamps: pl.Series, zone: ZoneInfo) -> pl.Series:
    if stamps.dtype == pl.Datetime("us", None):
        return pl.select(to_utc(pl.lit(stamps), zone)).to_series()
    return stamps if stamps.dtype == TIME else stamps.dt.convert_time_zone("UTC")


def _completed(values: pl.Series, cells: pl.Series, parse: Callable[[str], object]) -> pl.Series:
    if values.null_count() == cells.null_count():
        return values
    left = cells.filter(values.is_null()).unique().drop_nulls()
    parsed = pl.Series([parse(text.strip()) for text in left], dtype=values.dtype)
    if parsed.null_count() == parsed.len():
        return values
    return values.zip_with(values.is_not_null(), cells.replace_strict(left, parsed, default=None))

"""Cells as typed values. Polars parses the common formats, and Python the few cells left."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from unicodedata import normalize
from zoneinfo import ZoneInfo

import polars as pl

from flapcast.sources.reader import joined_lines
from flapcast.sources.tabular.value_formats import ValueFormats, parse_number
from flapcast.sources.timestamps import parse_timestamp
from flapcast.sources.timezones import to_utc
from flapcast.tables.inputs import FLOAT_PORT
from flapcast.tables.schema import COUNT, FLOAT, TEXT, TIME, Column, Table
from flapcast.text import one_line

# NA may be a pod and "none" a note, so text has fewer null markers than numbers have.
_NULL_TEXTS = {"", "-", "--", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N"}
_NULL_VALUES = {*map(str.lower, _NULL_TEXTS), "na", "n.a.", "<na>", "nat", "nil", "–", "—"}
_CLEAN_ASCII = "^[!-~]([ -~]*[!-~])?$"  # ASCII without space at either end needs no cleaning.
_EPOCH_SECONDS = "^1[0-9]{9}$"
_NOT_UTF8 = "\ufffd"
_SAMPLE_CELLS = 500


def convert_types(
    batch: pl.DataFrame, table: Table, columns: list[Column], formats: ValueFormats
) -> pl.DataFrame:
    """The batch with these columns in their types. A bad cell of the key is the row's fault."""
    faults, converted, bad_cells = batch["fault"], [], []
    for column in columns:
        cells = batch[column.name]
        values, invalid = _convert(cells, column, formats)
        converted.append(values.alias(column.name))
        if invalid:
            expected = _expected(column, formats)
            messages = {
                text: f"{column.name} '{one_line(text[:60])}' is not {expected}" for text in invalid
            }
            found = cells.cast(TEXT).replace_strict(messages, default=None)
            if table.needs(column):
                faults = faults.fill_null(found)
            else:
                bad_cells.append(pl.lit(found))
    rows = pl.DataFrame([batch["line"], faults, *converted])
    rows = rows.with_columns(bad_cells=joined_lines(bad_cells))
    if all(values.has_nulls() for values in converted):
        return rows.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
    return rows


def holds_numbers(cells: pl.Series) -> bool | None:
    """Whether at least half of the first filled cells are numbers; None if none is filled."""
    if cells.dtype not in (TEXT, pl.Null):
        return cells.dtype.is_numeric()
    texts = cells.cast(TEXT).drop_nulls()
    texts = texts.filter(~texts.is_in(list(_NULL_TEXTS))).head(_SAMPLE_CELLS).str.strip_chars()
    filled = [text for text in texts if text.lower() not in _NULL_VALUES]
    numbers = sum(parse_number(text, decimal_comma=False) is not None for text in filled)
    return 2 * numbers >= len(filled) if filled else None


def distinct(cells: pl.Series) -> pl.Series:
    """A port's rows repeat their names, and neighbours are quicker to compare than to hash."""
    return cells.filter((cells != cells.shift()).fill_null(True)).unique()


def _expected(column: Column, formats: ValueFormats) -> str:
    if column.name in formats.conversions:
        return "a number in the unit that the mapping gives"
    kinds = {TEXT: "UTF-8; save the file as UTF-8", TIME: "a date and time", FLOAT: "a number"}
    return kinds.get(column.dtype, "a whole number, zero or more")


def _convert(
    cells: pl.Series, column: Column, formats: ValueFormats
) -> tuple[pl.Series, list[str]]:
    """The values, and the distinct cells that should have given one and did not."""
    if column.dtype == TEXT:
        return _texts(cells, column, formats)
    if column.dtype == TIME:
        values = _times(cells, formats)
    elif column.dtype == FLOAT:
        values = _floats(cells, column, formats)
    else:
        values = _whole_numbers(cells, column, formats)
    if values.null_count() == cells.null_count():
        return values, []
    rest = cells.filter(values.is_null()).cast(TEXT).unique().drop_nulls()
    return values, [text for text in rest if text.strip().lower() not in _NULL_VALUES]


def _texts(cells: pl.Series, column: Column, formats: ValueFormats) -> tuple[pl.Series, list[str]]:
    def clean(text: str) -> str | None:
        text = normalize("NFC", text).replace("\xa0", " ").strip()
        if numeric or (is_label and re.match(FLOAT_PORT, text)):
            text = text.removesuffix(".0")
        if column.choices:
            text = re.sub("[ -]", "_", formats.words.get(text.lower(), text).lower())
        return None if text in _NULL_TEXTS else text

    numeric, cells = cells.dtype.is_float(), cells.cast(TEXT)
    is_label = column.name.endswith(("port", "date_code", "job_id", "raw_id", "step_id"))
    seen = distinct(cells)
    if not (numeric or column.choices):
        odd = ~seen.str.contains(_CLEAN_ASCII) | seen.is_in(list(_NULL_TEXTS))
        seen = seen.filter(odd | seen.str.contains(FLOAT_PORT) if is_label else odd)
    texts = seen.drop_nulls().to_list()
    changes = {text: cleaned for text in texts if (cleaned := clean(text)) != text}
    garbled = [text for text in texts if _NOT_UTF8 in text and column.required]
    return cells.replace(changes) if changes else cells, garbled


def _floats(cells: pl.Series, column: Column, formats: ValueFormats) -> pl.Series:
    convert = formats.conversions.get(column.name)
    unit = "" if convert else column.name.rpartition("_")[2]

    def parse(text: str) -> float | None:
        number = parse_number(text, decimal_comma=formats.decimal_comma, unit=unit)
        return None if number is None else float(number)

    if cells.dtype == pl.Float32:
        values = cells.cast(FLOAT).round_sig_figs(7)
    elif cells.dtype.is_numeric():
        values = cells if cells.dtype == FLOAT else cells.cast(FLOAT)
    else:
        cells = plain = cells.cast(TEXT)
        if formats.decimal_comma:
            may_group = column.name.endswith("_s") or column.name in formats.in_small_units
            plain = cells.str.replace_many([",", "."], [".", "?" if may_group else "."])
        values = _parse_rest(plain.cast(FLOAT, strict=False), cells, parse)
    if convert:
        values = pl.select(convert(pl.lit(values))).to_series()
    return values.fill_nan(None) if math.isnan(values.sum()) else values


def _whole_numbers(cells: pl.Series, column: Column, formats: ValueFormats) -> pl.Series:
    limit = 2**64 if column.dtype == COUNT else 2**31

    def parse(text: str) -> int | None:
        # No count is 1.5, so 1.500 has its thousands grouped whatever the file's fractions use.
        for decimal_comma in (formats.decimal_comma, not formats.decimal_comma):
            number = parse_number(text, decimal_comma=decimal_comma)
            if number is not None and 0 <= number < limit and number == int(number):
                return int(number)
        return None

    if cells.dtype.is_integer():
        return cells.cast(column.dtype, strict=False)
    cells = cells.cast(TEXT)
    return _parse_rest(cells.cast(column.dtype, strict=False), cells, parse)


def _times(cells: pl.Series, formats: ValueFormats) -> pl.Series:
    def parse(text: str) -> datetime | None:
        timestamp = parse_timestamp(text, formats.day_first)
        if timestamp is None or not 1900 < timestamp.year < 3000:
            return None
        return timestamp.replace(tzinfo=timestamp.tzinfo or formats.zone).astimezone(UTC)

    if isinstance(cells.dtype, pl.Datetime):
        return _in_utc(cells.dt.cast_time_unit("us"), formats.zone)
    cells = cells.cast(TEXT)
    timestamps = cells.str.to_datetime(formats.timestamp_format, time_unit="us", strict=False)
    # Polars would take 01-03-25 for the first century.
    if isinstance(first := timestamps.min(), datetime) and first.year < 1900:
        timestamps = timestamps.set(timestamps.dt.year() < 1900, None)
    timestamps = _in_utc(timestamps, formats.zone)
    if timestamps.null_count() > cells.null_count():
        seconds = cells.str.extract(_EPOCH_SECONDS, 0).cast(pl.Int64)
        timestamps = timestamps.fill_null((seconds * 1_000_000).cast(TIME))
    return _parse_rest(timestamps, cells, parse)


def _in_utc(timestamps: pl.Series, zone: ZoneInfo) -> pl.Series:
    if timestamps.dtype == pl.Datetime("us", None):
        return pl.select(to_utc(pl.lit(timestamps), zone)).to_series()
    return timestamps if timestamps.dtype == TIME else timestamps.dt.convert_time_zone("UTC")


def _parse_rest(values: pl.Series, cells: pl.Series, parse: Callable[[str], object]) -> pl.Series:
    if values.null_count() == cells.null_count():
        return values
    rest = cells.filter(values.is_null()).unique().drop_nulls()
    parsed = pl.Series([parse(text.strip()) for text in rest], dtype=values.dtype)
    if parsed.null_count() == parsed.len():
        return values
    return values.zip_with(values.is_not_null(), cells.replace_strict(rest, parsed, default=None))

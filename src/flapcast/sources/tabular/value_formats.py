"""How a file writes its dates and numbers, detected from its first rows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from unicodedata import normalize
from zoneinfo import ZoneInfo

import polars as pl

from flapcast.errors import RefusedError
from flapcast.settings.sources import MappingSettings
from flapcast.sources.reader import Source
from flapcast.sources.tabular.header import COLUMNS
from flapcast.sources.tabular.units import Conversion, conversion, is_small
from flapcast.sources.timestamps import YEAR_LAST
from flapcast.tables.schema import FLOAT, TEXT, TIME

_SAMPLE_ROWS = 500
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?"
_GROUPED_BY = {
    ",": re.compile(_GROUPED.format(",", r"\.")),
    ".": re.compile(_GROUPED.format(r"\.", ",")),
}
ACCOUNTING_NEGATIVE = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
_SPACERS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")


@dataclass(frozen=True)
class ValueFormats:
    zone: ZoneInfo
    day_first: bool | None
    timestamp_format: str
    decimal_comma: bool
    words: Mapping[str, str]
    conversions: Mapping[str, Conversion]
    in_small_units: set[str]
    """Beside seconds, only these columns are large enough to have their thousands grouped."""


def detect_formats(
    first: pl.DataFrame,
    batches: Iterable[pl.DataFrame],
    mapping: MappingSettings | None,
    source: Source,
    *,
    semicolons: bool,
) -> ValueFormats:
    """All the batches are read only if the first has dates such as 01/02/2025."""
    timestamps = _sample(first, TIME)
    day_first = source.settings.day_first
    if day_first is None and any(map(YEAR_LAST.match, timestamps)):
        day_first = _detect_day_first(batches)
    words, units = (mapping.words, mapping.units) if mapping else ({}, {})
    return ValueFormats(
        zone=source.zone,
        day_first=day_first,
        timestamp_format=_iso_format(timestamps[len(timestamps) // 2] if timestamps else ""),
        decimal_comma=_uses_decimal_comma(_sample(first, FLOAT), default=semicolons),
        words={word.lower(): canonical for word, canonical in words.items()},
        conversions={name: conversion(name, unit) for name, unit in units.items()},
        in_small_units={name for name, unit in units.items() if is_small(unit)},
    )


def _text_columns(batch: pl.DataFrame, dtype: pl.DataType) -> list[pl.Series]:
    canonical = (cells for cells in batch if cells.name in COLUMNS and cells.dtype == TEXT)
    return [cells for cells in canonical if COLUMNS[cells.name].dtype == dtype]


def _sample(batch: pl.DataFrame, dtype: pl.DataType) -> list[str]:
    columns = _text_columns(batch, dtype)
    return [cell.strip() for cells in columns for cell in cells.head(_SAMPLE_ROWS) if cell]


def _iso_format(timestamp: str) -> str:
    zoned = re.search(r":\d\d(\.\d+)?[Z+-]", timestamp)
    return f"%Y-%m-%d{'T' if 'T' in timestamp[:11] else ' '}%H:%M:%S%.f{'%#z' if zoned else ''}"


def _detect_day_first(batches: Iterable[pl.DataFrame]) -> bool | None:
    """A number over 12 anywhere in the file shows which of the two is the day."""
    evidence, ambiguous = set(), []
    for batch in batches:
        for cells in _text_columns(batch, TIME):
            dates = cells.str.extract(r"^\s*([\d/-]+)")
            for i in dates.arg_unique():
                if found := YEAR_LAST.match(dates[i] or ""):
                    first, second = map(int, found.groups())
                    if max(first, second) > 12:
                        evidence.add(first > 12)
                    elif first != second:
                        ambiguous.append((batch["line"][i], dates[i]))
    if len(evidence) == 1:
        return evidence.pop()
    if ambiguous:
        line, date = min(ambiguous)
        raise RefusedError(
            f"line {line}: the date {date} could be day-first or month-first; "
            "set day_first = true or false under [sources] in flapcast.toml"
        )
    return None


def parse_number(text: str, *, decimal_comma: bool, unit: str = "") -> Decimal | None:
    """decimal_comma decides 1,234 and 1.234; every other format is unambiguous."""
    text = _SPACERS.sub("", normalize("NFKC", text).lower().replace("−", "-").replace("–", "-"))
    text = text.removesuffix(unit).rstrip(" °")
    text = ACCOUNTING_NEGATIVE.sub(r"-\1\2", text)
    if text.replace(" ", "") in ("-inf", "-infinity", "-∞"):
        return Decimal("-inf")
    for mark in (".", ",") if decimal_comma else (",", "."):
        may_group = mark == ("." if decimal_comma else ",") or len(re.findall("[.,]", text)) > 1
        if may_group and _GROUPED_BY[mark].fullmatch(text):
            text = text.replace(mark, "")
            break
    text = text.replace(",", ".")
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _uses_decimal_comma(cells: list[str], default: bool) -> bool:
    """A majority vote of the cells whose mark cannot be a thousands separator."""

    def votes(mark: str, other: str) -> int:
        fraction = re.compile(rf"[+−-]?[\d{other}]*[{mark}]\d+([eE][+-]?\d+)?")
        fractions = filter(fraction.fullmatch, cells)
        return sum(not _GROUPED_BY[mark].fullmatch(cell) for cell in fractions)

    commas, points = votes(",", "."), votes(".", ",")
    return default if commas == points else commas > points

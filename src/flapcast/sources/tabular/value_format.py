"""How a file writes its dates and numbers, told from its first rows."""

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
from flapcast.sources.tabular.units import Conversion, conversion
from flapcast.sources.timestamps import YEAR_LAST
from flapcast.tables.schema import FLOAT, TEXT, TIME

_SAMPLE_ROWS = 500
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?"
_GROUPED_BY = {
    ",": re.compile(_GROUPED.format(",", r"\.")),
    ".": re.compile(_GROUPED.format(r"\.", ",")),
}
_ACCOUNTANTS_MINUS = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
_SPACERS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")


@dataclass(frozen=True)
class Spelling:
    """How one file writes its values."""

    zone: ZoneInfo
    day_first: bool | None
    stamp_format: str
    decimal_comma: bool
    words: Mapping[str, str]
    conversions: Mapping[str, Conversion]


def spelling_of(
    first: pl.DataFrame,
    batches: Iterable[pl.DataFrame],
    mapping: MappingSettings | None,
    source: Source,
    *,
    semicolons: bool,
) -> Spelling:
    """All the batches are read only if the first has dates such as 01/02/2025."""
    stamps = _sample(first, TIME)
    day_first = source.settings.day_first
    if day_first is None and any(map(YEAR_LAST.match, stamps)):
        day_first = _day_comes_first(batches)
    words, units = (mapping.words, mapping.units) if mapping else ({}, {})
    return Spelling(
        zone=source.zone,
        day_first=day_first,
        stamp_format=_iso_format(stamps[len(stamps) // 2] if stamps else ""),
        decimal_comma=uses_decimal_comma(_sample(first, FLOAT), default=semicolons),
        words={theirs.lower(): ours for theirs, ours in words.items()},
        conversions={name: conversion(name, unit) for name, unit in units.items()},
    )


def _still_text(batch: pl.DataFrame, dtype: pl.DataType) -> list[pl.Series]:
    ours = (cells for cells in batch if cells.name in COLUMNS and cells.dtype == TEXT)
    return [cells for cells in ours if COLUMNS[cells.name].dtype == dtype]


def _sample(batch: pl.DataFrame, dtype: pl.DataType) -> list[str]:
    columns = _still_text(batch, dtype)
    return [cell.strip() for cells in columns for cell in cells.head(_SAMPLE_ROWS) if cell]


def _iso_format(stamp: str) -> str:
    zoned = re.search(r":\d\d(\.\d+)?[Z+-]", stamp)
    return f"%Y-%m-%d{'T' if 'T' in stamp[:11] else ' '}%H:%M:%S%.f{'%#z' if zoned else ''}"


def _day_comes_first(batches: Iterable[pl.DataFrame]) -> bool | None:
    """A number over 12 anywhere in the file shows which of the two is the day."""
    proofs, doubts = set(), []
    for batch in batches:
        for cells in _still_text(batch, TIME):
            dates = cells.str.extract(r"^\s*([\d/-]+)")
            for at in dates.arg_unique():
                if found := YEAR_LAST.match(dates[at] or ""):
                    first, second = map(int, found.groups())
                    if max(first, second) > 12:
                        proofs.add(first > 12)
                    elif first != second:
                        doubts.append((batch["line"][at], dates[at]))
    if len(proofs) == 1:
        return proofs.pop()
    if doubts:
        line, date = min(doubts)
        raise RefusedError(
            f"line {line}: the date {date} could be day-first or month-first; "
            "set day_first = true or false under [sources] in flapcast.toml"
        )
    return None


def parse_number(text: str, *, decimal_comma: bool, unit: str = "") -> Decimal | None:
    """decimal_comma settles 1,234 and 1.234; every other spelling speaks for itself."""
    text = _SPACERS.sub("", normalize("NFKC", text).lower().replace("−", "-").replace("–", "-"))
    text = text.removesuffix(unit).rstrip(" °")
    text = _ACCOUNTANTS_MINUS.sub(r"-\1\2", text)
    if text.replace(" ", "") in ("-inf", "-infinity", "-∞"):
        return Decimal("-inf")
    for mark in (".", ",") if decimal_comma else (",", "."):
        settled = mark == ("." if decimal_comma else ",") or len(re.findall("[.,]", text)) > 1
        if settled and _GROUPED_BY[mark].fullmatch(text):
            text = text.replace(mark, "")
            break
    text = text.replace(",", ".")
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def uses_decimal_comma(cells: list[str], default: bool) -> bool:
    """By the cells whose mark cannot be one that groups thousands."""

    def votes(mark: str, other: str) -> int:
        fraction = re.compile(rf"[+−-]?[\d{other}]*[{mark}]\d+([eE][+-]?\d+)?")
        return sum(
            bool(fraction.fullmatch(cell)) and not _GROUPED_BY[mark].fullmatch(cell)
            for cell in cells
        )

    commas, points = votes(",", "."), votes(".", ",")
    return default if commas == points else commas > points

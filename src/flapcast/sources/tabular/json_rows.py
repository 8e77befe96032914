"""Rows as JSON objects: one a line, or in an array."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.limits import check_lines
from flapcast.sources.reader import Format, Rows, Source
from flapcast.sources.tabular.header import HEADER_ROWS, likeness, squashed
from flapcast.sources.tabular.sheet import Sheet, read_sheet

# Numbers stay text, so that a counter keeps its 64 bits and port 1.10 its zero.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_BETWEEN_ROWS = re.compile(r"[\s,\[\]]*")
_BATCH_ROWS = 50_000
_MAX_KEYS = 1000


def _decoded(text: str) -> object:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        return error


def _is_row(value: object, source: Source) -> bool:
    if not isinstance(value, dict):
        return False
    flat = [key for key, cell in value.items() if not isinstance(cell, dict | list)]
    return likeness(flat, source.settings) > 0


def _is_json_lines(source: Source) -> bool:
    lines = source.head.split("\n", HEADER_ROWS)[:HEADER_ROWS]
    return not source.head.lstrip().startswith("[") and any(
        _is_row(_decoded(text), source) for text in lines if text.lstrip().startswith("{")
    )


def _is_array(source: Source) -> bool:
    if not source.head.lstrip().startswith(("[", "{")):
        return False
    try:
        return any(_is_row(value, source) for _, value in islice(_values(source.head), 5))
    except json.JSONDecodeError:
        return False


def _lines(source: Source) -> Iterator[tuple[int, object]]:
    check_lines(source.plain)
    with source.plain.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(file, 1):
            if text.strip():
                yield number, _decoded(text)


def _values(text: str) -> Iterator[tuple[int, object]]:
    """An array's members, each with the line on which it starts."""
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_ROWS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        value, end = _DECODER.raw_decode(text, start)
        yield line, value
    if text.lstrip().startswith("[") and "]" not in text[end:]:
        raise json.JSONDecodeError("Expecting ']'", text, len(text))


def _read(values: Iterable[tuple[int, object]], source: Source) -> Iterator[Rows]:
    header: list[str] = []
    positions: dict[str, str] = {}

    def position(key: str) -> str:
        if len(positions) >= _MAX_KEYS:
            raise RefusedError(f"its rows have over {_MAX_KEYS} different keys, which is the limit")
        known = [squashed(name) for name in header]
        if squashed(key) not in known:
            header.append(key)
            known.append(squashed(key))
        return positions.setdefault(key, str(known.index(squashed(key))))

    def row(line: int, value: object) -> dict[str, object]:
        if not isinstance(value, dict):
            return {"line": line, "fault": "the row is not a whole JSON object"}
        return {"line": line} | {
            positions.get(key) or position(key): cell if cell is None else str(cell)
            for key, cell in value.items()
        }

    rows, batches = (row(line, value) for line, value in values), []
    while batch := list(islice(rows, _BATCH_ROWS)):
        cells = {str(at): pl.String for at in range(len(header))}
        batches.append(pl.DataFrame(batch, schema={"line": pl.UInt32, "fault": pl.String} | cells))
    if not header:
        raise RefusedError("holds no JSON objects")
    return read_sheet(Sheet(header, pl.concat(batches, how="diagonal").lazy()), source)


JSON_LINES = Format(
    "jsonl",
    "A table as JSON Lines",
    _is_json_lines,
    lambda source: _read(_lines(source), source),
)
JSON = Format(
    "json",
    "A table as a JSON array of rows",
    _is_array,
    lambda source: _read(_values(source.text), source),
)

"""Rows as JSON objects: one a line, or in an array."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.limits import check_columns
from flapcast.sources.lines import blocks, cut_line_warning, is_one_block, unfinished_line
from flapcast.sources.reader import Format, Item, Source
from flapcast.sources.tabular.header import HEADER_ROWS, header_score, normalize_name
from flapcast.sources.tabular.sheet import Sheet, Types, read_sheet, with_line_numbers

# Numbers stay text, so that a counter keeps its 64 bits and port 1.10 its zero.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_OPENING = re.compile(r"^[ \t]*(?:\[\s*)?\{", re.MULTILINE)
_BETWEEN_ROWS = re.compile(r"[\s,\[\]]*")
_BATCH_ROWS = 50_000


class Batch(NamedTuple):
    line_info: pl.DataFrame
    """`line` and `fault`."""
    cells: pl.DataFrame
    """Under the file's keys."""


def _decode(text: str) -> object:
    try:
        return _DECODER.decode(text)
    except (json.JSONDecodeError, RecursionError):
        return None


def _is_row(value: object, source: Source) -> bool:
    if not isinstance(value, dict):
        return False
    flat = [key for key, cell in value.items() if not isinstance(cell, dict | list)]
    return header_score(flat, source.settings) > 0


def _is_json_lines(source: Source) -> bool:
    opening = _OPENING.search(source.head)
    if opening is None or "[" in opening[0]:
        return False
    lines = source.head.split("\n", HEADER_ROWS)[:HEADER_ROWS]
    return any(_is_row(_decode(text), source) for text in lines if text.lstrip().startswith("{"))


def _is_array(source: Source) -> bool:
    try:
        return any(_is_row(value, source) for _, value in islice(_values(source.head), 5))
    except json.JSONDecodeError:
        return False


def _values(text: str) -> Iterator[tuple[int, object]]:
    """An array's members, each with the line on which it starts. Prompts may surround it."""
    opening = _OPENING.search(text)
    if opening is None:
        return
    line, start, end = 1, 0, opening.start()
    while (gap := _BETWEEN_ROWS.match(text, end)) and gap.end() < len(text):
        if "]" in gap[0] and text[gap.end()] != "{":
            return
        line += text.count("\n", start, gap.end())
        start = gap.end()
        value, end = _DECODER.raw_decode(text, start)
        yield line, value
    if "[" in opening[0] and "]" not in text[end:]:
        raise json.JSONDecodeError("Expecting ']'", text, len(text))


def _batch(values: Iterable[tuple[int, object]]) -> Batch:
    lines, faults, rows, keys = [], [], [], dict[str, object]()
    for line, value in values:
        row = value if isinstance(value, dict) else {}
        lines.append(line)
        faults.append(None if row is value else "the row is not a whole JSON object")
        rows.append(row)
        keys |= row
        check_columns(len(keys))
    cells = {key: [None if row.get(key) is None else str(row[key]) for row in rows] for key in keys}
    return Batch(
        pl.DataFrame({"line": lines, "fault": faults}, {"line": pl.UInt32, "fault": pl.String}),
        pl.DataFrame(cells, dict.fromkeys(keys, pl.String)),
    )


def _line_batches(source: Source) -> Iterator[Batch]:
    line = 1
    for block in blocks(source):
        count = block.count(b"\n")
        if (cells := _parse_flat(block, count)) is not None:
            yield Batch(with_line_numbers(pl.DataFrame(height=count), line), cells)
        else:
            texts = enumerate(block.decode(errors="replace").split("\n"), line)
            yield _batch((number, _decode(text)) for number, text in texts if text.strip())
        line += count


def _parse_flat(block: bytes, count: int) -> pl.DataFrame | None:
    """Polars' reading of a block with one flat object on each line, and few keys in all."""
    if block.count(b"{") == count and b"[" not in block:
        with suppress(pl.exceptions.PolarsError):
            keys = pl.scan_ndjson(block, infer_schema_length=None).collect_schema()
            check_columns(len(keys))
            cells = pl.read_ndjson(block, schema=keys)
            return cells if cells.height == count else None
    return None


def _array_batches(source: Source) -> Iterator[Batch]:
    values = _values(source.text)
    while rows := list(islice(values, _BATCH_ROWS)):
        yield _batch(rows)


def _read(read: Callable[[Source], Iterator[Batch]], source: Source) -> Iterator[Item]:
    """Any row may bring a new key, so a large file is read once for its keys alone."""
    small = is_one_block(source)
    cached = list(read(source)) if small else None
    names: dict[str, str] = {}
    for batch in cached or read(source):
        names = {normalize_name(key): key for key in batch.cells.columns} | names
        check_columns(len(names))
    if not names:
        raise RefusedError("holds no JSON objects")

    def batches(_: Types) -> Iterator[pl.DataFrame]:
        return (_align_keys(batch, names) for batch in cached or read(source))

    return read_sheet(Sheet(list(names.values()), batches, small), source)


def _align_keys(batch: Batch, names: Iterable[str]) -> pl.DataFrame:
    """Rows may spell one key in several ways."""
    cells = dict.fromkeys(names, batch.line_info["fault"].clear(batch.line_info.height))
    for column in batch.cells:
        earlier = cells[normalize_name(column.name)]
        is_first = earlier.null_count() == earlier.len()
        cells[normalize_name(column.name)] = column if is_first else earlier.fill_null(column)
    return batch.line_info.hstack([column.alias(str(i)) for i, column in enumerate(cells.values())])


def _read_lines(source: Source) -> Iterator[Item]:
    yield from _read(_line_batches, source)
    last = unfinished_line(source).strip()
    if last.startswith("{") and not last.endswith("}"):
        yield cut_line_warning(source, "is a reject")


JSON_LINES = Format("jsonl", _is_json_lines, _read_lines)
JSON = Format("json", _is_array, partial(_read, _array_batches))

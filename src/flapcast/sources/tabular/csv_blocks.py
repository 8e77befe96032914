"""Blocks of CSV as cells. A bad row has a line number, and spoils no other.

Polars parses every block. One with anything but whole rows in it is first mended line by line.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import polars as pl

from flapcast.sources.lines import MAX_LINES_A_ROW, blocks
from flapcast.sources.reader import Source
from flapcast.sources.tabular.sheet import Types, numbered

_BYTES = bytes(range(256))
# A ticket's number and a spreadsheet's error start like a comment, and are cells.
_COMMENT = re.compile(r"#(?!\d+$|N/A$|[A-Z/0]+[!?]$)")
# A shell's or a switch's prompt, and the rule and the count that psql prints.
_AROUND_A_TABLE = re.compile(r"(?:\[.*\]|[\w@.:~/-]*)[$#>](?: .*|exit)?|[-+=| ]+|\(\d+ rows?\)")


class Dialect(NamedTuple):
    header_line: int
    header: list[str]
    separator: str


def cells_of(text: str, separator: str) -> list[str] | None:
    """None if the quoting is broken."""
    with suppress(csv.Error):
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True), [])
    return None


def csv_batches(source: Source, dialect: Dialect, types: Types) -> Iterator[pl.DataFrame]:
    line = dialect.header_line + 1
    for number, block in enumerate(blocks(source, quoting=True)):
        if number == 0:
            block = b"".join(block.split(b"\n", dialect.header_line)[dialect.header_line :])
        if (cells := _regular(block, dialect, types)) is not None:
            yield numbered(cells, line)
            line += cells.height
        else:
            texts = block.decode(errors="replace").split("\n")[:-1]
            yield _irregular(texts, line, dialect, types)
            line += len(texts)


def _regular(block: bytes, dialect: Dialect, types: Types) -> pl.DataFrame | None:
    """The cells of a block whose every line is a whole row, as in nearly every export."""
    separator = dialect.separator.encode()
    marks = block.translate(None, _BYTES.translate(None, separator + b'"\n'))
    if b'"' in marks and b' "' not in block:
        marks = marks.replace(b'""', b"")
    row = separator * (len(dialect.header) - 1) + b"\n"
    if marks != row * (len(marks) // len(row)):
        return None
    with suppress(pl.exceptions.ComputeError):
        cells = _parse(block, dialect, types)
        starts = map(_start, cells.to_series().cast(pl.String).unique().drop_nulls().to_list())
        if not any(_COMMENT.match(start) or start == dialect.header[0] for start in starts):
            return cells
    return None


def _start(cell: str) -> str:
    return cell.strip('\ufeff" ')


def _parse(block: bytes, dialect: Dialect, types: Types) -> pl.DataFrame:
    """With numbers as numbers if they all are plain, else as text."""
    texts = dict.fromkeys(map(str, range(len(dialect.header))), pl.String())
    # Polars would refuse an empty block, and unpack one that starts with "x^".
    if headed := block[:1] in (b"", b"x"):
        block = f"{dialect.separator.join(texts)}\n".encode() + block
    parse = partial(pl.read_csv, block, separator=dialect.separator, has_header=headed)
    with suppress(pl.exceptions.ComputeError):
        return parse(schema={**texts, **types})
    return parse(schema=texts)


def _irregular(texts: list[str], first: int, dialect: Dialect, types: Types) -> pl.DataFrame:
    """Mends the lines that are not plain rows, and leaves out those that are no rows."""
    separator, width = dialect.separator, len(dialect.header)
    lines, faults, rows = [], [], []
    for at, text in enumerate(texts):
        if not text:
            continue
        fault = None
        is_whole = '"' not in text and text.count(separator) == width - 1
        if not is_whole or text.lstrip("\ufeff ").startswith(("#", dialect.header[0])):
            cells = _take_row(texts, at, dialect)
            if cells is not None and _is_no_row(cells, dialect):
                continue
            fault = _fault(cells, dialect.header)
            padded = [*(cells or ()), *[""] * width][:width]
            text = separator.join('"' + cell.replace('"', '""') + '"' for cell in padded)
        lines.append(first + at)
        faults.append(fault)
        rows.append(text + "\n")
    return _parse("".join(rows).encode(), dialect, types).with_columns(
        line=pl.Series(lines, dtype=pl.UInt32), fault=pl.Series(faults, dtype=pl.String)
    )


def _take_row(texts: list[str], at: int, dialect: Dialect) -> list[str] | None:
    """A quoted cell may hold line breaks. Its further lines are blanked."""
    cells = cells_of(texts[at], dialect.separator)
    if cells is not None:
        return cells
    for last in range(at + 1, min(at + MAX_LINES_A_ROW, len(texts))):
        if texts[last].count('"') % 2:
            row = "\n".join(text.rstrip("\r") for text in texts[at : last + 1])
            cells = cells_of(row, dialect.separator)
            if cells is None or len(cells) != len(dialect.header):
                break
            texts[at + 1 : last + 1] = [""] * (last - at)
            return cells
    return None


def _is_no_row(cells: list[str], dialect: Dialect) -> bool:
    """A blank line, a comment, a prompt, or the header again where exports were appended."""
    cells = list(map(_start, cells))
    if len(cells) == 1 and _AROUND_A_TABLE.fullmatch(cells[0]):
        return True
    return not "".join(cells).strip() or cells == dialect.header or bool(_COMMENT.match(cells[0]))


def _fault(cells: list[str] | None, header: list[str]) -> str | None:
    if cells is None:
        return "a quote is not closed, or text follows it"
    if any(header[len(cells) :]) or "".join(cells[len(header) :]).strip():
        return f"the row has {len(cells)} cells where the header has {len(header)}"
    return None

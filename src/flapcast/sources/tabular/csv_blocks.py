"""Blocks of CSV as cells. A bad row is reported by line number, and affects no other.

Polars parses every block. One with anything but whole rows in it is first repaired line by line.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import polars as pl

from flapcast.sources.lines import MAX_LINES_PER_ROW, ByteRange, blocks, blocks_of, count_of
from flapcast.sources.reader import Source
from flapcast.sources.tabular.cells import distinct
from flapcast.sources.tabular.sheet import Types, with_line_numbers

_BYTES = bytes(range(256))
_QUOTED = re.compile(rb'"[^"\n]*"')
# A ticket's number and a spreadsheet's error start like a comment, and are cells.
_COMMENT = re.compile(r"#(?!\d+$|N/A$|[A-Z/0]+[!?]$)")
# A shell's or a switch's prompt, and the rule and the count that psql prints.
_TERMINAL_LINE = re.compile(r"(?:\[.*\]|[\w@.:~/-]*)[$#>](?: .*|exit)?|[-+=| ]+|\(\d+ rows?\)")


class Dialect(NamedTuple):
    header_line: int
    header: list[str]
    separator: str
    cut_line: bytes = b""
    """The file's last line, if its last cell is not to be believed."""


def split_cells(text: str, separator: str) -> list[str] | None:
    """None if the quoting is broken."""
    with suppress(csv.Error):
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True), [])
    return None


def is_terminal_line(text: str) -> bool:
    return bool(_TERMINAL_LINE.fullmatch(text))


def csv_batches(
    source: Source, dialect: Dialect, types: Types, within: ByteRange | None = None
) -> Iterator[pl.DataFrame]:
    line = within.first_line if within else 1
    for block in blocks_of(source, within) if within else blocks(source, quoting=True):
        if line == 1:
            block = b"".join(block.split(b"\n", dialect.header_line)[dialect.header_line :])
            line += dialect.header_line
        if dialect.cut_line and block.endswith(dialect.cut_line + b"\n"):
            block = block[: block.rfind(dialect.separator.encode()) + 1] + b"\n"
        if (cells := _parse_regular(block, dialect, types)) is not None:
            yield with_line_numbers(cells, line)
            line += cells.height
        else:
            texts = block.decode(errors="replace").split("\n")[:-1]
            yield _parse_irregular(texts, line, dialect, types)
            line += len(texts)


def _parse_regular(block: bytes, dialect: Dialect, types: Types) -> pl.DataFrame | None:
    """The cells of a block whose every line is a whole row, as in nearly every export."""
    is_quoted = b'"' in block
    if not (_has_whole_rows(block, dialect) if is_quoted else _adds_up(block, dialect)):
        return None
    with suppress(pl.exceptions.ComputeError, pl.exceptions.SchemaError):
        cells = _parse(block, dialect, types)
        # Where no row is short of its last cell, the separators cannot add up by chance.
        if not is_quoted and cells[:, -1].has_nulls() and not _has_whole_rows(block, dialect):
            return None
        first_column = cells.to_series().cast(pl.String)
        first_cells = map(_strip_cell, distinct(first_column).drop_nulls().to_list())
        if not any(_COMMENT.match(cell) or cell == dialect.header[0] for cell in first_cells):
            return cells
    return None


def _adds_up(block: bytes, dialect: Dialect) -> bool:
    """Whether the lines have the header's cells on average. That is far quicker to count."""
    return count_of(dialect.separator, block) == (len(dialect.header) - 1) * count_of("\n", block)


def _has_whole_rows(block: bytes, dialect: Dialect) -> bool:
    separator = dialect.separator.encode()
    delimiters = block.translate(None, _BYTES.translate(None, separator + b'"\n'))
    if b'"' in delimiters and b' "' not in block:
        delimiters = _QUOTED.sub(b"", delimiters.replace(b'""', b""))
    row = separator * (len(dialect.header) - 1) + b"\n"
    return delimiters == row * (len(delimiters) // len(row))


def _strip_cell(cell: str) -> str:
    return cell.strip('\ufeff" ')


def _parse(block: bytes, dialect: Dialect, types: Types) -> pl.DataFrame:
    """With numbers as numbers if they all are plain, else as text."""
    texts = dict.fromkeys(map(str, range(len(dialect.header))), pl.String())
    # Polars would refuse an empty block, and unpack one that starts with "x^".
    if needs_header := block[:1] in (b"", b"x"):
        block = f"{dialect.separator.join(texts)}\n".encode() + block
    parse = partial(pl.read_csv, block, separator=dialect.separator, has_header=needs_header)
    with suppress(pl.exceptions.ComputeError):
        return parse(schema={**texts, **types})
    return parse(schema=texts)


def _parse_irregular(texts: list[str], first: int, dialect: Dialect, types: Types) -> pl.DataFrame:
    """Repair the lines that are not plain rows, and skip those that are not data."""
    separator, width = dialect.separator, len(dialect.header)
    lines, faults, rows = [], [], []
    for i, text in enumerate(texts):
        if not text:
            continue
        fault = None
        is_whole = '"' not in text and text.count(separator) == width - 1
        if not is_whole or text.lstrip("\ufeff ").startswith(("#", dialect.header[0])):
            cells = _split_row(texts, i, dialect)
            if cells is not None and _is_not_data(cells, dialect):
                continue
            fault = _fault(cells, dialect.header)
            padded = [*(cells or ()), *[""] * width][:width]
            text = separator.join('"' + cell.replace('"', '""') + '"' for cell in padded)
        lines.append(first + i)
        faults.append(fault)
        rows.append(text + "\n")
    return _parse("".join(rows).encode(), dialect, types).with_columns(
        line=pl.Series(lines, dtype=pl.UInt32), fault=pl.Series(faults, dtype=pl.String)
    )


def _split_row(texts: list[str], i: int, dialect: Dialect) -> list[str] | None:
    """A quoted cell may hold line breaks. Its further lines are blanked."""
    cells = split_cells(texts[i], dialect.separator)
    if cells is not None:
        return cells
    for last in range(i + 1, min(i + MAX_LINES_PER_ROW, len(texts))):
        if texts[last].count('"') % 2:
            row = "\n".join(text.rstrip("\r") for text in texts[i : last + 1])
            cells = split_cells(row, dialect.separator)
            if cells is None or len(cells) != len(dialect.header):
                break
            texts[i + 1 : last + 1] = [""] * (last - i)
            return cells
    return None


def _is_not_data(cells: list[str], dialect: Dialect) -> bool:
    """A blank line, a comment, a prompt, or the header again where exports were appended."""
    cells = list(map(_strip_cell, cells))
    if len(cells) == 1 and is_terminal_line(cells[0]):
        return True
    return not "".join(cells).strip() or cells == dialect.header or bool(_COMMENT.match(cells[0]))


def _fault(cells: list[str] | None, header: list[str]) -> str | None:
    if cells is None:
        return "a quote is not closed, or text follows it"
    if any(header[len(cells) :]) or "".join(cells[len(header) :]).strip():
        return f"the row has {len(cells)} cells where the header has {len(header)}"
    return None

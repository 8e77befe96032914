"""CSV and TSV, split line by line, so that a bad row has a line number and spoils no other."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.limits import MB
from flapcast.sources.lines import line_end, scan_lines
from flapcast.sources.reader import Format, Rows, Source
from flapcast.sources.tabular.header import HEADER_ROWS, likeness
from flapcast.sources.tabular.sheet import NO_HEADER, Sheet, read_sheet

_SEPARATORS = ",\t;|"
_CELL_END = "\x1f"
_MAX_LINES_A_ROW = 100


def _cells(text: str, separator: str) -> list[str]:
    """No cells if the quoting is broken."""
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return []


def _find_header(source: Source) -> tuple[int, str, str] | None:
    """The header's line number, text and separator."""
    lines = source.head.split(line_end(source), HEADER_ROWS)[:HEADER_ROWS]
    best, found = 0, None
    for number, text in enumerate(lines, 1):
        for separator in filter(text.__contains__, _SEPARATORS):
            score = likeness(_cells(text, separator), source.settings)
            if score > best:
                best, found = score, (number, text.rstrip("\r"), separator)
    return found


def _read(source: Source) -> Iterator[Rows]:
    found = _find_header(source)
    if found is None:
        raise RefusedError(NO_HEADER)
    number, header_text, separator = found
    header = [cell.strip() for cell in _cells(header_text, separator)]
    lines = scan_lines(source).slice(number)
    quoted = _has_quotes(source)
    if quoted:
        lines = _with_broken_rows_joined(lines, separator, len(header))
    text = pl.col("text")
    is_row = text.str.contains(
        rf'^[\s"{separator}]*[^\s"#{separator}]|^[\s"]*{re.escape(separator)}.*\w'
    )
    rows = lines.filter(is_row, text.str.strip_prefix("\ufeff") != header_text).map_batches(
        partial(_split, header=header, separator=separator, quoted=quoted),
        schema={"line": pl.UInt32, "fault": pl.String}
        | {str(at): pl.String for at in range(len(header))},
        streamable=True,
    )
    return read_sheet(Sheet(header, rows, semicolons=separator == ";"), source)


def _has_quotes(source: Source) -> bool:
    with source.plain.open("rb") as file:
        return any(b'"' in chunk for chunk in iter(partial(file.read, MB), b""))


def _with_broken_rows_joined(lines: pl.LazyFrame, separator: str, width: int) -> pl.LazyFrame:
    """A quoted cell may hold line breaks. Its row moves to the first of its lines."""
    odd = lines.filter(pl.col("text").str.count_matches('"', literal=True) % 2 == 1)
    numbers = odd.select("line").collect().to_series().sort().to_list()
    joined: dict[int, str] = {}
    spans = [(a, z) for a, z in pairwise(numbers) if z - a < _MAX_LINES_A_ROW]
    if not spans:
        return lines
    needed = [number for first, last in spans for number in range(first, last + 1)]
    texts = dict(lines.filter(pl.col("line").is_in(needed)).collect().iter_rows())
    for first, last in spans:
        row = "\n".join(texts[number] for number in range(first, last + 1))
        opens = not _cells(texts[first], separator)
        if first not in joined and opens and len(_cells(row, separator)) == width:
            joined |= dict.fromkeys(range(first, last + 1), "") | {first: row}
    if not joined:
        return lines
    return lines.with_columns(text=pl.col("line").replace_strict(joined, default=pl.col("text")))


def _split(lines: pl.DataFrame, header: list[str], separator: str, quoted: bool) -> pl.DataFrame:
    texts, width = lines["text"], len(header)
    if quoted:
        texts, separator = _unquoted(texts, separator), _CELL_END
    cells = texts.str.splitn(separator, width + 1).struct.unnest()
    cells.columns = [*map(str, range(width)), "rest"]
    last_named = max(at for at, name in enumerate(header) if name)
    fault = pl.lit(None, pl.String)
    if cells[str(last_named)].has_nulls() or cells["rest"].null_count() < cells.height:
        count = pl.lit(texts).str.count_matches(separator, literal=True) + 1
        ragged = (count <= last_named) | (pl.col("rest").str.strip_chars(f"{separator} ") != "")
        fault = (
            pl.when(pl.lit(texts).is_null())
            .then(pl.lit("a quote is not closed, or text follows it"))
            .when(ragged)
            .then(pl.format(f"the row has {{}} cells where the header has {width}", count))
        )
    return cells.with_columns(line=lines["line"], fault=fault).select(
        "line", "fault", *cells.columns[:width]
    )


def _unquoted(texts: pl.Series, separator: str) -> pl.Series:
    """The lines with their quoting resolved and _CELL_END between cells; null if it is broken."""
    cell = f'(?:[^"{separator}]*|"[^"{separator}]*")'
    simple = texts.str.contains(f"^{cell}(?:[{separator}]{cell})*$")
    plain = texts.str.replace_many([separator, '"'], [_CELL_END, ""])
    if simple.all():
        return plain
    others = (~simple).arg_true()
    resolved = [_CELL_END.join(_cells(text, separator)) or None for text in texts.gather(others)]
    return plain.scatter(others, pl.Series(resolved, dtype=pl.String))


CSV = Format(
    "csv",
    "A table with commas, tabs, semicolons or bars between its cells",
    lambda source: _find_header(source) is not None,
    _read,
)

"""Excel workbooks: every sheet that has a header with canonical columns."""

import re
from pathlib import Path
from zipfile import ZipFile

import fastexcel
import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.limits import check_document, check_expansion, check_sheet
from flapcast.sources.reader import Format, Item, Source
from flapcast.sources.tabular.header import HEADER_ROWS, header_score
from flapcast.sources.tabular.sheet import NO_HEADER, Sheet, read_sheet, with_line_numbers
from flapcast.tables.schema import FLOAT, TEXT

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>')


def _is_workbook(source: Source) -> bool:
    return source.head.startswith("PK\x03\x04") and (
        "xl/" in source.head or ".xlsx" in source.path.name.lower()
    )


def _read(source: Source) -> list[Item]:
    _check_size(source.plain)
    book = fastexcel.read_excel(source.plain.read_bytes())
    sheets = {name: _sheet(_grid(book, name), source) for name in book.sheet_names}
    refusals, tables = [], list[Item]()
    for name, sheet in sheets.items():
        try:
            tables += read_sheet(sheet, source) if sheet else ()
        except RefusedError as error:
            refusals.append(RefusedError(f"sheet {name!r} {error}"))
    # --table picks among the sheets; otherwise a sheet that fails would be lost unseen.
    if refusals and not (tables and source.options.table):
        raise refusals[0]
    if not tables:
        raise RefusedError(NO_HEADER)
    return tables


def _check_size(path: Path) -> None:
    """The library allocates a sheet's full grid, so one distant cell would take all memory."""
    with ZipFile(path) as archive:
        plain_bytes = sum(member.file_size for member in archive.infolist())
        check_expansion(path.stat().st_size, plain_bytes)
        check_document(plain_bytes)
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            letters, height, filled = set(), 0, 0
            for cell in _FILLED_CELL.finditer(archive.read(name)):
                letters.add(cell[1])
                height, filled = max(height, int(cell[2])), filled + 1
            check_sheet(height * max(map(_column_number, letters), default=0), filled)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _grid(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    # As text the library rounds to nine decimals, which turns a BER of 1e-12 into 0.
    exact = (
        pl.when(text.cast(FLOAT, strict=False) != number).then(number.cast(TEXT)).otherwise(text)
        for text, number in zip(texts, numbers, strict=True)
    )
    return pl.select(cells.alias(str(i)) for i, cells in enumerate(exact))


def _sheet(grid: pl.DataFrame, source: Source) -> Sheet | None:
    """The header may follow some title rows."""
    top = grid.head(HEADER_ROWS).fill_null("").rows()
    scores = [header_score(cells, source.settings) for cells in top]
    if not any(scores):
        return None
    i = scores.index(max(scores))
    return Sheet.of(top[i], with_line_numbers(grid.slice(i + 1), i + 2))


XLSX = Format("xlsx", _is_workbook, _read)

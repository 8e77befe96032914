"""CSV and TSV, whose header may follow some title rows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from flapcast.errors import RefusedError
from flapcast.sources.lines import byte_ranges, cut_line_warning, is_one_block, last_lines, line_end
from flapcast.sources.reader import Format, Item, Source
from flapcast.sources.tabular.csv_blocks import Dialect, csv_batches, split_cells
from flapcast.sources.tabular.header import HEADER_ROWS, header_score
from flapcast.sources.tabular.sheet import NO_HEADER, Batches, Sheet, read_sheet

log = logging.getLogger(__name__)

HeaderScore = Callable[[Sequence[str]], int]
"""How much a row's cells look like the header that is sought; 0 for not at all."""

_SEPARATORS = ",\t;|"
_FELLOWS, _LEAST_FELLOWS = 200, 10


def delimited_sheet(source: Source, header_score: HeaderScore) -> Sheet | None:
    dialect = _find_header(source, header_score)
    if dialect is None:
        return None
    cut = _cut_line(source, dialect)
    batches = partial(csv_batches, source, dialect._replace(cut_line=cut))
    warnings = (cut_line_warning(source, "loses its last cell, or is a reject"),) if cut else ()
    semicolons = dialect.separator == ";"

    def pieces() -> list[Batches]:
        return [partial(batches, within=each) for each in byte_ranges(source)]

    split = pieces if line_end(source) == "\n" else None
    return Sheet(dialect.header, batches, is_one_block(source), semicolons, warnings, split)


def _cut_line(source: Source, dialect: Dialect) -> bytes:
    """Many whole files lack the last line end, so a line must also be shorter than its fellows."""
    *others, last = last_lines(source)
    if dialect.separator.encode() not in last:
        return b""
    *rows, cells = (
        split_cells(line.decode(errors="replace").rstrip("\r"), dialect.separator) or []
        for line in (*others[-_FELLOWS:], last)
    )
    width = len(dialect.header)
    lengths = [len(row[-1]) for row in rows if len(row) == width and row != dialect.header]
    if len(cells) < width:
        return last if any(dialect.header[len(cells) :]) else b""
    return last if len(lengths) >= _LEAST_FELLOWS and len(cells[-1]) < min(lengths) else b""


def _find_header(source: Source, header_score: HeaderScore) -> Dialect | None:
    best, found = 0, None
    texts = source.head.split(line_end(source), HEADER_ROWS)[:HEADER_ROWS]
    for line, text in enumerate(texts, 1):
        for separator in filter(text.__contains__, _SEPARATORS):
            cells = split_cells(text, separator) or []
            if (score := header_score(cells)) > best:
                best, found = score, Dialect(line, [cell.strip() for cell in cells], separator)
        if found and 2 * best > len(found.header):
            break
    return found


def _read(source: Source) -> Iterator[Item]:
    sheet = delimited_sheet(source, partial(header_score, settings=source.settings))
    if sheet is None:
        raise RefusedError(NO_HEADER)
    if "\ufffd" in source.head[:-1]:
        log.warning("%s is not UTF-8, so some letters are lost; save it as UTF-8.", source.path)
    return read_sheet(sheet, source)


def _is_csv(source: Source) -> bool:
    return _find_header(source, partial(header_score, settings=source.settings)) is not None


CSV = Format("csv", _is_csv, _read)

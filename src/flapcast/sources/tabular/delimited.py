"""CSV and TSV, whose header may follow some title rows."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from flapcast.errors import RefusedError
from flapcast.sources.lines import is_one_block, line_end
from flapcast.sources.reader import Format, Rows, Source
from flapcast.sources.tabular.csv_blocks import Dialect, csv_batches, split_cells
from flapcast.sources.tabular.header import HEADER_ROWS, header_score
from flapcast.sources.tabular.sheet import NO_HEADER, Sheet, read_sheet

log = logging.getLogger(__name__)

HeaderScore = Callable[[Sequence[str]], int]
"""How much a row's cells look like the header that is sought; 0 for not at all."""

_SEPARATORS = ",\t;|"


def delimited_sheet(source: Source, header_score: HeaderScore) -> Sheet | None:
    dialect = _find_header(source, header_score)
    if dialect is None:
        return None
    batches = partial(csv_batches, source, dialect)
    return Sheet(dialect.header, batches, is_one_block(source), dialect.separator == ";")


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


def _sheet(source: Source) -> Sheet | None:
    return delimited_sheet(source, partial(header_score, settings=source.settings))


def _read(source: Source) -> Iterator[Rows]:
    sheet = _sheet(source)
    if sheet is None:
        raise RefusedError(NO_HEADER)
    if "\ufffd" in source.head[:-1]:
        log.warning("%s is not UTF-8, so some letters are lost; save it as UTF-8.", source.path)
    return read_sheet(sheet, source)


CSV = Format("csv", lambda source: _sheet(source) is not None, _read)

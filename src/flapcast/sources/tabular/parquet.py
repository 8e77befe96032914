"""Parquet. It has no lines, so `line` is the row number."""

from collections.abc import Iterator

import polars as pl

from flapcast.sources.limits import check_expansion
from flapcast.sources.reader import Format, Item, Source
from flapcast.sources.tabular.sheet import Sheet, Types, read_sheet, with_line_numbers

_BATCH_ROWS = 500_000


def _read(source: Source) -> Iterator[Item]:
    frame = pl.scan_parquet(source.plain.absolute(), glob=False, hive_partitioning=False)
    header = frame.collect_schema().names()
    height = frame.select(pl.len()).collect().item()
    check_expansion(source.plain.stat().st_size, height * len(header))
    cells = frame.select(pl.nth(i).alias(str(i)) for i in range(len(header)))

    def batches(_: Types) -> Iterator[pl.DataFrame]:
        for start in range(0, height or 1, _BATCH_ROWS):
            yield with_line_numbers(cells.slice(start, _BATCH_ROWS).collect(), start + 1)

    return read_sheet(Sheet(header, batches, small=height <= _BATCH_ROWS), source)


PARQUET = Format("parquet", lambda source: source.head[:4] == "PAR1", _read)

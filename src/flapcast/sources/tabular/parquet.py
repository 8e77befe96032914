"""Parquet. It has no lines, so `line` is the row number."""

from collections.abc import Iterable, Iterator
from functools import partial

import polars as pl

from flapcast.sources.limits import check_expansion
from flapcast.sources.reader import Format, Item, Source
from flapcast.sources.tabular.sheet import Batches, Sheet, Types, read_sheet, with_line_numbers

_BATCH_ROWS = 500_000


def _read(source: Source) -> Iterator[Item]:
    frame = pl.scan_parquet(source.plain.absolute(), glob=False, hive_partitioning=False)
    header = frame.collect_schema().names()
    height = frame.select(pl.len()).collect().item()
    check_expansion(source.plain.stat().st_size, height * len(header))
    cells = frame.select(pl.nth(i).alias(str(i)) for i in range(len(header)))
    starts = range(0, height or 1, _BATCH_ROWS)

    def batches(_: Types, starts: Iterable[int] = starts) -> Iterator[pl.DataFrame]:
        for start in starts:
            yield with_line_numbers(cells.slice(start, _BATCH_ROWS).collect(), start + 1)

    def pieces() -> list[Batches]:
        return [partial(batches, starts=[start]) for start in starts]

    return read_sheet(Sheet(header, batches, small=len(starts) == 1, split=pieces), source)


PARQUET = Format("parquet", lambda source: source.head[:4] == "PAR1", _read)

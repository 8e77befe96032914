"""Parquet. It has no lines, so a row's number stands in."""

from collections.abc import Iterator

import polars as pl

from flapcast.sources.reader import Format, Rows, Source
from flapcast.sources.tabular.sheet import Sheet, read_sheet


def _read(source: Source) -> Iterator[Rows]:
    frame = pl.scan_parquet(source.plain.absolute(), glob=False, hive_partitioning=False)
    header = frame.collect_schema().names()
    cells = frame.select(pl.nth(at).alias(str(at)) for at in range(len(header)))
    cells = cells.with_row_index("line", offset=1).with_columns(fault=pl.lit(None, pl.String))
    for rows in read_sheet(Sheet(header, cells), source):
        # A damaged page shows only when it is read, and by then the file could not be refused.
        rows.frame.select(pl.col("fault").count()).collect()
        yield rows


PARQUET = Format("parquet", "A Parquet table", lambda source: source.head[:4] == "PAR1", _read)

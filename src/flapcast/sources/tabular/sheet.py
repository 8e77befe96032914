"""From a grid of cells, whatever file it came from, to rows of the input tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import polars as pl
from polars.io.plugins import register_io_source

from flapcast.errors import RefusedError
from flapcast.sources.limits import check_columns
from flapcast.sources.parsing.unused import shortlist
from flapcast.sources.reader import FileWarning, Item, Rows, Source
from flapcast.sources.tabular.cells import convert_types
from flapcast.sources.tabular.header import Header, match_tables, other_columns, read_header
from flapcast.sources.tabular.reshape import check_metrics, reshape_samples, select_columns
from flapcast.sources.tabular.value_formats import detect_formats
from flapcast.sources.timezones import clock_went_back, fix_repeated_hour
from flapcast.tables.inputs import EVENTS, INPUTS, OBSERVATIONS
from flapcast.tables.schema import Table

NO_HEADER = (
    "has no header with Flapcast's column names, such as ts, device and port; rename its columns, "
    "or describe them under [sources.mappings] in flapcast.toml"
)

Types = Mapping[str, pl.DataType]


class Sheet(NamedTuple):
    header: Sequence[str]
    batches: Callable[[Types], Iterator[pl.DataFrame]]
    """One or more frames of `line`, `fault`, and the cells under "0", "1" and so on.

    The argument gives the numeric columns, which may come back as numbers or as text.
    """
    small: bool
    """Whether to read it at once, rather than when its rows are asked for."""
    semicolons: bool = False
    warnings: tuple[FileWarning, ...] = ()

    @classmethod
    def of(cls, header: Sequence[str], cells: pl.DataFrame) -> Self:
        return cls(header, lambda _: iter([cells]), small=True)


def with_line_numbers(cells: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return cells.with_row_index("line", first_line).with_columns(fault=pl.lit(None, pl.String))


def read_sheet(sheet: Sheet, source: Source) -> Iterator[Item]:
    check_columns(len(sheet.header))
    header = read_header(sheet.header, source.settings)
    tables = match_tables(header, sheet.header, source.options.table)
    yield from shortlist(other_columns(header, sheet.header, source.path))
    yield from sheet.warnings
    if header.metrics:
        check_metrics(sheet.batches({}), header)
    for name, names in tables.items():
        yield from _rows(sheet, header, INPUTS[name], names, source)


def _rows(
    sheet: Sheet, header: Header, table: Table, names: list[str], source: Source
) -> Iterator[Item]:
    columns = [column for column in table.columns if column.name in names]
    numbers = {
        str(header.plain[column.name]): column.dtype
        for column in columns
        if column.name in header.plain and column.dtype.is_numeric() and not sheet.semicolons
    }

    def cells(types: Types) -> Iterator[pl.DataFrame]:
        return (select_columns(batch, header, names) for batch in sheet.batches(types))

    first = pl.concat(cells(numbers), how="vertical_relaxed") if sheet.small else next(cells({}))
    if nested := [name for name in names if first[name].dtype.is_nested()]:
        raise RefusedError(f"column {nested[0]} holds lists or records; give one value a row")
    formats = detect_formats(first, cells({}), header.mapping, source, semicolons=sheet.semicolons)
    convert = partial(convert_types, table=table, columns=columns, formats=formats)
    rows = convert(first).lazy()
    if not sheet.small:
        types = {} if formats.decimal_comma else numbers
        rows = _lazy_frame(lambda: map(convert, cells(types)), rows.collect_schema())
    if table in OBSERVATIONS and "ts" in names and source.zone.key != "UTC":
        column_zone = getattr(first["ts"].dtype, "time_zone", None)
        if not column_zone and not formats.timestamp_format.endswith("z"):
            rows, warnings = _with_repeated_hour(rows, table, header, source)
            yield from warnings
    yield Rows(table, reshape_samples(rows, header, table))


def _with_repeated_hour(
    rows: pl.LazyFrame, table: Table, header: Header, source: Source
) -> tuple[pl.LazyFrame, list[FileWarning]]:
    ts, names = pl.col("ts"), rows.collect_schema()
    series = [pl.col(name) for name in ("device", "port", "lane") if name in names]
    series += [pl.col(name).is_null() for name in header.metrics if name in names]
    is_repeat = clock_went_back(ts) if table is EVENTS else ~ts.is_first_distinct()
    return fix_repeated_hour(rows, source.zone, pl.lit(True), is_repeat, series)


def _lazy_frame(batches: Callable[[], Iterable[pl.DataFrame]], schema: pl.Schema) -> pl.LazyFrame:
    """The batches are made anew for each query, and only as far as it reads."""

    def source(
        names: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for batch in batches():
            if limit is not None:
                batch = batch.head(limit)
                limit -= batch.height
            if predicate is not None:
                batch = batch.filter(predicate)
            yield batch if names is None else batch.select(names)
            if limit == 0:
                return

    return register_io_source(source, schema=schema)

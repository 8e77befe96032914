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
from flapcast.sources.tabular.cells import convert_types, holds_numbers
from flapcast.sources.tabular.header import (
    Header,
    match_tables,
    may_be_signal,
    other_columns,
    read_header,
    warn_if_misspelled,
)
from flapcast.sources.tabular.reshape import check_metrics, reshape_samples, select_columns
from flapcast.sources.tabular.runs import started_runs, with_ends_after_starts, with_whole_ids
from flapcast.sources.tabular.value_formats import ValueFormats, detect_formats
from flapcast.sources.timezones import clock_went_back, fix_repeated_hour
from flapcast.tables.inputs import COUNTERS, DATED, EVENTS, INPUTS, OPTICS, RUN_TABLES, SIGNALS
from flapcast.tables.schema import FLOAT, TEXT, Table

NO_HEADER = (
    "has no header with Flapcast's column names, such as ts, device and port; rename its columns, "
    "or describe them under [sources.mappings] in flapcast.toml"
)
_SAMPLES = (OPTICS, COUNTERS, SIGNALS)

Types = Mapping[str, pl.DataType]
Batches = Callable[[Types], Iterator[pl.DataFrame]]


class Sheet(NamedTuple):
    header: Sequence[str]
    batches: Batches
    """One or more frames of `line`, `fault`, and the cells under "0", "1" and so on.

    The argument gives the numeric columns, which may come back as numbers or as text.
    """
    small: bool
    """Whether to read it at once, rather than when its rows are asked for."""
    semicolons: bool = False
    warnings: tuple[FileWarning, ...] = ()
    split: Callable[[], list[Batches]] | None = None
    """The same batches, in pieces that can be read side by side."""

    @classmethod
    def of(cls, header: Sequence[str], cells: pl.DataFrame) -> Self:
        return cls(header, lambda _: iter([cells]), small=True)


def with_line_numbers(cells: pl.DataFrame, first_line: int) -> pl.DataFrame:
    return cells.with_row_index("line", first_line).with_columns(fault=pl.lit(None, pl.String))


def read_sheet(sheet: Sheet, source: Source) -> Iterator[Item]:
    check_columns(len(sheet.header))
    header = read_header(sheet.header, source.settings, source.options.table)
    tables = match_tables(header, sheet.header, source.options.table)
    others = other_columns(header, sheet.header, tables)
    extras = _numeric(sheet, others) if tables.keys() & {OPTICS.name, COUNTERS.name} else {}
    for i, cell in others.items():
        fate = "is kept only as a signal" if i in extras else "is not read"
        warn_if_misspelled(header, cell, source.path, fate)
    yield from shortlist(cell for i, cell in others.items() if i not in extras)
    yield from sheet.warnings
    if header.metrics:
        check_metrics(sheet.batches({}), header)
    for name, names in tables.items():
        yield from _rows(sheet, header, INPUTS[name], names, source)
    if extras:
        yield _signals(sheet, header, extras, OPTICS.name in tables, source)


def _numeric(sheet: Sheet, columns: Mapping[int, str]) -> dict[int, str]:
    """Those that hold a signal. The file is read only until each has shown a value."""
    verdicts: dict[int, bool | None] = {i: None for i in columns if may_be_signal(columns[i])}
    for batch in sheet.batches({}) if verdicts else ():
        verdicts |= {i: holds_numbers(batch[str(i)]) for i in verdicts if verdicts[i] is None}
        if None not in verdicts.values():
            break
    return {i: columns[i] for i in verdicts if verdicts[i]}


def _signals(
    sheet: Sheet, header: Header, extras: Mapping[int, str], is_optics: bool, source: Source
) -> Rows:
    """Further columns, stacked and then read like a file of signals."""
    wanted = OPTICS.key if is_optics else COUNTERS.key
    key = {name: i for name, i in header.plain.items() if name in wanted}
    names = [*key, "name", "value"]

    def batches(types: Types) -> Iterator[pl.DataFrame]:
        for batch in sheet.batches({str(i): FLOAT for i in extras if types}):
            for i, name in extras.items():
                cells = [*(pl.col(str(at)) for at in key.values()), pl.lit(name), pl.col(str(i))]
                yield batch.select("line", "fault", **{str(n): c for n, c in enumerate(cells)})

    stacked = Sheet(names, batches, small=False, semicolons=sheet.semicolons)
    plain = Header(None, {name: i for i, name in enumerate(names)}, {}, {})
    items = _rows(stacked, plain, SIGNALS, names, source)
    [rows] = (item.frame for item in items if isinstance(item, Rows))
    if "port" not in key:
        rows = rows.with_columns(port=pl.lit(source.port, TEXT))
    if "lane" in key:
        first_lane = header.mapping.first_lane if header.mapping else 1
        rows = rows.with_columns((pl.col("lane") + 1 - first_lane).fill_null(1))
    elif is_optics and "lane" not in header.names:
        rows = rows.with_columns(lane=1)
    reported = pl.col("value").is_not_null() | pl.col("fault").is_not_null()
    return Rows(SIGNALS, rows.filter(reported, pl.col("port").is_not_null()))


def _rows(
    sheet: Sheet, header: Header, table: Table, names: list[str], source: Source
) -> Iterator[Item]:
    columns = [column for column in table.columns if column.name in names]
    numbers = {
        str(header.plain[column.name]): column.dtype
        for column in columns
        if column.name in header.plain and column.dtype.is_numeric() and not sheet.semicolons
    }

    def cells(types: Types, batches: Batches = sheet.batches) -> Iterator[pl.DataFrame]:
        for batch in batches(types):
            selected = select_columns(batch, header, names)
            yield with_whole_ids(started_runs(selected)) if table in RUN_TABLES else selected

    first = pl.concat(cells(numbers), how="vertical_relaxed") if sheet.small else next(cells({}))
    if nested := [name for name in names if first[name].dtype.is_nested()]:
        raise RefusedError(f"column {nested[0]} holds lists or records; give one value a row")
    formats = detect_formats(first, cells({}), header.mapping, source, semicolons=sheet.semicolons)
    convert = partial(convert_types, table=table, columns=columns, formats=formats)
    rows = convert(first).lazy()
    types, schema = {} if formats.decimal_comma else numbers, rows.collect_schema()

    def lazily(batches: Batches) -> pl.LazyFrame:
        return _lazy_frame(lambda: map(convert, cells(types, batches)), schema)

    is_local = table in DATED and source.zone.key != "UTC" and _lacks_zone(first, formats)
    # The order of events, a repeated hour and a long layout each depend on the rows around.
    if table in _SAMPLES and sheet.split and not (sheet.small or is_local or header.metrics):
        yield from (Rows(table, reshape_samples(lazily(b), header, table)) for b in sheet.split())
        return
    rows = rows if sheet.small else lazily(sheet.batches)
    if table in RUN_TABLES:
        rows = with_ends_after_starts(rows, source.zone)
    if is_local:
        rows, warnings = _with_repeated_hour(rows, table, header, source)
        yield from warnings
    yield Rows(table, reshape_samples(rows, header, table))


def _lacks_zone(cells: pl.DataFrame, formats: ValueFormats) -> bool:
    if "ts" not in cells.columns or formats.timestamp_format.endswith("z"):
        return False
    return not getattr(cells["ts"].dtype, "time_zone", None)


def _with_repeated_hour(
    rows: pl.LazyFrame, table: Table, header: Header, source: Source
) -> tuple[pl.LazyFrame, list[FileWarning]]:
    ts, names = pl.col("ts"), rows.collect_schema()
    series = [pl.col(name) for name in ("device", "port", "lane", "name") if name in names]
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

"""From a grid of cells, whatever file it came from, to rows of the input tables."""

import logging
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.reader import Rows, Source
from flapcast.sources.tabular.cells import typed
from flapcast.sources.tabular.header import (
    COLUMNS,
    Header,
    check_mappings,
    read_header,
    squashed,
    tables_of,
)
from flapcast.sources.tabular.layouts import one_row_a_sample, under_our_names
from flapcast.sources.tabular.spelling import spelling_of
from flapcast.sources.zones import second_pass, was_set_back
from flapcast.tables.inputs import EVENTS, INPUTS, OBSERVATIONS
from flapcast.tables.schema import Table

log = logging.getLogger(__name__)

NO_HEADER = (
    "has no header with Flapcast's column names, such as ts, device and port; rename its columns, "
    "or describe them under [sources.mappings] in flapcast.toml"
)


class Sheet(NamedTuple):
    header: Sequence[str]
    frame: pl.LazyFrame
    """`line`, `fault`, and the cells under the names "0", "1" and so on."""
    semicolons: bool = False


def read_sheet(sheet: Sheet, source: Source) -> Iterator[Rows]:
    check_mappings(source.settings)
    header = read_header(sheet.header, source.settings)
    tables = tables_of(header, sheet.header, source.options.table)
    _check_other_columns(sheet.header, header, source)
    for name, names in tables.items():
        yield Rows(INPUTS[name], _rows(sheet, header, INPUTS[name], names, source))


def _check_other_columns(cells: Sequence[str], header: Header, source: Source) -> None:
    read = {*header.plain.values(), *header.metric_and_value}
    read.update(at for lanes in header.by_lane.values() for at in lanes.values())
    keys = {squashed(cells[at]) for at in read}
    free = [name for name in COLUMNS if name not in header.names]
    for cell in (cell for at, cell in enumerate(cells) if at not in read):
        if squashed(cell) in keys:
            raise RefusedError(f"has the column {cell!r} twice; remove or rename one")
        if close := get_close_matches(cell.lower(), free, n=1, cutoff=0.75):
            log.warning(
                "%s: column %r is not read; if it is %s, rename it or map it in flapcast.toml",
                source.path,
                cell,
                close[0],
            )


def _rows(
    sheet: Sheet, header: Header, table: Table, names: list[str], source: Source
) -> pl.LazyFrame:
    cells = under_our_names(sheet.frame, header, names)
    schema = cells.collect_schema()
    columns = [column for column in table.columns if column.name in schema]
    if nested := [column.name for column in columns if schema[column.name].is_nested()]:
        raise RefusedError(f"column {nested[0]} holds lists or records; give one value a row")
    spelling = spelling_of(cells, columns, header.mapping, source, semicolons=sheet.semicolons)
    rows = cells.map_batches(
        partial(typed, columns=columns, spelling=spelling),
        schema={**schema, **{column.name: column.dtype for column in columns}},
        streamable=True,
    )
    if table in OBSERVATIONS and "ts" in schema and source.zone.key != "UTC":
        zoned = spelling.stamp_format.endswith("z") or getattr(schema["ts"], "time_zone", None)
        if not zoned and not header.metrics:
            rows = _with_repeated_hour(rows, table, source)
    return one_row_a_sample(rows, header, table)


def _with_repeated_hour(rows: pl.LazyFrame, table: Table, source: Source) -> pl.LazyFrame:
    """Moves the rows of the hour that autumn repeats, so that they overwrite no others."""
    ts, later = pl.col("ts"), second_pass(pl.col("ts"), source.zone)
    series = [name for name in ("device", "port", "lane") if name in rows.collect_schema()]
    again = was_set_back(ts) if table is EVENTS else ~ts.is_first_distinct()
    doubtful = rows.filter(later != ts).collect().sort("line")
    lines = doubtful.filter(again.over(ts.dt.year(), *series))["line"]
    moved = pl.col("line").is_in(lines.implode())
    return rows.with_columns(ts=pl.when(moved).then(later).otherwise(ts))

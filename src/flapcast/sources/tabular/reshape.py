"""Wide and long layouts as one row per lane and sample."""

from collections.abc import Iterable

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.tabular.header import LANE_FIELD, Header, lane_pattern
from flapcast.tables.schema import TEXT, Table


def _cell(position: int) -> pl.Expr:
    return pl.col(str(position))


def select_columns(frame: pl.DataFrame, header: Header, names: list[str]) -> pl.DataFrame:
    """The cells of these columns, still untyped, beside `line` and `fault`."""
    plain = {name: i for name, i in header.plain.items() if name in names}
    wide = {name: lanes for name, lanes in header.by_lane.items() if name in names}
    if not wide and not header.metrics:
        renamed = (frame[str(i)].alias(name) for name, i in plain.items())
        return pl.DataFrame([frame["line"], frame["fault"], *renamed])
    cells = {name: _cell(i) for name, i in plain.items()}
    if header.metrics:
        return _from_long(frame, header, names, cells)
    lanes = sorted({lane for positions in wide.values() for lane in positions})
    for name, positions in wide.items():
        by_lane = (_cell(positions[lane]) if lane in positions else pl.lit(None) for lane in lanes)
        cells[name] = pl.concat_list(cell.cast(TEXT) for cell in by_lane)
    cells["lane"] = pl.lit(lanes)
    return frame.select("line", "fault", **cells).explode("lane", *wide)


def _normalize_name(metric: pl.Expr) -> pl.Expr:
    return metric.str.to_lowercase().str.replace_all(r"[\W_]+", "")


def check_metrics(batches: Iterable[pl.DataFrame], header: Header) -> None:
    metric, others = _cell(header.metric_and_value[0]).cast(TEXT), set[str]()
    any_mapped = "|".join(map(lane_pattern, header.metrics.values()))
    is_mapped = _normalize_name(metric).str.contains(any_mapped)
    for batch in batches:
        if batch.select(is_mapped.any()).item():
            return
        others.update(batch.select(metric.drop_nulls().unique().sort().head(20)).to_series())
    if others:
        raise RefusedError(
            f"has none of the mapping's metrics ({', '.join(header.metrics.values())}); "
            f"its metrics are {', '.join(sorted(others)[:20])}"
        )


def _from_long(
    frame: pl.DataFrame, header: Header, names: list[str], cells: dict[str, pl.Expr]
) -> pl.DataFrame:
    metric, value = (_cell(i).cast(TEXT) for i in header.metric_and_value)
    key = _normalize_name(metric)
    mapped = {name: heading for name, heading in header.metrics.items() if name in names}
    matches = {name: key.str.contains(lane_pattern(heading)) for name, heading in mapped.items()}
    cells |= {name: pl.when(match).then(value) for name, match in matches.items()}
    if lanes := [key.str.extract(lane_pattern(m)) for m in mapped.values() if LANE_FIELD in m]:
        cells["lane"] = pl.coalesce(*lanes, cells.get("lane", pl.lit(None, TEXT)))
    wanted = pl.any_horizontal(pl.col("fault").is_not_null(), *matches.values())
    return frame.filter(wanted | (not matches)).select("line", "fault", **cells)


def reshape_samples(frame: pl.LazyFrame, header: Header, table: Table) -> pl.LazyFrame:
    """For a mapped file: number lanes from 1, pivot long rows, and drop absent lanes."""
    if header.mapping is None:
        return frame
    names = frame.collect_schema().names()
    if "lane" in names:
        frame = frame.with_columns(pl.col("lane") + 1 - header.mapping.first_lane)
    if header.metrics:
        return _pivot_readings(frame, [name for name in table.key if name in names])
    if wide := [name for name in header.by_lane if name in names]:
        # A four-lane module leaves the last four of eight columns empty, and has no such lanes.
        has_data = pl.any_horizontal(pl.col(wide).is_not_null())
        bad_cell = pl.col("bad_cells").str.contains(f"(?m)^(?:{'|'.join(wide)}) ")
        return frame.filter(pl.when(pl.col("lane") == 1).then(True).otherwise(has_data | bad_cell))
    return frame


def _pivot_readings(readings: pl.LazyFrame, key: list[str]) -> pl.LazyFrame:
    """A reading without a lane, such as a temperature, holds for each lane of its sample."""
    values = pl.exclude("line", "fault", *key).drop_nulls().last()
    # A row holds one reading, so a bad cell is all of it.
    readings = readings.with_columns(fault=pl.coalesce("fault", "bad_cells")).drop("bad_cells")
    bad_line = pl.when(pl.col("fault").is_not_null()).then("line").alias("bad_line")
    rows = readings.group_by("fault", bad_line, *key).agg(pl.col("line").min(), values)
    if "lane" in key:
        sample, lane = ["bad_line", *(name for name in key if name != "lane")], pl.col("lane")
        shared = (
            pl.col(name).fill_null(pl.col(name).filter(lane.is_null()).first().over(sample))
            for name in rows.drop("line", "fault", "bad_line", *key).collect_schema()
        )
        rows = rows.with_columns(shared).filter(lane.is_not_null() | (pl.len().over(sample) == 1))
    return rows.drop("bad_line").sort("line")

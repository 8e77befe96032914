"""Wide and long layouts as one row per lane and sample."""

from collections.abc import Iterable

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.tabular.header import LANE_MARK, Header, lane_pattern
from flapcast.tables.schema import TEXT, Table


def _cell(position: int) -> pl.Expr:
    return pl.col(str(position))


def under_our_names(frame: pl.DataFrame, header: Header, names: list[str]) -> pl.DataFrame:
    """The cells of these columns, still untyped, beside `line` and `fault`."""
    plain = {name: at for name, at in header.plain.items() if name in names}
    wide = {name: lanes for name, lanes in header.by_lane.items() if name in names}
    if not wide and not header.metrics:
        renamed = (frame[str(at)].alias(name) for name, at in plain.items())
        return pl.DataFrame([frame["line"], frame["fault"], *renamed])
    cells = {name: _cell(at) for name, at in plain.items()}
    if header.metrics:
        return _from_long(frame, header, names, cells)
    lanes = sorted({lane for positions in wide.values() for lane in positions})
    for name, positions in wide.items():
        cells[name] = pl.concat_list(
            (_cell(positions[lane]) if lane in positions else pl.lit(None)).cast(TEXT)
            for lane in lanes
        )
    cells["lane"] = pl.lit(lanes)
    return frame.select("line", "fault", **cells).explode("lane", *wide)


def _squashed(metric: pl.Expr) -> pl.Expr:
    return metric.str.to_lowercase().str.replace_all(r"[\W_]+", "")


def check_metrics(batches: Iterable[pl.DataFrame], header: Header) -> None:
    metric, others = _cell(header.metric_and_value[0]).cast(TEXT), set[str]()
    is_ours = _squashed(metric).str.contains("|".join(map(lane_pattern, header.metrics.values())))
    for batch in batches:
        if batch.select(is_ours.any()).item():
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
    metric, value = (_cell(at).cast(TEXT) for at in header.metric_and_value)
    key = _squashed(metric)
    ours = {name: theirs for name, theirs in header.metrics.items() if name in names}
    holds = {name: key.str.contains(lane_pattern(theirs)) for name, theirs in ours.items()}
    cells |= {name: pl.when(held).then(value) for name, held in holds.items()}
    if lanes := [key.str.extract(lane_pattern(m)) for m in ours.values() if LANE_MARK in m]:
        cells["lane"] = pl.coalesce(*lanes, cells.get("lane", pl.lit(None, TEXT)))
    wanted = pl.any_horizontal(pl.col("fault").is_not_null(), *holds.values())
    return frame.filter(wanted | (not holds)).select("line", "fault", **cells)


def one_row_a_sample(frame: pl.LazyFrame, header: Header, table: Table) -> pl.LazyFrame:
    """Finishes the typed rows of a mapped file."""
    if header.mapping is None:
        return frame
    names = frame.collect_schema().names()
    if "lane" in names:
        frame = frame.with_columns(pl.col("lane") + 1 - header.mapping.first_lane)
    if header.metrics:
        return _gathered(frame, [name for name in table.key if name in names])
    if wide := [name for name in header.by_lane if name in names]:
        # A four-lane module leaves the last four of eight columns empty, and has no such lanes.
        said = pl.any_horizontal(pl.col(wide).is_not_null())
        bad_cell = pl.any_horizontal(pl.col("fault").str.starts_with(name) for name in wide)
        return frame.filter(pl.when(pl.col("lane") == 1).then(True).otherwise(said | bad_cell))
    return frame


def _gathered(readings: pl.LazyFrame, key: list[str]) -> pl.LazyFrame:
    """A reading without a lane, such as a temperature, holds for each lane of its sample."""
    values = pl.exclude("line", "fault", *key).drop_nulls().last()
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

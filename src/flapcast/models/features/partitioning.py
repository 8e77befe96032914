"""The rollups' readings as dense arrays in scratch files, from which each batch takes its part."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from flapcast.executor import Executor
from flapcast.links.daily_rows import DailyRows
from flapcast.links.history import History
from flapcast.models.features import readings
from flapcast.models.features.series import Array, Columns
from flapcast.models.features.signals import SOURCE, Signal
from flapcast.models.features.timeline import SIDE, day_of
from flapcast.tables.schema import Frame

BATCH_LINKS = 2048
ROWS_PER_LINK = 10  # A day of two ports with four lanes each.
PRESENT = "present"
"""Beside the readings: 1 in each cell that has a row."""

_ROWS_AT_ONCE = 1_000_000
_KEYS = ("link", "side", "day", "lane")


class Block(NamedTuple):
    """Some days of one source, as a file of an array for each reading, batch after batch."""

    source: str
    path: Path
    names: list[str]
    dtype: np.dtype[Any]
    days: list[int]
    rows: int
    lanes: Array
    """Of each batch; 0 if it has no rows."""
    starts: Array
    """Of each batch's cells, and the end of the last."""

    def of_batch(self, batch: int) -> Columns:
        """As (day, link, side, lane)."""
        cells = np.load(self.path, mmap_mode="r")[:, self.starts[batch] : self.starts[batch + 1]]
        shape = (len(self.names), len(self.days), -1, 2, self.lanes[batch])
        return dict(zip(self.names, np.asarray(cells).reshape(shape), strict=True))


class _Rollup(NamedTuple):
    daily: DailyRows
    after_repairs: pl.DataFrame
    readings: dict[str, pl.Expr]
    """With each row's `link`."""


@dataclass(frozen=True)
class _RollupWriter:
    rollups: dict[str, _Rollup]
    repaired: pl.DataFrame
    """The links and days for which `after_repairs` stand in."""
    link_ids: pl.Series
    only_some_links: bool
    folder: Path

    def __call__(self, job: tuple[str, list[int]]) -> Block:
        source, days = job
        daily, after_repairs, columns = self.rollups[source]
        rows = daily.scan(list(map(day_of, days)))
        if self.only_some_links:
            rows = rows.filter(pl.col("link_id").is_in(self.link_ids.implode()))
        rows = _replaced(rows, _on_days(after_repairs, days), _on_days(self.repaired, days))
        selected = rows.select(SIDE, **columns)
        return _write_block(source, selected, len(self.link_ids), days, self.folder)


def partition_rollups(
    history: History, link_ids: pl.Series, days: list[int], folder: Path, executor: Executor
) -> list[Block]:
    """The batches hold these links, in this order."""

    def rollup(daily: DailyRows, after_repairs: pl.DataFrame, read: dict[str, pl.Expr]) -> _Rollup:
        codes = cast(pl.Enum, daily.scan([]).collect_schema()["link_code"]).categories
        link = pl.lit(_numbers(codes, link_ids)).gather(pl.col("link_code").to_physical())
        return _Rollup(daily, after_repairs, {"link": link, **read})

    rollups = {
        "lanes": rollup(history.daily_optics, history.optics_after_repairs, readings.LANE_READINGS),
        "ports": rollup(
            history.daily_counters, history.counters_after_repairs, readings.PORT_READINGS
        ),
    }
    repaired, only_some = history.days_read_after_repairs, len(link_ids) < len(history.links)
    at_once = max(1, _ROWS_AT_ONCE // (len(link_ids) * ROWS_PER_LINK or 1))
    jobs = [(name, days[n : n + at_once]) for name in rollups for n in range(0, len(days), at_once)]
    return list(executor(_RollupWriter(rollups, repaired, link_ids, only_some, folder), jobs))


def partition_signals(
    history: History,
    signals: tuple[Signal, ...],
    link_ids: pl.Series,
    days: list[int],
    folder: Path,
) -> list[Block]:
    if not signals:
        return []
    ends = history.ends.with_columns(link=_numbers(history.ends["link_id"], link_ids))
    ends, blocks = ends.drop_nulls("link"), []
    keys = {"port": ["link_id", "side"], "device": ["device"]}
    at_once = max(1, _ROWS_AT_ONCE // (len(history.links) * len(signals)))
    for start in range(0, len(days), at_once):
        some = days[start : start + at_once]
        rows = _on_days(history.signals, some).with_columns(source=SOURCE)
        by_signal = rows.collect().partition_by("name", "source", as_dict=True)
        for number, signal in enumerate(signals):
            if (own := by_signal.get((signal.name, signal.source))) is not None:
                placed = ends.join(own, on=keys[signal.source], maintain_order="right").lazy()
                selected = placed.select("link", SIDE, **readings.signal_readings(signal))
                blocks.append(
                    _write_block(f"signal{number}", selected, len(link_ids), some, folder)
                )
    return blocks


def _numbers(of: pl.Series, link_ids: pl.Series) -> pl.Series:
    """Each one's place among `link_ids`, or null."""
    return of.cast(pl.Enum(link_ids), strict=False).to_physical().cast(pl.Int32)


def _on_days(rollup: Frame, days: list[int]) -> Frame:
    return rollup.filter(pl.col("day").is_in([day_of(day) for day in days]))


def _replaced(rollup: pl.LazyFrame, rows: pl.DataFrame, days: pl.DataFrame) -> pl.LazyFrame:
    if days.is_empty():
        return rollup
    return pl.concat([rollup.join(days.lazy(), on=days.columns, how="anti"), rows.lazy()])


def _write_block(
    source: str, by_link: pl.LazyFrame, links: int, days: list[int], folder: Path
) -> Block:
    rows = by_link.collect()
    rows = rows.drop_nulls("link") if rows["link"].has_nulls() else rows
    cells, lanes, starts = _cells(rows, links, days)
    read = [column for column in rows.drop(_KEYS) if column.count()]
    is_wide = any(column.dtype == pl.Float64 for column in read)
    arrays = np.full((len(read) + 1, starts[-1]), np.nan, np.float64 if is_wide else np.float32)
    for array, column in zip(arrays, read, strict=False):
        array[cells] = column.to_numpy()
    arrays[-1][cells] = 1
    path = folder / f"{source}-{days[0]}.npy"
    np.save(path, arrays)
    names = [*(column.name for column in read), PRESENT]
    return Block(source, path, names, arrays.dtype, days, len(rows), lanes, starts)


def _cells(rows: pl.DataFrame, links: int, days: list[int]) -> tuple[Array, Array, Array]:
    """Each row's cell, and a block's `lanes` and `starts`."""
    link, side, day, lane = (rows[name].to_numpy() for name in _KEYS)
    batch, row = np.divmod(link, BATCH_LINKS)
    sizes = np.diff([*range(0, links, BATCH_LINKS), links])
    lanes = np.zeros(len(sizes), lane.dtype)
    np.maximum.at(lanes, batch, lane + 1)
    starts = np.concatenate([[0], np.cumsum(len(days) * sizes * 2 * lanes)])
    if len(days) > 1:
        row = np.searchsorted(days, day) * sizes[batch] + row
    return starts[batch] + (2 * row + side) * lanes[batch] + lane, lanes, starts

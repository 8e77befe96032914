"""A batch's readings as dense arrays, and the view of them from one cut-off."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from flapcast.models.features import readings
from flapcast.models.features.batches import WINDOW_DAYS, Batch
from flapcast.models.features.partitioning import PRESENT
from flapcast.models.features.series import Array, Columns, by_day, latest, worst_over

_KEYS = ("day", "lane")


@dataclass(frozen=True)
class Panel:
    batch: Batch
    cutoff: int
    days: Array
    lanes: Columns
    """Readings as (day, link, side, lane)."""
    ports: Columns
    """Readings as (day, link, side, 1)."""
    others: Columns
    """The batch's `signals` by their keys, as `lanes`. A device's are repeated at its ports."""
    sampled: Array
    """Whether anything was read, as (day, link)."""
    fell: Array
    """Whether the link fell or came back, for any reason, as (day, link)."""
    flapped: Array
    """Whether it fell unplanned."""

    @property
    def times(self) -> Array:
        """The middle of each day, in days from the cut-off."""
        return (self.days + 0.5 - self.cutoff).astype(np.float32)

    def before(self, cutoff: int) -> "Panel":
        return replace(self._part(slice(np.searchsorted(self.days, cutoff))), cutoff=cutoff)

    def last(self, days: int = WINDOW_DAYS) -> "Panel":
        start = np.searchsorted(self.days, self.cutoff - days)
        return self._part(slice(min(int(start), len(self.days) - 1), None))

    def arrivals(self, swaps_only: bool = True) -> Array:
        """When each end's present module arrived, as (link, side); -inf where it always was."""
        modules = self.batch.modules.filter(pl.col("time") < self.cutoff)
        ends = {"row": len(self.batch.links), "side": 2}
        by_serial = latest(modules, **ends)
        if not swaps_only:
            return by_serial
        logged = latest(self._repairs.filter("new_module"), **ends)
        return np.where(
            np.isfinite(by_serial), latest(modules.filter("swapped_in"), **ends), logged
        )

    @cached_property
    def swapped(self) -> Array:
        return self.arrivals()

    @cached_property
    def repaired(self) -> Array:
        """The moment after which each link's days follow its last repair; -inf for never."""
        return latest(self._repairs.with_columns(time="read_after"), row=len(self.batch.links))

    @property
    def _repairs(self) -> pl.DataFrame:
        return self.batch.repairs.filter(pl.col("time") < self.cutoff)

    def since(self, moments: Array, values: Array) -> Array:
        """Only the days after each link's or end's moment. Its own day mixes before and after."""
        moments = moments.reshape(moments.shape + (1,) * (values.ndim - 1 - moments.ndim))
        return np.where(by_day(self.days, values) > moments, values, np.nan)

    def lasers(self) -> Columns:
        """The readings of the modules now fitted, with those from their earlier ports."""
        swapped, arrived = self.swapped, self.arrivals(swaps_only=False)
        own = {name: self.since(swapped, self.lanes[name]) for name in readings.LASER_READINGS}
        rows = self.batch.earlier_ports.filter(pl.col("lane") < self.lanes["tx"].shape[-1])
        rows = rows.filter(arrived[rows["row"], rows["side"]] == rows["time"].to_numpy())
        cells = (np.searchsorted(self.days, rows["day"]), *rows["row", "side", "lane"])
        for name, values in own.items():
            values[cells] = rows[name].to_numpy()
        return own

    def _part(self, days: slice) -> "Panel":
        lanes, ports, others = (
            {name: of[name][days] for name in of} for of in (self.lanes, self.ports, self.others)
        )
        marks = (self.sampled[days], self.fell[days], self.flapped[days])
        return Panel(self.batch, self.cutoff, self.days[days], lanes, ports, others, *marks)


def load_panel(batch: Batch) -> Panel:
    days = np.array(batch.days)
    sampled, fell, flapped = np.zeros((3, len(days), len(batch.links)), bool)
    lanes = _dense(batch, "lanes", readings.LANE_READINGS, sampled)
    ports = _dense(batch, "ports", readings.PORT_READINGS, sampled)
    others: Columns = {}
    for number, signal in enumerate(batch.signals):
        # A fan's speed says nothing of whether a link's flaps would have been seen.
        unused = np.zeros_like(sampled)
        others |= _dense(batch, f"signal{number}", readings.signal_readings(signal), unused)
    for marks, falls in ((fell, batch.falls), (flapped, batch.falls.filter(planned=False))):
        marks[np.searchsorted(days, falls["day"]), falls["row"]] = True
    return Panel(batch, batch.days[-1] + 1, days, lanes, ports, others, sampled, fell, flapped)


def _dense(batch: Batch, source: str, columns: dict[str, pl.Expr], sampled: Array) -> Columns:
    """Also marks the days that have a row in `sampled`."""
    blocks = [each for each in batch.blocks if each.source == source and each.lanes[batch.number]]
    shape = (*sampled.shape, 2, max((each.lanes[batch.number] for each in blocks), default=1))
    types = {name: np.dtype(np.float32) for name in columns if name not in _KEYS}
    types |= {name: each.dtype for each in blocks for name in each.names if name != PRESENT}
    arrays = {name: np.full(shape, np.nan, dtype) for name, dtype in types.items()}
    for block in blocks:
        first = batch.days.index(block.days[0])
        days, part = slice(first, first + len(block.days)), block.of_batch(batch.number)
        sampled[days] |= worst_over(part.pop(PRESENT), (2, 3)) > 0
        for name, values in part.items():
            arrays[name][days, ..., : values.shape[-1]] = values
    return arrays


def has_any(values: Array) -> Array:
    return np.asarray(np.isfinite(values).any(axis=0))

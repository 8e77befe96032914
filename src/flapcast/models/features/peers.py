"""Each measure of a signal against its peers: the same part, the same device, and sibling lanes.

The results are scores in standard deviations, so that one rule serves every unit.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np
import polars as pl

from flapcast.executor import Executor, run_jobs
from flapcast.models.features.measures import SPREADS, Measure, Measured
from flapcast.models.features.series import Z_80, Array, Columns, worst_over
from flapcast.models.features.signals import Signal
from flapcast.models.features.timeline import Timeline

_LEAST_PEERS, _LEAST_OF_PART, _MOST_PEERS = 12, 64, 8192
_LEAST_PORTS = 4
_MOST_SCORE = 1000
_RESOLUTION = 2e-4
"""The share of a signal's level below which a difference is rounding."""
_PREFIX = "signal: "


class Reference(StrEnum):
    NOTHING = auto()
    """The level as it was read."""
    PART = auto()
    DEVICE = auto()
    LANES = auto()


class PeerGroup(NamedTuple):
    reference: Reference
    number: int
    """Of the part, the device, or the end whose lanes are compared."""


class Comparison(NamedTuple):
    """A feature: how far a link's worst series lies above (1) or below (-1) its peers."""

    signal: str
    """`Signal.key`."""
    measure: Measure
    reference: Reference
    direction: int

    @property
    def column(self) -> str:
        way = "high" if self.direction > 0 else "low"
        return f"{_PREFIX}{self.signal}, {self.measure}, {self.reference}, {way}"

    @property
    def label(self) -> str:
        """For people."""
        name = self.signal.split(" ", 2)[2]
        if self.measure in SPREADS:
            return f"unsteady {name}"
        ways = ("high", "low") if self.measure == Measure.LEVEL else ("rising", "falling")
        return f"{ways[self.direction < 0]} {name}"


def comparisons(columns: Sequence[str]) -> dict[str, Comparison]:
    """Those that are among these features' names."""
    found = {}
    for column in columns:
        if column.startswith(_PREFIX):
            signal, measure, reference, way = column.removeprefix(_PREFIX).rsplit(", ", 3)
            direction = 1 if way == "high" else -1
            found[column] = Comparison(signal, Measure(measure), Reference(reference), direction)
    return found


class Peers:
    """The measures of some links at one cut-off, with the part and the device of each end."""

    def __init__(
        self,
        batches: Sequence[tuple[pl.DataFrame, Mapping[Signal, Measured]]],
        timeline: Timeline,
        cutoff: int,
    ) -> None:
        self._batches = [(len(rows), measured) for rows, measured in batches]
        self.signals = {signal.key: signal for _, measured in batches for signal in measured}
        ends = (
            pl.concat(rows.select("link") for rows, _ in batches)
            .join(pl.DataFrame({"side": pl.Series([0, 1], dtype=pl.Int8)}), how="cross")
            .join(timeline.ends["link", "side", "device"], ["link", "side"], how="left")
            .join(
                timeline.fitted(cutoff)["link", "side", "part_number"], ["link", "side"], how="left"
            )
            .sort("link", "side")
        )
        self._device = ends["device"].rank("dense")
        common = pl.when(pl.len().over("part_number") >= _LEAST_OF_PART).then("part_number")
        part = ends.select(common.rank("dense").fill_null(0)).to_series().to_numpy()
        names, self._part_of = np.unique(part, return_inverse=True)
        self._parts = [np.flatnonzero(part == each) for each in names]

    def features(self, executor: Executor) -> Columns:
        by_signal = run_jobs(executor, self._features_of, sorted(self.signals))
        return {name: values for each in by_signal for name, values in each.items()}

    def _features_of(self, key: str) -> Columns:
        return {
            Comparison(key, measure, reference, way).column: worst_over(way * scores, axis=(1, 2))
            for measure, reference, scores in self.scores(key)
            for way in measure.directions
        }

    def measured(self, key: str) -> Measured:
        """One signal over all the batches, of which some may lack it or have fewer lanes."""
        parts = [(size, of.get(self.signals[key])) for size, of in self._batches]
        present = [part for _, part in parts if part]
        lanes = max(part.values[Measure.LEVEL].shape[2] for part in present)

        def whole(field: int, measure: Measure) -> Array:
            joined = np.full((len(self._device) // 2, 2, lanes), np.nan, np.float32)
            start = 0
            for size, part in parts:
                if part:
                    values = part[field][measure]
                    joined[start : start + size, :, : values.shape[2]] = values
                start += size
            return joined

        return Measured(*({of: whole(n, of) for of in field} for n, field in enumerate(present[0])))

    def scores(self, key: str) -> Iterator[tuple[Measure, Reference, Array]]:
        """As (link, side, lane). A device's own signal has the whole fleet for its peers."""
        measured, of_port = self.measured(key), self.signals[key].source != "device"
        level, everyone = measured.values[Measure.LEVEL], [np.arange(len(self._device))]
        yield Measure.LEVEL, Reference.NOTHING, level
        resolution = _RESOLUTION * np.abs(level)
        groups = self._parts if of_port else everyone
        for measure, values in measured.values.items():
            noise = np.fmax(measured.noise.get(measure, np.float32(0)), resolution)
            if measure == Measure.CHANGE:
                now, before = (
                    np.abs(_standardised(of, groups, noise)) for of in (level, level - values)
                )
                # A return to where the peers are is a recovery.
                values = np.where((before > 3) & (now < before / 2), np.nan, values)
            scores = _standardised(values, groups, noise)
            yield measure, Reference.PART, scores
            if of_port:
                # A device's ports share most of their noise, as do a port's lanes, but not all.
                others = scores - self._device_median(scores)
                yield measure, Reference.DEVICE, _standardised(others, everyone, np.float32(0.3))
            if values.shape[2] > 1:
                gaps = values - _lane_mean(values, least=2)[..., None]
                gap_noise = np.fmax(noise / 3, resolution)
                yield measure, Reference.LANES, _standardised(gaps, groups, gap_noise)

    def group_of(self, reference: Reference, link: int, side: int) -> PeerGroup:
        end = 2 * link + side
        numbers = {Reference.LANES: end, Reference.DEVICE: self._device[end]}
        return PeerGroup(reference, numbers.get(reference, self._part_of[end]))

    def median(self, values: Array, group: PeerGroup) -> float:
        """`values` are as (link, side, lane)."""
        if group.reference == Reference.LANES:
            ends = np.array([group.number])
        elif group.reference == Reference.DEVICE:
            ends = (self._device == group.number).arg_true().to_numpy()
        else:
            ends = self._parts[group.number][:_MOST_PEERS]
        return float(np.nanmedian(values.reshape(-1, values.shape[2])[ends]))

    def _device_median(self, scores: Array) -> Array:
        ends = pl.DataFrame({"score": _lane_mean(scores).ravel()}, nan_to_null=True)
        score = pl.col("score")
        median = pl.when(score.count() >= _LEAST_PORTS).then(score.median()).over(self._device)
        return ends.select(median).to_series().to_numpy().reshape(-1, 2, 1)


def _lane_mean(values: Array, least: int = 1) -> Array:
    """`np.nanmean`, which is slow on a short inner axis."""
    lanes = np.moveaxis(values, 2, 0)
    read = sum(np.isfinite(lane).astype(np.float32) for lane in lanes)
    return np.asarray(sum(map(np.nan_to_num, lanes)) / np.where(read >= least, read, np.nan))


def _standardised(values: Array, groups: list[Array], noise: Array | np.float32) -> Array:
    """Less the group's median, over the group's deviation or the series' own noise if larger."""
    ends = values.reshape(-1, values.shape[2])
    middle, scale = np.full((2, len(ends), 1), np.nan, np.float32)
    for group in groups:
        middle[group], scale[group] = _median_and_deviation(ends[group])
    shape = (-1, 2, 1)
    distance = values - middle.reshape(shape)
    least = np.abs(distance) / _MOST_SCORE + 1e-30
    return np.asarray(distance / np.maximum(scale.reshape(shape), np.fmax(noise, least)))


def _median_and_deviation(values: Array) -> tuple[float, float]:
    """Both hold while a fifth of the values are faulty.

    Where most values are equal, as of a quiet counter, the rarer the others the more they count.
    """
    values = values[np.isfinite(values)]
    if len(values) < _LEAST_PEERS:
        return np.nan, np.nan
    # An odd stride takes every lane and both ends in turn.
    values = np.sort(values[:: len(values) // _MOST_PEERS | 1])
    middle = values[len(values) // 2]
    distances = np.sort(np.abs(values - middle))
    moved = distances[distances > 0]
    rare = moved[len(moved) // 2] * np.sqrt(len(moved) / len(values)) if len(moved) else 0
    return float(middle), float(max(distances[int(0.8 * len(values))] / Z_80, rare))

"""The same few measures of every signal, at each end of a link. They assume no physics."""

from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.panel import Panel, has_any
from flapcast.models.features.series import Array, worst_over
from flapcast.models.features.signals import BUILT_IN, Scale, Signal

RECENT_DAYS = 7

_BASELINE_SPAN_DAYS, _BASELINE_DAYS, _LEAST_BASELINE_DAYS = 70, 16, 3
_IQR = 1.35  # In standard deviations.
_OF_MODULE = ("temperature", "voltage")


class Measure(StrEnum):
    LEVEL = auto()
    """The mean of the newest two days."""
    CHANGE = auto()
    """The level, less the series' own baseline."""
    TREND = auto()
    """The slope of the last week."""
    SPREAD = auto()
    """The standard deviation within each of the newest three days, or else between them."""
    SPREAD_CHANGE = auto()

    @property
    def directions(self) -> tuple[int, ...]:
        return (1,) if self in SPREADS else (1, -1)


SPREADS = (Measure.SPREAD, Measure.SPREAD_CHANGE)


class Measured(NamedTuple):
    """One signal. Every array is (link, side, lane)."""

    values: dict[Measure, Array]
    noise: dict[Measure, Array]
    """How much a measure varies, going by the series' own past."""


def daily_series(panel: Panel) -> Iterator[tuple[Signal, Array, Array]]:
    """Each signal that has readings, with its mean and its deviation by day, on its scale."""
    for signal in (*BUILT_IN, *panel.batch.signals):
        readings = {"optics": panel.lanes, "counters": panel.ports}.get(signal.source, panel.others)
        name = BUILT_IN.get(signal, signal.key)
        if name not in readings or not has_any(values := readings[name]).any():
            continue
        deviations = readings.get(f"{name}_sd", np.broadcast_to(np.float32("nan"), values.shape))
        if name in _OF_MODULE:
            values, deviations = (worst_over(of, 3)[..., None] for of in (values, deviations))
        if signal.scale == Scale.COUNT:
            increases = values if signal in BUILT_IN else series.changes(values)
            rates = series.per_day(increases, panel.times)
            values = np.log1p(np.where(rates >= 0, rates, np.nan))
        yield signal, values.astype(np.float32, copy=False), deviations


def measure_signals(panel: Panel) -> dict[Signal, Measured]:
    panel = panel.last(_BASELINE_SPAN_DAYS)
    return {daily[0]: _measure(panel, *daily) for daily in daily_series(panel)}


def _measure(panel: Panel, signal: Signal, values: Array, deviations: Array) -> Measured:
    """A port's newest days are those since it was worked on. A device's signals go on."""
    days = np.flatnonzero(recent_days := panel.times > -RECENT_DAYS)
    worked_on = np.maximum(panel.repaired, panel.swapped.max(axis=1))
    worked_on = np.full_like(worked_on, -np.inf) if signal.source == "device" else worked_on
    later = panel.days[:, None, None, None] > worked_on[:, None, None]
    means, spreads = np.where(later[days], _with_spreads(values, deviations, days), np.nan)
    level = np.nanmean(series.newest(means, 2), axis=0)
    spread = np.nanmean(series.newest(spreads, 3), axis=0)

    days = _baseline_days(panel.times)
    older = _with_spreads(values, deviations, days)
    baseline, noise = _usual(older)
    if (links := np.isfinite(worked_on)).any():
        # A change that came with the work is no symptom, so there the baseline starts again.
        before = np.where(later[:, links], np.nan, values[:, links])
        last = np.nanmean(series.newest(before, 2), axis=0)
        stayed = np.abs(level[links] - last) < np.abs(level[links] - baseline[0, links]) / 2
        afresh = _usual(np.where(later[days][:, links], older[:, :, links], np.nan))
        for whole, since in zip((baseline, noise), afresh, strict=True):
            whole[:, links] = np.where(stayed, whole[:, links], since)
    slope = series.fit_line(means, panel.times[recent_days]).slope
    measures = {
        Measure.LEVEL: level,
        Measure.CHANGE: level - baseline[0],
        Measure.TREND: np.where(np.isfinite(means).sum(axis=0) >= 3, slope, np.nan),
        Measure.SPREAD: spread,
        Measure.SPREAD_CHANGE: spread - baseline[1],
    }
    own_noise = {
        Measure.CHANGE: noise[0],
        Measure.TREND: noise[0] / RECENT_DAYS,
        Measure.SPREAD_CHANGE: np.fmax(noise[1], baseline[1] / 2) * 0.6,
    }
    return Measured(measures, own_noise)


def _baseline_days(times: Array) -> Array:
    """Days spread over the past, short of the last week, or of half of a young history."""
    older = max(int((times < -RECENT_DAYS).sum()), (len(times) + 1) // 2)
    return np.unique(np.linspace(0, older - 1, _BASELINE_DAYS).round().astype(int))


def _with_spreads(values: Array, deviations: Array, days: Array) -> Array:
    """Those days' means and spreads. With one sample a day, the spread is from the day before."""
    steps = np.abs(values[days] - values[(days - 1).clip(0)])
    steps[days == 0] = np.nan
    return np.stack([values[days], np.where(np.isnan(deviations[days]), steps, deviations[days])])


def _usual(both: Array) -> tuple[Array, Array]:
    """The median and the robust deviation over the days, of the means and of the spreads."""
    days = both.swapaxes(0, 1)
    low, middle, high = series.quantiles(days, (0.25, 0.5, 0.75))
    enough = np.isfinite(days).sum(axis=0) >= _LEAST_BASELINE_DAYS
    return np.where(enough, middle, np.nan), (high - low) / _IQR

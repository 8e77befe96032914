"""Arithmetic on many daily series at once. Days run along the first axis, and NaN is no reading."""

import warnings
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]

Z_80 = 1.2816
"""Standard deviations from the middle to either end of an 80% interval."""

_BASELINE_DAYS = 5

# A series without readings is normal, and NaN is the right answer for it.
warnings.filterwarnings("ignore", "All-NaN|Mean of empty slice", RuntimeWarning, "flapcast")


class Line(NamedTuple):
    level: Array
    """At time zero."""
    slope: Array


def by_day(days: Array, like: Array) -> Array:
    """One value a day, shaped to broadcast against the series."""
    return days.reshape(-1, *[1] * (like.ndim - 1))


def worst_over(values: Array, axis: int | tuple[int, ...]) -> Array:
    """`np.nanmax`, which is over ten times slower on a short inner axis such as the lanes."""
    for each in sorted(np.atleast_1d(axis), reverse=True):
        values = reduce(np.fmax, np.moveaxis(values, each, 0))
    return values


def select_series(values: Array, where: Array) -> Array:
    """The series that a mask picks, as (day, series)."""
    flat = values.reshape(len(values), where.size)
    return flat if where.all() else flat.compress(where.ravel(), axis=1)


def quantile(values: Array, share: float) -> Array:
    """`np.nanquantile(method="lower")`, which is over thirty times slower."""
    return quantiles(values, (share,))[0]


def quantiles(values: Array, shares: tuple[float, ...]) -> list[Array]:
    last, ordered = (np.isfinite(values).sum(axis=0) - 1).clip(0), np.sort(values, axis=0)
    return [pick(ordered, (last * share).astype(np.intp)) for share in shares]


def pick(values: Array, day: Array) -> Array:
    return np.asarray(np.take_along_axis(values, day[None], axis=0)[0])


def forward_fill(values: Array) -> Array:
    """Gaps filled with the reading before."""
    filled = values.copy()
    for day in range(1, len(filled)):
        np.copyto(filled[day], filled[day - 1], where=np.isnan(filled[day]))
    return filled


def changes(values: Array) -> Array:
    """Each reading less the one before, across gaps."""
    steps = np.full_like(values, np.nan)
    steps[1:] = values[1:] - forward_fill(values[:-1])
    return steps


def per_day(counts: Array, times: Array) -> Array:
    """A count after a gap in the polls is that of the whole gap."""
    days = np.where(np.isfinite(counts), by_day(times, counts), np.nan)
    return np.asarray(counts / np.fmax(changes(days), 1))


def newest(values: Array, count: int) -> Array:
    """The last few readings, newest first, however long ago they were."""
    flat = values.reshape(len(values), -1)
    found = np.full((count, flat.shape[1]), np.nan, values.dtype)
    found[: len(flat)] = flat[::-1][:count]
    gappy = np.flatnonzero(np.isnan(found).any(axis=0) & np.isfinite(flat).any(axis=0))
    backwards = flat[::-1, gappy]
    order = np.argsort(np.isnan(backwards), axis=0, kind="stable")[:count]
    found[: len(flat), gappy] = np.take_along_axis(backwards, order, axis=0)
    return found.reshape(count, *values.shape[1:])


def best_mean(values: Array) -> Array:
    """The highest mean over a few days: a baseline that neither noise nor a long fault moves."""
    starts = range(0, len(values), _BASELINE_DAYS)
    means = [np.nanmean(values[start : start + _BASELINE_DAYS], axis=0) for start in starts]
    return np.asarray(np.nanmax(means, axis=0))


def last_time(happened: Array, times: Array) -> Array:
    return np.asarray(np.nanmax(np.where(happened, by_day(times, happened), np.nan), axis=0))


def fit_line(values: Array, times: Array) -> Line:
    """Least squares; NaN where there are fewer than two readings."""
    when = np.where(np.isfinite(values), by_day(times, values), np.nan)
    middle, level = np.nanmean(when, axis=0), np.nanmean(values, axis=0)
    variance = np.nanmean((when - middle) ** 2, axis=0)
    covariance = np.nanmean((when - middle) * (values - level), axis=0)
    slope = covariance / np.where(variance > 0, variance, np.nan)
    return Line(level - slope * middle, slope)


def expand(columns: Columns, where: Array) -> Columns:
    """Results for the series picked by the mask `where`, with NaN or False for the rest."""
    whole = {}
    for name, values in columns.items():
        blank = False if values.dtype == bool else np.float32(np.nan)
        whole[name] = np.full(where.shape, blank)
        whole[name][where] = values
    return whole


def at_worst(name: str, severity: Array, **details: Array) -> Columns:
    """From (link, side, lane) arrays, each link's details at its worst lane, and where that is."""
    links, _, lanes = severity.shape
    worst = np.nan_to_num(severity, nan=-np.inf).reshape(links, -1).argmax(axis=1)
    side, lane = np.divmod(worst, lanes)
    found = {
        key: np.broadcast_to(values, severity.shape)[np.arange(links), side, lane]
        for key, values in details.items()
    }
    return found | {f"{name}_side": side.astype(np.int8), f"{name}_lane": lane.astype(np.int8) + 1}


def affected_lanes(severity: Array) -> Array:
    """For each end, the lanes that are nearly as bad as its worst, as bits from lane 1 up."""
    alike = severity >= 0.7 * worst_over(severity, axis=2)[..., None]
    bits = np.uint64(1) << np.arange(severity.shape[2], dtype=np.uint64)
    return np.asarray((alike * bits).sum(axis=2, keepdims=True))


def latest(events: pl.DataFrame, **sizes: int) -> Array:
    """The last `time` for each value of these numbered columns; -inf where there is none."""
    found = np.full(tuple(sizes.values()), -np.inf)
    cells = tuple(events[name].to_numpy() for name in sizes)
    np.maximum.at(found, cells, events["time"].to_numpy())
    return found

"""Arithmetic on many daily series at once. Days run along the first axis, and NaN is no reading."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]

Z_80 = 1.2816
"""Standard deviations from the middle to either end of an 80% interval."""

_STRETCH_DAYS = 5


class Line(NamedTuple):
    level: Array
    """At time zero."""
    slope: Array


def known(values: Array) -> Array:
    return np.asarray(values == values)


def zeroed(values: Array) -> Array:
    return np.where(known(values), values, 0)


def only(keep: Array, values: Array) -> Array:
    return np.where(keep, values, np.float32(np.nan))


def along(days: Array, like: Array) -> Array:
    """One value a day, shaped to broadcast against the series."""
    return days.reshape(-1, *[1] * (like.ndim - 1))


def highest(values: Array, axis: int | tuple[int, ...] = 0) -> Array:
    if axis == 0:
        return np.asarray(np.fmax.reduce(values, initial=np.nan))
    # NumPy reduces a short inner axis, such as the lanes, far more slowly than this.
    for each in sorted(np.atleast_1d(axis), reverse=True):
        values = reduce(np.fmax, np.moveaxis(values, each, 0))
    return values


def chosen(values: Array, where: Array) -> Array:
    """The series that a mask picks, as (day, series)."""
    flat = values.reshape(len(values), where.size)
    return flat if where.all() else flat.compress(where.ravel(), axis=1)


def mean(values: Array, axis: int = 0) -> Array:
    count = known(values).sum(axis=axis, dtype=np.float32)
    return np.asarray(zeroed(values).sum(axis=axis) / only(count > 0, count))


def quantile(values: Array, share: float) -> Array:
    """The reading that this share of the others lie below, rounded down to a real one."""
    place = ((known(values).sum(axis=0) - 1).clip(0) * share).astype(np.intp)
    return pick(np.sort(values, axis=0), place)


def pick(values: Array, day: Array) -> Array:
    return np.asarray(np.take_along_axis(values, day[None], axis=0)[0])


def carried(values: Array) -> Array:
    """Gaps filled with the reading before."""
    filled = values.copy()
    for day in range(1, len(filled)):
        np.copyto(filled[day], filled[day - 1], where=~known(filled[day]))
    return filled


def changes(values: Array) -> Array:
    """Each reading less the one before, across gaps."""
    steps = np.full_like(values, np.nan)
    steps[1:] = values[1:] - carried(values[:-1])
    return steps


def newest(values: Array, count: int) -> Array:
    """The last few readings, newest first, however long ago they were."""
    flat = values.reshape(len(values), -1)
    found = np.full((count, flat.shape[1]), np.nan, values.dtype)
    found[: len(flat)] = flat[::-1][:count]
    gappy = np.flatnonzero(~known(found).all(axis=0) & known(flat).any(axis=0))
    backwards = flat[::-1, gappy]
    order = np.argsort(~known(backwards), axis=0, kind="stable")[:count]
    found[: len(flat), gappy] = np.take_along_axis(backwards, order, axis=0)
    return found.reshape(count, *values.shape[1:])


def best_stretch(values: Array) -> Array:
    """The highest mean over a few days: a baseline that neither noise nor a long fault moves."""
    starts = range(0, len(values), _STRETCH_DAYS)
    return highest(np.stack([mean(values[start : start + _STRETCH_DAYS]) for start in starts]))


def last_time(happened: Array, times: Array) -> Array:
    return highest(only(happened, along(times, happened)))


def fit_line(values: Array, times: Array) -> Line:
    """Least squares; NaN where there are fewer than two readings."""
    when = only(known(values), along(times, values))
    middle, level = mean(when), mean(values)
    spread = mean((when - middle) ** 2)
    slope = mean((when - middle) * (values - level)) / only(spread > 0, spread)
    return Line(level - slope * middle, slope)


def placed(columns: Columns, where: Array) -> Columns:
    """Results for the series picked by the mask `where`, with NaN or False for the rest."""
    whole = {}
    for name, values in columns.items():
        blank = False if values.dtype == bool else np.float32(np.nan)
        whole[name] = np.full(where.shape, blank)
        whole[name][where] = values
    return whole


def at_worst(name: str, badness: Array, **details: Array) -> Columns:
    """From (link, side, lane) arrays, each link's details at its worst lane, and where that is."""
    links, _, lanes = badness.shape
    worst = np.nan_to_num(badness, nan=-np.inf).reshape(links, -1).argmax(axis=1)
    side, lane = np.divmod(worst, lanes)
    found = {
        key: np.broadcast_to(values, badness.shape)[np.arange(links), side, lane]
        for key, values in details.items()
    }
    return found | {f"{name}_side": side.astype(np.int8), f"{name}_lane": lane.astype(np.int8) + 1}


def lanes_alike(badness: Array) -> Array:
    """For each end, the lanes that are nearly as bad as its worst, as bits from lane 1 up."""
    alike = badness >= 0.7 * highest(badness, axis=2)[..., None]
    bits = np.uint64(1) << np.arange(badness.shape[2], dtype=np.uint64)
    return np.asarray((alike * bits).sum(axis=2, keepdims=True))

"""Finding the sudden jumps in a series, so that they are not taken for a trend."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flapcast.models.features.series import Array, by_day, quantile

_NEIGHBOURS = 3
_DEVIATIONS = 6.5  # Median absolute deviations, so over four standard ones.


def find_jumps(values: Array, times: Array, least: Array | float) -> Array:
    """For (day, series), by how much each reading jumped from the one before; mostly 0.

    A jump stands out from the series' noise and from the pace of the readings around it. One that
    comes within a day is split between two daily means.
    """
    order = np.argsort(~np.isfinite(values), axis=0, kind="stable")
    packed, when, least = (
        np.take_along_axis(np.broadcast_to(of, values.shape), order, axis=0)
        for of in (values, by_day(times, values), least)
    )
    steps, gaps = (np.diff(of, axis=0, prepend=np.float32(np.nan)) for of in (packed, when))
    paces = np.pad(steps / gaps, ((_NEIGHBOURS,) * 2, (0, 0)), constant_values=np.nan)
    around = np.moveaxis(sliding_window_view(paces, 2 * _NEIGHBOURS + 1, axis=0), -1, 0)
    expected = np.nan_to_num(quantile(around, 0.5) * gaps)
    excess = steps - expected
    noise = quantile(np.abs(steps - quantile(steps, 0.5)), 0.5)
    allowed = np.fmax(least + np.abs(expected), _DEVIATIONS * noise)

    jumped = np.abs(excess) > allowed
    split = np.abs(excess[1:] + excess[:-1]) > 1.2 * np.maximum(allowed[1:], allowed[:-1])
    split &= (excess[1:] * excess[:-1] > 0) & (gaps[1:] == 1)
    jumped[1:] |= split
    jumped[:-1] |= split
    jumps = np.zeros_like(values)
    np.put_along_axis(jumps, order, np.where(jumped, excess, 0), axis=0)
    return jumps

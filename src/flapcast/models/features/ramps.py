"""Telling a ramp from a step, by fitting both to every series at every starting day."""

from typing import NamedTuple

import numpy as np

from flapcast.models.features.series import Array, pick

_SHORTEST_RAMP_DAYS = 4
_PLATEAUS_DAYS = (0, 2, 4, 7, 11, 16, 24, 36)


class Ramp(NamedTuple):
    """The best fit of a level stretch, a rise, and perhaps a plateau. Times are days, up to 0."""

    rise: Array
    start: Array
    end: Array
    noise: Array
    """The standard deviation of what the fit leaves."""
    strength: Array
    """How far the rise stands out of that noise, allowing for its autocorrelation, as a z score."""
    over_step: Array
    """How much better it fits than one step does, in noise variances."""


def fit_ramp(values: Array, times: Array, least_noise: Array | float) -> Ramp:
    """`values` is (day, series)."""
    seen = np.isfinite(values).astype(np.float32)
    centred = np.nan_to_num(values - np.nanmean(values, axis=0))
    starts, ends, ramps = _ramps(times)
    best, gain, left = _best(ramps, centred, seen)
    _, step_gain, _ = _best(_steps(len(times)), centred, seen)

    squares = (left**2).sum(axis=0)
    variance = np.maximum(squares / (seen.sum(axis=0) - 3).clip(1), least_noise**2)
    # A short series hides most of its autocorrelation, so some is always assumed.
    memory = ((left[1:] * left[:-1]).sum(axis=0) / (squares + 1e-12)).clip(0.3, 0.8)
    fitted = np.where(seen > 0, centred - left, np.nan)
    return Ramp(
        rise=np.nanmax(fitted, axis=0) - np.nanmin(fitted, axis=0),
        start=np.fmax(starts[best], times[seen.argmax(axis=0)]),
        end=ends[best],
        noise=np.sqrt(variance),
        strength=np.sqrt(gain / variance * (1 - memory) / (1 + memory)),
        over_step=(gain - step_gain) / variance,
    )


def _ramps(times: Array) -> tuple[Array, Array, Array]:
    """Straight ramps that may have levelled off, and quickening ones that go on."""
    span = max(-float(times[0]), _SHORTEST_RAMP_DAYS + 1)
    ages = np.unique(np.geomspace(_SHORTEST_RAMP_DAYS + 1, span, 20).round())
    shapes = [
        (-age, -plateau, power)
        for age in ages
        for plateau, power in (*((days, 1) for days in _PLATEAUS_DAYS), (0, 2))
        if age - plateau >= _SHORTEST_RAMP_DAYS * power
    ]
    start, end, power = np.array(shapes, np.float32).T[..., None]
    return start[:, 0], end[:, 0], ((times - start) / (end - start)).clip(0, 1) ** power


def _steps(days: int) -> Array:
    """A step within a day leaves that day's mean part of the way up."""
    moments = np.arange(0, days, 0.5, dtype=np.float32)[:, None]
    return np.asarray((np.arange(days, dtype=np.float32) + 1 - moments).clip(0, 1))


def _best(shapes: Array, centred: Array, seen: Array) -> tuple[Array, Array, Array]:
    """Each series' best shape, the squared error that it removes, and what it leaves."""
    totals = shapes @ seen
    means = totals / seen.sum(axis=0).clip(1)
    spreads = (shapes**2 @ seen - totals * means).clip(1e-3)
    products = (shapes @ centred).clip(0)
    gains = products**2 / spreads
    best = (gains == gains.max(axis=0, initial=0)).argmax(axis=0)
    size = pick(products, best) / pick(spreads, best)
    return best, pick(gains, best), centred - seen * size * (shapes[best].T - pick(means, best))

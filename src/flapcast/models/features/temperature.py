"""Taking out of a reading what the module's temperature explains."""

import numpy as np

from flapcast.models.features.series import Array, changes, known, mean, zeroed


def at_equal_temperature(
    values: Array, heat_c: Array, usual_per_c: Array | float, doubt_per_c: Array | float
) -> tuple[Array, Array]:
    """The series at their mean temperature, and the standard error of the slope that was removed.

    The slope comes from day-to-day changes, in which a slow trend plays no part. Where the
    temperature barely moves it stays near `usual_per_c`, which is trusted to `doubt_per_c`.
    """
    warmth = np.where(known(values), heat_c, values)
    warmth = warmth - mean(warmth)
    moved, warmed = changes(values), changes(warmth)
    paired = known(warmed)
    pairs = paired.sum(axis=0, dtype=np.float32).clip(1)
    moved, warmed = (np.where(paired, steps, 0) for steps in (moved, warmed))
    warmed -= paired * (warmed.sum(axis=0) / pairs)
    moved -= paired * (moved.sum(axis=0) / pairs)
    spread, product = (warmed**2).sum(axis=0), (warmed * moved).sum(axis=0)
    unexplained = ((moved**2).sum(axis=0) - product**2 / (spread + 1e-6)).clip(0)
    variance = (unexplained + doubt_per_c**2) / (pairs - 2).clip(1)
    weight = variance / doubt_per_c**2
    slope = (product + weight * usual_per_c) / (spread + weight)
    return values - slope * zeroed(warmth), np.sqrt(variance / (spread + weight))

"""Temperature compensation: taking out of a reading what the module's temperature explains."""

import numpy as np

from flapcast.models.features.series import Array, changes


def at_equal_temperature(
    values: Array, temperature_c: Array, prior_per_c: Array | float, prior_sd_per_c: Array | float
) -> tuple[Array, Array]:
    """The series at their mean temperature, and the standard error of the slope that was removed.

    The slope comes from day-to-day changes, in which a slow trend plays no part. Where the
    temperature barely moves it stays near `prior_per_c`, which is trusted to `prior_sd_per_c`.
    """
    offset_c = np.where(np.isfinite(values), temperature_c, values)
    offset_c = offset_c - np.nanmean(offset_c, axis=0)
    x, y = changes(offset_c), changes(values)
    paired = np.isfinite(x)
    pairs = paired.sum(axis=0, dtype=np.float32).clip(1)
    x, y = np.where(paired, x, 0), np.where(paired, y, 0)
    x, y = x - paired * (x.sum(axis=0) / pairs), y - paired * (y.sum(axis=0) / pairs)
    sxx, sxy = (x**2).sum(axis=0), (x * y).sum(axis=0)
    residual = ((y**2).sum(axis=0) - sxy**2 / (sxx + 1e-6)).clip(0)
    variance = (residual + prior_sd_per_c**2) / (pairs - 2).clip(1)
    weight = variance / prior_sd_per_c**2
    slope = (sxy + weight * prior_per_c) / (sxx + weight)
    return values - slope * np.nan_to_num(offset_c), np.sqrt(variance / (sxx + weight))

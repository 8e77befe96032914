"""Taking out of a reading what the module's temperature explains."""

import numpy as np

from flapcast.models.features.series import Array, changes


def at_equal_temperature(
    values: Array, temperature_c: Array, prior_per_c: Array | float, prior_sd_per_c: Array | float
) -> tuple[Array, Array]:
    """The series at their mean temperature, and the standard error of the slope that was removed.

    The slope comes from day-to-day changes, in which a slow trend plays no part. Where the
    temperature barely moves it stays near `prior_per_c`, which is trusted to `prior_sd_per_c`.
    """
    temperature_offset = np.where(np.isfinite(values), temperature_c, values)
    temperature_offset = temperature_offset - np.nanmean(temperature_offset, axis=0)
    change, temperature_change = changes(values), changes(temperature_offset)
    paired = np.isfinite(temperature_change)
    pairs = paired.sum(axis=0, dtype=np.float32).clip(1)
    change, temperature_change = (
        np.where(paired, steps, 0) for steps in (change, temperature_change)
    )
    temperature_change -= paired * (temperature_change.sum(axis=0) / pairs)
    change -= paired * (change.sum(axis=0) / pairs)
    spread, product = (temperature_change**2).sum(axis=0), (temperature_change * change).sum(axis=0)
    unexplained = ((change**2).sum(axis=0) - product**2 / (spread + 1e-6)).clip(0)
    variance = (unexplained + prior_sd_per_c**2) / (pairs - 2).clip(1)
    weight = variance / prior_sd_per_c**2
    slope = (product + weight * prior_per_c) / (spread + weight)
    return values - slope * np.nan_to_num(temperature_offset), np.sqrt(variance / (spread + weight))

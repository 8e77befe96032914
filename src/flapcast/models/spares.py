"""How many modules of each part will be replaced. docs/modules.md gives the method."""

import numpy as np
import polars as pl
from scipy.stats import nbinom

ASSUMED_PER_YEAR = 0.01
"""Replacements for each module, until the fleet has shown its own rate."""
_ASSUMED_WEIGHT = 0.5
_FLEET_WEIGHT = 5
"""The fleet's rate counts for a part as much as this many replacements of its own."""
_MONTHLY_DRIFT = 0.12
"""The share by which a fleet's rate wanders in 30 days."""
_WAIT_DAYS = 30
"""How long a module that is due may ordinarily stay in its port."""
_INTERVAL = (0.1, 0.9)


def forecast_spares(parts: pl.DataFrame, days: int) -> pl.DataFrame:
    """Add `expected`, `low` and `high`.

    A part has its `installed` modules, of which some are `due` for replacement. In its
    `module_days` so far it had some `replaced`, and some of those `foreseen` by a symptom.
    """
    installed, due, exposure, replaced, foreseen = (
        parts[name].to_numpy().astype(float)
        for name in ("installed", "due", "module_days", "replaced", "foreseen")
    )
    fleet_count = replaced.sum() + _ASSUMED_WEIGHT
    fleet_rate = fleet_count / (exposure.sum() + _ASSUMED_WEIGHT * 365 / ASSUMED_PER_YEAR)
    fleet_rate = max(fleet_rate, replaced.sum() / max(exposure.sum(), 1))
    count = replaced + _FLEET_WEIGHT
    usual = installed * days * count / (exposure + _FLEET_WEIGHT / fleet_rate)
    # The usual rate includes modules that were due in their time, so only an unusual backlog adds.
    usual_due = usual * (1 + _WAIT_DAYS / days) * foreseen.sum() / fleet_count
    expected = usual + (due - usual_due - 2 * np.sqrt(usual_due)).clip(0)
    from_fleet = _FLEET_WEIGHT / (_FLEET_WEIGHT + fleet_rate * exposure)
    drift = _MONTHLY_DRIFT**2 * days / 30
    rate_variance = usual**2 * (1 / count + from_fleet**2 / fleet_count + drift)
    size = expected**2 / rate_variance
    low, high = (nbinom.ppf(share, size, size / (size + expected)) for share in _INTERVAL)
    return parts.with_columns(
        expected=expected.round(1),
        low=low.astype(int),
        high=np.max([high, np.ceil(expected.round(1)), due], axis=0).astype(int),
    )

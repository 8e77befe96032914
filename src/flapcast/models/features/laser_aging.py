"""Whether a laser is wearing out, and when it will reach its end of life.

Power control raises the bias as a laser wears. When the driver has no more to give, power falls.
"""

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.compensation import at_equal_temperature
from flapcast.models.features.jumps import find_jumps
from flapcast.models.features.ramps import Ramp, fit_ramp
from flapcast.models.features.series import Z_80, Array, Columns, by_day, select_series

_END_OF_LIFE_DB = 2.0
_PRIOR_PER_C, _PRIOR_SD_PER_C = 0.008, 0.007  # From cooled lasers at 0 to 2% a degree.
_PRIOR_SD_WITHIN_DAY_PER_C = 0.002
_MOST_ERROR_PER_C = 0.012
_LOG_2 = np.log(np.float32(2))
_LEAST_JUMP = 0.03
_LEAST_RISE = 0.01
_LEAST_FALL_DB = 0.8
_LEAST_DAYS = 4
_AGING_DAYS = 365
_IN_SIGHT_DAYS = 1825


def forecast_lasers(
    readings: Columns, times: Array, has_serial: Array, end_of_life_pct: float
) -> Columns:
    """`readings` has each laser's `bias`, `bias_per_c`, `tx` and `temperature` by day."""
    readings = _without_jumps(readings, times, has_serial)
    by_bias, rise = _bias_wear(readings, times, end_of_life_pct / 100)
    by_power, fall_db = _power_fall(readings, times)
    days = {name: np.fmin(by_bias[name], by_power[name]) for name in by_bias if "eol" in name}
    well_worn = by_bias["steady"] & (rise >= end_of_life_pct / 100 / 4)
    return days | {
        "aging": (days["days_to_eol"] <= _AGING_DAYS) | well_worn,
        "bias_rise_pct": 100 * rise,
        "wear_days": np.fmax(by_bias["days"], by_power["days"]),
        "tx_fall_db": fall_db,
    }


def _bias_wear(readings: Columns, times: Array, limit: float) -> tuple[Columns, Array]:
    """The forecast, and the rise so far as a share of the first bias."""
    temperature_c, within_day = readings["temperature"], np.nanmean(readings["bias_per_c"], axis=0)
    unmeasured = np.isnan(within_day)
    usual = np.where(unmeasured, _PRIOR_PER_C, within_day)
    prior_sd = np.where(unmeasured, np.float32(_PRIOR_SD_PER_C), _PRIOR_SD_WITHIN_DAY_PER_C)
    level, error_per_c = at_equal_temperature(readings["log_bias"], temperature_c, usual, prior_sd)
    (first, first_c), (last, last_c) = (
        _ends(level, temperature_c, times, direction) for direction in (1, -1)
    )
    rise = np.expm1(last - first)
    # The error left by the temperature correction could look like wear.
    residual = error_per_c * np.abs(np.nan_to_num(last_c - first_c))
    risen = rise > _LEAST_RISE + 2 * residual
    wear = np.expm1(select_series(level, risen) - first[risen])
    forecast = _time_to_limit(wear, times, limit, 0.001 + residual[risen] / 2)
    return series.expand(forecast, risen), rise


def _power_fall(readings: Columns, times: Array) -> tuple[Columns, Array]:
    """The forecast, and the fall so far in dB."""
    tx_dbm, temperature_c = readings["tx"], readings["temperature"]
    fall_db = series.best_mean(tx_dbm) - np.nanmean(series.newest(tx_dbm, 2), axis=0)
    fallen = fall_db > _LEAST_FALL_DB
    tx_dbm, temperature_c = select_series(tx_dbm, fallen), select_series(temperature_c, fallen)
    dimming, _ = at_equal_temperature(-tx_dbm, temperature_c, prior_per_c=0.01, prior_sd_per_c=0.02)
    dimming += series.best_mean(-dimming)
    return series.expand(_time_to_limit(dimming, times, _END_OF_LIFE_DB, 0.03), fallen), fall_db


def _ends(level: Array, temperature_c: Array, times: Array, direction: int) -> list[Array]:
    """The level and temperature over a series' first days (`direction` 1) or last days (-1)."""
    when = direction * by_day(times, level)
    edge = np.nanmin(np.where(np.isfinite(level), when, np.nan), axis=0)
    near = np.isfinite(level) & (when <= edge + (2 if direction > 0 else 1))
    days = near.any(axis=1) | (np.arange(len(times)) == 0)
    edges = (np.where(near[days], of[days], np.nan) for of in (level, temperature_c))
    return [np.nanmean(values, axis=0) for values in edges]


def _without_jumps(readings: Columns, times: Array, has_serial: Array) -> Columns:
    """Add `log_bias`, with its jumps closed up, and blank the days of an earlier module.

    A jump by a power of two is a tool that began to apply the module's bias multiplier. Any other
    that lasts is another module, unless a serial says that it is the same.
    """
    log_bias, tx_dbm = np.log(readings["bias"]), readings["tx"].copy()
    above_c = np.nan_to_num(readings["temperature"] - np.nanmean(readings["temperature"], axis=0))
    above_c[np.isnan(log_bias)] = np.nan
    level = log_bias - _PRIOR_PER_C * above_c
    least = _LEAST_JUMP + _MOST_ERROR_PER_C * np.abs(series.changes(above_c))
    jumpy = np.nanmax(np.abs(series.changes(level)) / least, axis=0) > 0.6

    jumps = find_jumps(select_series(level, jumpy), times, select_series(least, jumpy))
    offset = jumps.cumsum(axis=0)
    doubled = _LOG_2 * np.round(offset / _LOG_2)
    odd = offset - doubled
    odd[(doubled != 0) & (np.abs(odd) < 2.5 * _LEAST_JUMP)] = 0
    other_module = (np.abs(odd - odd[-1]) > _LEAST_JUMP) & ~has_serial[jumpy]
    present = ~(by_day(times, offset) <= series.last_time(other_module, times))
    log_bias[:, jumpy] = np.where(present, select_series(log_bias, jumpy) - doubled - odd, np.nan)
    tx_dbm[:, jumpy] = np.where(present, select_series(tx_dbm, jumpy), np.nan)
    return readings | {"log_bias": log_bias, "tx": tx_dbm}


def _time_to_limit(wear: Array, times: Array, limit: float, least_noise: Array | float) -> Columns:
    """When wear that grows steadily from zero reaches `limit`."""
    ramp = fit_ramp(wear, times, least_noise)
    steady = (ramp.strength >= 3) & (ramp.over_step > 2)
    steady &= np.isfinite(wear).sum(axis=0) >= _LEAST_DAYS
    # Between readings that are days apart, a jump fits a short ramp as well as it does a step.
    steady &= np.nanmax(series.changes(wear), axis=0) < 0.8 * ramp.rise
    now, slope = _wear_rate(wear, times, ramp)
    days = np.where(now >= limit, 0, (limit - now) / np.where(slope > 0, slope, np.nan))
    days = np.where(steady & (days <= _IN_SIGHT_DAYS), days, np.nan)
    # Wear is a random walk with drift, whose variance over a span is 15 times that about its line.
    walk = 15 * (ramp.noise / np.where(ramp.rise > 0, ramp.rise, np.nan)) ** 2
    factor = np.exp(Z_80 * np.sqrt(walk * (1 - ramp.start / (days + 1)).clip(max=4) + 0.1**2))
    return {
        "steady": steady,
        "days": np.where(steady, -ramp.start, np.nan),
        "days_to_eol": days,
        "days_to_eol_low": days / factor,
        "days_to_eol_high": days * factor,
    }


def _wear_rate(wear: Array, times: Array, ramp: Ramp) -> series.Line:
    """The whole ramp's slope, unless its last third has clearly sped up or slowed."""
    when = np.where(np.isfinite(wear), by_day(times, wear), np.nan)
    third_newest = np.nanmin(series.newest(when, 3), axis=0)
    whole, late = (
        series.fit_line(np.where(when >= np.fmin(since, third_newest), wear, np.nan), times)
        for since in (ramp.start, np.minimum(ramp.start / 3, -6))
    )
    changed = np.abs(late.slope - whole.slope) * -ramp.start / 3 > 3 * ramp.noise
    return series.Line(late.level, np.where(changed, late.slope, whole.slope))

"""Whether a BER series is drifting, and when it will reach its limit."""

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.compensation import at_equal_temperature
from flapcast.models.features.jumps import find_jumps
from flapcast.models.features.ramps import Ramp, fit_ramp
from flapcast.models.features.series import Z_80, Array, Columns, by_day, select_series
from flapcast.physics.fec import q_from_ber

NO_ERRORS = -20.0
"""Stands for log10 BER on a day without errors."""

_QUIET_FLOOR = -15.0
_HIGHEST_CURED = -7.0
_LEAST_RISE = 0.25
_CLEAR_RISE = 0.55
_LEAST_DAYS = 5
_TREND_DAYS = 56
_LEAST_NOISE = 0.03
_LEAST_JUMP = 0.25
_LEVELLED_DAYS = 7
_IN_SIGHT_DAYS = 365


def above_floor(log_ber: Array) -> Array:
    """A day without errors shows only that the BER was below the least that the series has read.

    That least may be a fault's own level, so once errors have stopped the floor is a healthy one.
    """
    counted = np.where(log_ber > NO_ERRORS, log_ber, np.nan)
    floor = np.fmax(np.nanmin(counted, axis=0) - 0.3, _QUIET_FLOOR)
    errors_follow = np.logical_or.accumulate(np.isfinite(counted)[::-1], axis=0)[::-1]
    floor = np.where(errors_follow, floor, np.minimum(floor, _HIGHEST_CURED))
    return np.asarray(np.maximum(log_ber, floor))


def forecast_ber(log_ber: Array, temperature_c: Array, times: Array, log_limit: Array) -> Columns:
    """`log_ber` is (day, series), and has been through `above_floor`. Rises are in decades."""
    now = series.quantile(series.newest(log_ber, 3), 0.5)
    rise = now + series.best_mean(-log_ber)
    lately = times >= min(-_TREND_DAYS, times[-1])
    log_ber, temperature_c, times = log_ber[lately], temperature_c[lately], times[lately]
    risen = now + series.best_mean(-log_ber) >= 0.7 * _significant_rise(now, log_limit)
    risen &= np.isfinite(log_ber).sum(axis=0) >= _LEAST_DAYS
    log_ber, temperature_c = select_series(log_ber, risen), select_series(temperature_c, risen)
    found = series.expand(_fit_drift(log_ber, temperature_c, times, log_limit[risen]), risen)
    for name in ("days_to_limit", "days_to_limit_low", "days_to_limit_high"):
        found[name][now >= log_limit] = 0
    return found | {"now": now, "rise": rise}


def _significant_rise(log_ber: Array, log_limit: Array) -> Array:
    """Close to the limit a smaller rise matters, as on a coherent link."""
    return np.asarray(((log_limit - log_ber) / 2).clip(_LEAST_RISE, _CLEAR_RISE))


def _fit_drift(log_ber: Array, temperature_c: Array, times: Array, log_limit: Array) -> Columns:
    level, _ = at_equal_temperature(log_ber, temperature_c, prior_per_c=0.02, prior_sd_per_c=0.02)
    significant = _significant_rise(series.newest(log_ber, 1)[0], log_limit)
    jumps = find_jumps(level, times, _LEAST_JUMP)
    smooth = level + (jumps.sum(axis=0) - jumps.cumsum(axis=0))
    ramp = fit_ramp(smooth, times, _LEAST_NOISE)
    drifting = (
        (ramp.rise >= np.maximum(significant, 3 * ramp.noise))
        & (ramp.strength >= 3.3)
        & (ramp.over_step >= 2)
        & (ramp.end >= -_LEVELLED_DAYS)
    )
    drifts = Ramp(*np.array(ramp)[:, drifting])
    days = _days_to_limit(select_series(smooth, drifting), times, drifts, log_limit[drifting])
    stepped = ~drifting & ((jumps.sum(axis=0) > ramp.rise) | (ramp.over_step < 0))
    began = np.where(stepped, series.last_time(jumps > 0, times), np.nan)
    return series.expand(days, drifting) | {
        "drifting": drifting,
        "stepped": stepped,
        "rise_days": -np.where(np.isfinite(began), began, ramp.start),
    }


def _days_to_limit(level: Array, times: Array, ramp: Ramp, log_limit: Array) -> Columns:
    """Extrapolate linearly in Q. A fault linear in log BER comes sooner, and in dB of Q later."""
    fourth_newest = series.newest(np.where(np.isfinite(level), by_day(times, level), np.nan), 4)[-1]
    since = np.fmin(np.maximum(ramp.start, -14), fourth_newest)
    recent = np.where(by_day(times, level) >= since, level, np.nan)
    q, slope = series.fit_line(q_from_ber(10 ** recent.astype(float)), times)
    limit_q = q_from_ber(10 ** log_limit.astype(float))
    days = (q - limit_q).clip(0) / np.where(slope < 0, -slope, np.nan)
    slope_sd = 2.5 * ramp.noise / ramp.rise
    shape_sd = 0.4 * np.log(np.maximum(q / limit_q, 1))
    level_sd_days = ramp.noise / ramp.rise * (ramp.end - ramp.start)
    factor = np.exp(Z_80 * np.sqrt(slope_sd**2 + shape_sd**2 + 0.15**2))
    days = np.where(days <= _IN_SIGHT_DAYS, days, np.nan)
    return {
        "days_to_limit": days,
        "days_to_limit_low": (days / factor - level_sd_days).clip(0),
        "days_to_limit_high": days * factor + level_sd_days,
    }

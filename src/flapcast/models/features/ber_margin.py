"""How near a link's BER is to its limit, and how it is moving."""

import numpy as np
from scipy.special import expit

from flapcast.models.features import series
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.registry import reading_features
from flapcast.models.features.series import Array, Columns, by_day, quantile, worst_over
from flapcast.physics.fec import q_from_ber

_KP4_Q = 3.41
_BREAKS_AT_DECADES, _BREAKS_SPREAD = -0.5, 0.4


def ber_hazard(decades_over_limit: Array) -> Array:
    """Flaps a day. Errors clump, so most links break somewhat below the limit for random ones."""
    return np.asarray(0.5 * expit((decades_over_limit - _BREAKS_AT_DECADES) / _BREAKS_SPREAD))


@reading_features(
    raise_risk="ber_over ber_over_3d ber_peak_over ber_over_usual ber_over_borne ber_slope_4 "
    "strained_flaps",
    lower_risk="strain",
    either="ber_slope_10 ber_over_flapping",
)
def margin_features(forecasts: Forecasts) -> Columns:
    """The worst lane by day, in decades over the limit, and whether the link flapped at that."""
    panel, log_limit = forecasts.panel.last(), forecasts.log_limit
    # Near a soft-decision code's high limit, a decade takes far more of the eye than at KP4's.
    scale = np.maximum((_KP4_Q**2 + 1) / (q_from_ber(10**log_limit) ** 2 + 1), 1).astype(np.float32)
    over = (worst_over(forecasts.log_ber[-len(panel.days) :], axis=(2, 3)) - log_limit) * scale
    peaks = np.fmax(*(worst_over(of["ber_max"], axis=(2, 3)) for of in (panel.lanes, panel.ports)))
    peak = np.nanmax(series.newest(panel.since(panel.repaired, peaks), 2), axis=0)
    current = panel.since(panel.repaired, over)
    newest = series.newest(current, 3)
    now, age = newest[0], by_day(-panel.times, over)
    decay = 0.5 ** (age / 14)
    ages = series.newest(np.where(np.isfinite(current), age, np.nan), 10)

    def slope(readings: int) -> Array:
        """Taken over readings rather than days, it serves sparse series too."""
        recent = age <= np.nanmax(ages[:readings], axis=0)
        return series.fit_line(np.where(recent, current, np.nan), panel.times).slope

    return {
        "ber_slope_4": slope(4),
        "ber_slope_10": slope(10),
        "ber_over": now,
        "ber_over_3d": np.nanmean(newest, axis=0),
        "ber_peak_over": peak - log_limit,
        "ber_over_usual": now - quantile(over, 0.25),
        "ber_over_flapping": now - quantile(np.where(panel.flapped, over, np.nan), 0.5),
        # Against the highest BER that the link has run at without a flap.
        "ber_over_borne": now - quantile(np.where(~panel.flapped & (age > 3), over, np.nan), 0.9),
        # The flaps that its past BER should have caused, and those that it had at such a BER.
        "strain": np.nansum(ber_hazard(over) * decay, axis=0),
        "strained_flaps": (panel.flapped * (over > now - 1) * decay).sum(axis=0),
    }


@reading_features(raise_risk="ber_rise", lower_risk="days_to_limit", either="ber_lane")
def drift_features(forecasts: Forecasts) -> Columns:
    """The series to blame has risen and is high. A lane tells more than the port that holds it."""
    ber = forecasts.ber
    is_lane = np.arange(ber["now"].shape[2]) > 0
    severity = ber["rise"].clip(max=3) + ber["now"] / 2 + ber["drifting"] + 0.3 * is_lane
    found = series.at_worst(
        "ber",
        severity,
        days_to_limit=ber["days_to_limit"],
        ber_lanes=series.affected_lanes(np.exp(severity[..., 1:] / 3)),
        **{f"ber_{key}": ber[key] for key in ("now", "rise", "rise_days", "stepped", "drifting")},
    )
    return found | {"ber_lane": found["ber_lane"] - 1}

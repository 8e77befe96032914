"""What a link's optics and counters say as of one cut-off: the evidence for risk and for cause."""

from typing import NamedTuple

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.ber_drift import above_floor, forecast_ber
from flapcast.models.features.bursts import burst_evidence
from flapcast.models.features.laser_aging import forecast_lasers
from flapcast.models.features.light import light_evidence
from flapcast.models.features.panel import Panel, has_any
from flapcast.models.features.series import Array, Columns, by_day, select_series, worst_over
from flapcast.models.risk.prior import ber_hazard
from flapcast.physics.fec import q_from_ber

_HELPED_DECADES = 1
_KP4_Q = 3.41


class Signals(NamedTuple):
    links: Columns
    ber: Columns
    """As (link, side, lane), where lane 0 is the whole port. `present` marks the real series."""
    lasers: Columns
    """As (link, side, lane), with `present` too."""


def read_signals(panel: Panel) -> Signals:
    lasers = _lasers(panel)
    window = panel.last()
    whole = _log_ber(panel)
    log_ber = whole[-len(window.days) :]
    ber_limit = panel.batch.links["ber_limit"].to_numpy()
    log_limit = np.log10(ber_limit).astype(np.float32)
    ber = _ber(panel, whole, log_limit)
    links = {
        "ber_limit": ber_limit,
        **_margin_evidence(window, log_ber, log_limit),
        **_drift_evidence(ber),
        **_laser_evidence(lasers),
        **light_evidence(panel, lasers["tx_fall_db"]),
        **burst_evidence(window),
    }
    return Signals(links, ber, lasers)


def _log_ber(panel: Panel) -> Array:
    """A port that gives no BER at all still shows one in its count of corrected codewords."""
    told = has_any(panel.ports["ber"]) | has_any(panel.lanes["ber"]).any(axis=2, keepdims=True)
    port = np.where(told, panel.ports["ber"], panel.ports["counted_ber"])
    return above_floor(np.concatenate([port, panel.lanes["ber"]], axis=3))


def _ber(panel: Panel, log_ber: Array, log_limit: Array) -> Columns:
    present = has_any(log_ber)
    temperature_c = np.broadcast_to(panel.lanes["temperature"][..., :1], log_ber.shape)
    limits = np.broadcast_to(log_limit[:, None, None], present.shape)
    # A repair that helped starts the series afresh. One that did not leaves its story standing.
    after = panel.since(panel.repaired, log_ber)
    before = series.newest(np.where(~np.isfinite(after), log_ber, np.nan), 3)
    unimproved = series.newest(after, 1)[0] > np.nanmax(before, axis=0) - _HELPED_DECADES
    current = np.where(unimproved, log_ber, after)
    found = forecast_ber(
        select_series(current, present),
        select_series(temperature_c, present),
        panel.times,
        limits[present],
    )
    return series.expand(found, present) | {"present": present}


def _lasers(panel: Panel) -> Columns:
    present = has_any(panel.lanes["bias"]) | has_any(panel.lanes["tx"])
    has_serial = np.broadcast_to(np.isfinite(panel.fitted(False))[..., None], present.shape)
    lasers = {name: select_series(values, present) for name, values in panel.lasers().items()}
    found = forecast_lasers(lasers, panel.times, has_serial[present], panel.batch.end_of_life_pct)
    return series.expand(found, present) | {"present": present}


def _margin_evidence(panel: Panel, log_ber: Array, log_limit: Array) -> Columns:
    """The worst lane by day, in decades over the limit, and how the link has borne that so far."""
    times = panel.times
    # Near a soft-decision code's high limit, a decade takes far more of the eye than at KP4's.
    worth = np.maximum((_KP4_Q**2 + 1) / (q_from_ber(10**log_limit) ** 2 + 1), 1).astype(np.float32)
    over = (worst_over(log_ber, axis=(2, 3)) - log_limit) * worth
    peaks = np.fmax(*(worst_over(of["ber_max"], axis=(2, 3)) for of in (panel.lanes, panel.ports)))
    current = panel.since(panel.repaired, over)
    newest = series.newest(current, 3)
    age = by_day(-times, over)
    fading = 0.5 ** (age / 14)
    # Slopes of the worst lane, taken over readings rather than days, serve sparse series too.
    ages = series.newest(np.where(np.isfinite(current), age, np.nan), 10)
    slopes = {
        f"ber_slope_{count}": series.fit_line(
            np.where(age <= np.nanmax(ages[:count], axis=0), current, np.nan), times
        ).slope
        for count in (4, 10)
    }
    return slopes | {
        "ber_over": newest[0],
        "ber_over_3d": np.nanmean(newest, axis=0),
        "ber_peak_over": np.nanmax(series.newest(panel.since(panel.repaired, peaks), 2), axis=0)
        - log_limit,
        "ber_over_usual": newest[0] - series.quantile(over, 0.25),
        "ber_over_flapping": newest[0]
        - series.quantile(np.where(panel.flapped, over, np.nan), 0.5),
        "ber_over_borne": newest[0]
        - series.quantile(np.where(~panel.flapped & (age > 3), over, np.nan), 0.9),
        "strain": (np.nan_to_num(ber_hazard(over)) * fading).sum(axis=0),
        "strained_flaps": (panel.flapped * (over > newest[0] - 1) * fading).sum(axis=0),
    }


def _drift_evidence(ber: Columns) -> Columns:
    """The series to blame has risen and is high. A lane tells more than the port that holds it."""
    is_lane = np.arange(ber["now"].shape[2]) > 0
    severity = ber["rise"].clip(max=3) + ber["now"] / 2 + ber["drifting"] + 0.3 * is_lane
    found = series.at_worst(
        "ber",
        severity,
        ber_now=ber["now"],
        ber_rise=ber["rise"],
        ber_rise_days=ber["rise_days"],
        ber_stepped=ber["stepped"],
        ber_drifting=ber["drifting"],
        days_to_limit=ber["days_to_limit"],
        ber_lanes=series.affected_lanes(np.exp(severity[..., 1:] / 3)),
    )
    return found | {"ber_lane": found["ber_lane"] - 1}


def _laser_evidence(lasers: Columns) -> Columns:
    wear_pct = np.where(lasers["aging"], np.nan_to_num(lasers["bias_rise_pct"]), 0)
    severity = wear_pct / 5 + np.nan_to_num(lasers["tx_fall_db"]) + lasers["aging"]
    return series.at_worst(
        "laser",
        severity,
        wear_pct=wear_pct,
        laser_lanes=series.affected_lanes(severity),
        **{name: lasers[name] for name in ("aging", "wear_days", "tx_fall_db", "days_to_eol")},
    )

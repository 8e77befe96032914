"""Risk as a sum of hazards, one for each way to fail. `prior.json` rescales each."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from flapcast.models.features.ber_margin import ber_hazard
from flapcast.models.features.measures import SPREADS, Measure
from flapcast.models.features.peers import Comparison, Reference, comparisons
from flapcast.models.features.series import Array
from flapcast.models.features.signals import BUILT_IN

HORIZONS = (1, 7, 30)
WEEK = HORIZONS.index(7)

# Two links with the same evidence are not equally frail, so no evidence makes a flap certain.
FRAILTY_SHAPE = 2.0

ERRORS = ("BER level", "BER trend", "BER rise", "BER drift", "lost SNR", "bursts")
"""The hazards that heat or a poor supply can bring about."""
LIGHT = ("lost light", "dark lane", "weak light", "weak lane", "unsteady light", "laser")

_UNUSUAL = _OF_PORT, _IN_PART, _OF_DEVICE, _UNSTEADY = (
    "signal unusual on its device",
    "signal unusual for its part",
    "unusual device signal",
    "unsteady signal",
)
_UNDERSTOOD = {("rx", -1), ("rx", 1), ("snr", -1), ("snr", 1), ("tx", -1), ("bias", 1)}
_ANALOG = ("rx", "tx", "bias", "temperature", "voltage", "snr")
_READINGS = {signal.key: reading for signal, reading in BUILT_IN.items()}


class Hazard(NamedTuple):
    name: str
    weekly: Array
    """The flaps that it is expected to start within 7 days."""
    growth: float
    """The power of time by which that grows: under 1 if it fades, over 1 if it builds."""


def hazards(features: pl.DataFrame) -> list[Hazard]:
    def of(name: str, absent: float = 0) -> Array:
        return features[name].cast(pl.Float64).fill_null(absent).to_numpy()

    def beyond(name: str, harmless: float, serious: float) -> Array:
        return np.asarray(((of(name) - harmless) / (serious - harmless)).clip(0, 1.5) ** 2)

    def nearing(days: str) -> Array:
        return 1 / (1 + (of(days, absent=np.inf) / 10) ** 1.5)

    over = of("ber_over", absent=-20)
    risen = (of("ber_over_usual") / 1.5).clip(0, 1)
    # A link that started with this BER, or has run at it for weeks, is likely to keep running.
    frailty = (0.15 + 0.35 * risen + of("strained_flaps")) / (0.5 + of("strain"))
    pace = ((of("ber_slope_4") + of("ber_slope_10")) / 2).clip(0, 0.6)
    level, ahead = (7 * ber_hazard(over + days * pace * risen) for days in (0, 5))
    # Light matters through the BER, so where that is known and low it adds little.
    unexplained = np.where(over > -20, 0.2 + 0.8 * expit(over + 2), 1)
    lost_light, dips = beyond("rx_fall_db", 0.7, 4), beyond("dip_db", 0.2, 1.5)
    bursts = beyond("burstiness", 0.3, 1.8)
    # Flaps that came with a BER which has since fallen away were most likely repaired.
    unresolved = 0.3 + 0.7 * expit(2 * (of("ber_over_flapping") + 1.5))
    background = 7 * 0.5 * of("fleet_rate") * of("cohort_ratio")
    return [
        Hazard("background", background, 1),
        Hazard("bad lot", background * (of("lot_ratio") - 1), 1),
        Hazard("new module", background * np.exp(-of("days_since_install", np.inf) / 7), 0.7),
        Hazard("fresh flap", 0.3 * of("flaps_2d") * of("fleet_repeats") * unresolved, 0.5),
        Hazard("repeated flaps", 0.35 * (of("flaps_7d") - 0.8).clip(0) * unresolved, 0.8),
        Hazard("old flaps", 0.02 * of("flaps_30d"), 0.9),
        Hazard("flaps with symptoms", 0.25 * of("flaps_7d") * np.tanh(level + dips + bursts), 0.9),
        Hazard("failed repair", 0.1 * np.log1p(of("flaps_before_repair")), 0.6),
        Hazard("neighbours", 0.05 * of("neighbours_flapping") ** 2, 0.7),
        Hazard("BER level", 0.7 * level * frailty, 0.9),
        Hazard("BER trend", 0.35 * (ahead - level) * frailty**0.5, 1.6),
        Hazard("BER rise", 0.04 * beyond("ber_over_usual", 0.8, 3), 1.4),
        Hazard("BER drift", 0.35 * nearing("days_to_limit"), 1.6),
        Hazard("lost light", 0.25 * lost_light * unexplained, 1.3),
        Hazard("dark lane", 1.5 * of("dark") * (1 - of("in_outage")), 0.5),
        Hazard("weak light", 0.1 * expit(-2 * (of("rx_dbm", absent=20) + 8)) * unexplained, 1),
        Hazard("weak lane", 0.05 * beyond("rx_below_siblings_db", 2, 5) * unexplained, 1),
        Hazard("lost SNR", 0.2 * beyond("snr_fall_db", 0.7, 4) * unexplained, 1.3),
        Hazard("unsteady light", 0.5 * dips, 0.9),
        Hazard("bursts", 0.3 * bursts, 0.9),
        Hazard("laser", 0.1 * nearing("days_to_eol"), 1.6),
        *(
            Hazard(name, 0.1 * unusualness(features, columns).max(axis=1, initial=0), 1.2)
            for name, columns in unusual_columns(features).items()
        ),
    ]


def unusual_columns(features: pl.DataFrame) -> dict[str, list[str]]:
    """For each hazard that knows no physics, its features.

    They measure how far a signal left its own past, in units of its noise and of its peers'
    changes. Signs that have a hazard of their own are left to it.
    """
    found: dict[str, list[str]] = {name: [] for name in _UNUSUAL}
    for column, each in comparisons(features.columns).items():
        if is_familiar(each):
            continue
        if each.measure == Measure.SPREAD_CHANGE and each.reference == Reference.PART:
            found[_UNSTEADY].append(column)
        elif each.measure == Measure.CHANGE and each.signal.startswith("device "):
            found[_OF_DEVICE].append(column)
        elif each.measure == Measure.CHANGE:
            found[_IN_PART if each.reference == Reference.PART else _OF_PORT].append(column)
    return found


def is_familiar(comparison: Comparison) -> bool:
    """Whether hazards and symptoms from physics cover this sign."""
    if not (reading := _READINGS.get(comparison.signal)):
        return False
    if comparison.measure in SPREADS:
        return reading == "rx" or reading not in _ANALOG
    return reading not in _ANALOG or (reading, comparison.direction) in _UNDERSTOOD


def unusualness(features: pl.DataFrame, columns: list[str]) -> Array:
    """As (link, column): 0 up to 4 standard deviations, and 1 from 16."""
    scores = (
        features.select(pl.col(columns).fill_null(0)).to_numpy()
        if columns
        else np.zeros((len(features), 0))
    )
    return np.asarray((np.log2(scores.clip(4, 16)) - 2) / 2)


def by_horizon(terms: list[Hazard]) -> Array:
    """The flaps that each is expected to start, as (horizon, link, hazard)."""
    weekly = np.stack([term.weekly for term in terms], axis=1)
    growth = np.array([term.growth for term in terms])
    return np.stack([weekly * (days / 7) ** growth for days in HORIZONS])


def flap_probability(expected: Array) -> Array:
    return np.asarray(1 - (1 + expected / FRAILTY_SHAPE) ** -FRAILTY_SHAPE)


def in_order(risks: Array) -> Array:
    """Risks as (link, horizon), of which none is under that of a shorter horizon."""
    day, week, month = risks.T
    return np.stack([np.minimum(day, week), week, np.maximum(week, month)], axis=1)

"""From one link's flap rate to a whole job's, for flaps that come independently at a fixed rate."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, gammaincinv

FIT_HOURS = 1e9
"""One FIT is one event in this many unit-hours."""


class Rate(NamedTuple):
    fit: float
    low_fit: float
    high_fit: float


def measured_rate(episodes: int, unit_hours: float, confidence: float = 0.8) -> Rate:
    """The rate with its exact Poisson interval, which has an upper end even for no episodes."""
    tail = (1 - confidence) / 2
    low = float(gammaincinv(episodes, tail)) if episodes else 0.0
    high = float(gammaincinv(episodes + 1, 1 - tail))
    return Rate(*(count * FIT_HOURS / unit_hours for count in (episodes, low, high)))


def rate_ratio_bound(
    events: ArrayLike, other_events: ArrayLike, exposure_ratio: ArrayLike, tail: float
) -> NDArray[np.float64]:
    """An end of the exact interval of the ratio of two Poisson rates; NaN where it has none."""
    high = tail > 0.5
    share = betaincinv(np.add(events, high), np.add(other_events, not high), tail)
    bound = share / (1 - share) / exposure_ratio
    return np.asarray(bound if high else np.where(np.isnan(bound), 0, bound))


def mtbf_h(flap_fit: float, units: float) -> float:
    return FIT_HOURS / (flap_fit * units) if flap_fit * units else math.inf


def p_any(chance: float, count: float) -> float:
    """That at least one of `count` independent things happens."""
    return float(count > 0) if chance >= 1 else -math.expm1(count * math.log1p(-chance))


def p_lanes_down(p_lane: float, lanes: int, shared_share: float) -> tuple[float, float]:
    """That any lane is down, and that all are, where a share of a lane's outages hits them all."""
    p_shared, p_own = p_any(p_lane, shared_share), p_any(p_lane, 1 - shared_share)
    return p_shared + (1 - p_shared) * p_any(p_own, lanes), p_shared + (1 - p_shared) * p_own**lanes

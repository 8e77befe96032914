"""What a link's flaps, repairs and neighbours say as of one cut-off."""

import numpy as np
import polars as pl

from flapcast.models.features.registry import model_inputs
from flapcast.models.features.series import Array, Columns, latest
from flapcast.models.features.timeline import Timeline

_USUAL_FIRST_FLAPS_PER_DAY = 0.001  # Some 3% of links go down in a month.
_USUAL_RATE_WEIGHT = 5
_RATE_DAYS = 56
_FLAPS_IN_USUAL_EPISODE = 3
_REPEAT_DAYS, _USUAL_REPEAT_SHARE, _USUAL_REPEAT_WEIGHT = 3, 0.12, 10


@model_inputs(
    raise_risk="flaps_2d flaps_7d flaps_30d flaps_before_repair neighbours_flapping",
    lower_risk="days_since_flap",
    either="days_since_repair",
)
def flap_features(timeline: Timeline, cutoff: int) -> Columns:
    """One value for every link of the fleet. Counts decay with the half-life in their name."""
    size = len(timeline.links)
    episodes = timeline.episodes(cutoff)
    link, age = episodes["link"].to_numpy(), cutoff - episodes["time"].to_numpy()
    # A burst of flaps weighs more than an ordinary episode, but far less than its count.
    weight = np.sqrt(episodes["flaps"].to_numpy() / _FLAPS_IN_USUAL_EPISODE).clip(1)
    unrepaired = episodes["repaired"].to_numpy() >= cutoff
    past = timeline.flaps.filter(pl.col("time") < cutoff)
    week = past.filter(pl.col("time") >= cutoff - 7, planned=False)

    def total(amounts: Array) -> Array:
        return np.bincount(link, amounts, size).astype(float)

    def decayed(half_life_days: float, counted: Array) -> Array:
        return total(weight * counted * 0.5 ** (age / half_life_days))

    flap_age = _days_since(episodes, cutoff, size)
    outages = past.filter(pl.col("until") > cutoff)
    lately = flap_age < _RATE_DAYS
    watched_days = np.nan_to_num(cutoff - timeline.links["since"].to_numpy()).clip(0, _RATE_DAYS)
    return {
        "flaps_2d": decayed(2, unrepaired),
        "flaps_7d": decayed(7, unrepaired),
        "flaps_30d": decayed(30, unrepaired),
        "flaps_before_repair": decayed(7, ~unrepaired),
        "days_since_flap": flap_age,
        "days_since_repair": _days_since(timeline.repairs, cutoff, size),
        "in_outage": np.isin(np.arange(size), outages["link"]),
        "week_flaps": np.bincount(week["link"], minlength=size),
        "week_episodes": total(age <= 7),
        "month_episodes": total(age <= 30),
        "neighbours_flapping": _neighbours(timeline.ends, flap_age < 3),
        "fleet_repeats": np.full(size, _fleet_repeats(episodes, cutoff)),
        "fleet_rate": np.full(size, _fleet_rate(lately, watched_days)),
    }


def _days_since(events: pl.DataFrame, cutoff: int, size: int) -> Array:
    last = latest(events.filter(pl.col("time") < cutoff), link=size)
    return np.where(np.isfinite(last), cutoff - last, np.nan)


def _fleet_rate(flapped: Array, watched_days: Array) -> float:
    """Links a day that begin to flap. A fleet without any flap may have no source of them."""
    if not flapped.any():
        return _USUAL_FIRST_FLAPS_PER_DAY
    usual_days = _USUAL_RATE_WEIGHT / _USUAL_FIRST_FLAPS_PER_DAY
    return float((flapped.sum() + _USUAL_RATE_WEIGHT) / (watched_days.sum() + usual_days))


def _fleet_repeats(episodes: pl.DataFrame, cutoff: int) -> float:
    """How much likelier than usual a first flap is to be followed by another, in this fleet."""
    start = pl.col("start")
    gaps = episodes.sort("link", "start").select(
        start, since=start.diff().over("link"), until=-start.diff(-1).over("link")
    )
    first = gaps.filter(pl.col("since").fill_null(np.inf) > 7, start < cutoff - _REPEAT_DAYS)
    repeats = len(first.filter(pl.col("until") < _REPEAT_DAYS)) / _USUAL_REPEAT_SHARE
    return float((repeats + _USUAL_REPEAT_WEIGHT) / (len(first) + _USUAL_REPEAT_WEIGHT))


def _neighbours(ends: pl.DataFrame, flapping: Array) -> Array:
    """The share of the other links that are flapping, on the worse of a link's two devices."""
    link, device = ends["link"].to_numpy(), ends["device"].rank("dense").to_numpy()
    others = np.bincount(device, flapping[link])[device] - flapping[link]
    share = np.zeros(len(flapping))
    np.maximum.at(share, link, others / (np.bincount(device)[device] + 4))
    return share

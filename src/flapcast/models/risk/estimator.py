"""The trained risk model: the prior with its hazards reweighed, then corrected by boosted trees."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl
from scipy.special import expit, logit, xlog1py, xlogy
from threadpoolctl import threadpool_limits

from flapcast.models.features.series import Array
from flapcast.models.risk.examples import outcomes
from flapcast.models.risk.prior import HORIZONS, Hazard, expected_flaps, flap_probability, hazards

_WORSE = """
    flaps_2d flaps_7d flaps_30d flaps_before_repair cohort_ratio neighbours_flapping
    ber_over ber_over_3d ber_peak_over ber_over_usual ber_over_borne
    ber_slope_4 ber_rise strained_flaps
    rx_fall_db rx_fall_lately_db loss_db snr_fall_db dip_db
    dip_lately_db dip_earlier_db
    tx_fall_db wear_pct
    errors_lately errors_surge errors_last_day error_days retries_lately retries_surge
    tail_lately tail_surge spikes_lately spikes_surge
"""
_BETTER = "days_since_flap days_to_limit days_to_eol rx_dbm strain"
_EITHER = "days_since_repair ber_lane ber_slope_10 ber_over_flapping rx_below_siblings_db"
FEATURES = (
    dict.fromkeys(_WORSE.split(), 1)
    | dict.fromkeys(_BETTER.split(), -1)
    | dict.fromkeys(_EITHER.split(), 0)
)
"""Which way each may push the risk. Physics knows that, and a few dozen failures do not."""

_FOLDS = 3
_MOST_QUIET_ROWS = 12_000
_MOST_DISCOUNT = 2.0
_LEAST_P = 1e-6


@dataclass(frozen=True)
class Trained:
    version: str
    weights: Array
    """A factor for each of the prior's hazards."""
    features: list[str]
    trees: list[Any]
    """One ensemble for each fold of links."""
    calibration: Array
    """For each horizon: an intercept, and slopes on the hazards' and the trees' log odds."""
    basis = "trained"

    def predict(self, features: pl.DataFrame) -> Array:
        """Probabilities as (link, horizon)."""
        terms = hazards(features)
        inputs = _inputs(features, self.features, _log_odds(terms, 7, self.weights))
        with one_thread():
            boosted = np.mean([trees.decision_function(inputs) for trees in self.trees], axis=0)
        day, week, month = (
            expit(_design(terms, days, self.weights, boosted) @ coefficients)
            for days, coefficients in zip(HORIZONS, self.calibration, strict=True)
        )
        return np.stack([np.minimum(day, week), week, np.maximum(week, month)], axis=1)


def fit(examples: pl.DataFrame, as_of: int, version: str) -> Trained:
    """Learn from the outcomes that were known on `as_of`."""
    examples = _downsampled(examples.filter(pl.col("cutoff") + 7 <= as_of))
    terms = hazards(examples)
    flapped, weight = outcomes(examples, 7, as_of)
    # Cut-offs less than a week apart see the same flaps again, which is no new evidence.
    cutoffs = examples["cutoff"].unique().to_numpy()
    overlap_discount = min(1, (np.ptp(cutoffs) + 7) / 7 / len(cutoffs))
    with one_thread():
        weights = _reweigh(terms, flapped, weight * overlap_discount)
        features = [name for name in FEATURES if examples[name].n_unique() > 1]
        inputs = _inputs(examples, features, _log_odds(terms, 7, weights))
        fold = _folds(examples)
        trees, boosted = [], np.zeros(len(examples))
        for held in (fold == each for each in range(_FOLDS)):
            trees.append(_boost(inputs[~held], flapped[~held], weight[~held], features))
            boosted[held] = trees[-1].decision_function(inputs[held])
        calibration = []
        for days in HORIZONS:
            flapped, weight = outcomes(examples, days, as_of)
            design = _design(terms, days, weights, boosted)
            calibration.append(_calibrate(design, flapped, weight * overlap_discount))
    return Trained(version, weights, features, trees, np.array(calibration))


def one_thread() -> AbstractContextManager[Any]:
    """On data this small, threads that wait for each other only cost time on a busy machine."""
    import sklearn.ensemble  # noqa: F401  Its thread pool must exist before it can be limited.

    return cast(AbstractContextManager[Any], threadpool_limits(1))


def log_loss(p: Array, flapped: Array, weight: Array) -> float:
    p = p.clip(_LEAST_P, 1 - _LEAST_P)
    return float(-(weight * (xlogy(flapped, p) + xlog1py(~flapped, -p))).sum())


def _downsampled(examples: pl.DataFrame) -> pl.DataFrame:
    """Most rows are of sound links that stayed so. A weighted sample of those teaches as much."""
    risk = flap_probability(expected_flaps(hazards(examples), 7))
    low_risk = (examples["flap_in"].to_numpy() >= 7) & (risk < 3 * np.median(risk))
    share = np.where(low_risk, min(1, _MOST_QUIET_ROWS / max(low_risk.sum(), 1)), 1)
    kept = np.random.default_rng(0).random(len(examples)) < share
    return examples.with_columns(pl.col("weight") / share).filter(kept)


def _folds(examples: pl.DataFrame) -> Array:
    """By link, as its cut-offs are much alike, and with the failing links dealt evenly."""
    failing = (pl.col("flap_in") < 7).any().over("link")
    return examples.select(pl.struct(failing, "link").rank("dense") % _FOLDS).to_numpy().ravel()


def _log_odds(terms: list[Hazard], days: int, weights: Array) -> Array:
    return np.asarray(
        logit(flap_probability(expected_flaps(terms, days, weights)).clip(_LEAST_P, 0.9999))
    )


def _inputs(features: pl.DataFrame, names: list[str], log_odds: Array) -> Array:
    """At most 255 levels each: scikit-learn's own binning by weight takes longer than the fit.

    A missing reading counts as the most harmless one, so that a gap cannot pass for a symptom.
    """
    levels = (
        ((pl.col(name) * 4).arcsinh() * 14)
        .round()
        .clip(-126, 126)
        .fill_null(-127 if FEATURES[name] > 0 else 127)
        for name in names
    )
    return features.select(pl.Series("prior", (log_odds * 10).round()), *levels).to_numpy()


def _design(terms: list[Hazard], days: int, weights: Array, boosted: Array) -> Array:
    """Trees cannot see beyond their examples, so they may not talk a grave hazard down far."""
    own, week = (_log_odds(terms, span, weights) for span in (days, 7))
    return np.stack([np.ones_like(own), own, (boosted - week).clip(-_MOST_DISCOUNT)], axis=1)


def _reweigh(terms: list[Hazard], flapped: Array, weight: Array) -> Array:
    """Each hazard's factor, which stays near 1 until the failures say otherwise."""
    from scipy.optimize import minimize

    weekly = np.stack([term.weekly for term in terms], axis=1)

    def cost(logs: Array) -> tuple[float, Array]:
        expected = weekly @ np.exp(logs)
        p = flap_probability(expected).clip(_LEAST_P, 1 - _LEAST_P)
        slope = (flap_probability(expected * 1.0001) - flap_probability(expected)) / (
            expected * 0.0001
        )
        pull = weight * (p - flapped) / (p * (1 - p)) * slope
        return log_loss(p, flapped, weight) + logs @ logs / 2, pull @ weekly * np.exp(logs) + logs

    bounds = [(-6, 6)] * len(terms)
    return np.asarray(np.exp(minimize(cost, np.zeros(len(terms)), jac=True, bounds=bounds).x))


def _boost(inputs: Array, flapped: Array, weight: Array, features: list[str]) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(
        max_iter=80,
        learning_rate=0.09,
        max_depth=4,
        min_samples_leaf=20,
        l2_regularization=10,
        max_features=0.3,
        monotonic_cst=[1, *(FEATURES[name] for name in features)],
        early_stopping=False,
        random_state=0,
    ).fit(inputs, flapped, sample_weight=weight)


def _calibrate(design: Array, flapped: Array, weight: Array) -> Array:
    """Logistic regression that starts from the hazards, with half of the trees' correction."""
    from scipy.optimize import minimize

    start, l2_penalty = np.array([0, 1, 0.5]), np.array([1, 10, 10])

    def cost(coefficients: Array) -> tuple[float, Array]:
        p, offset = expit(design @ coefficients), coefficients - start
        loss = log_loss(p, flapped, weight) + l2_penalty @ offset**2 / 2
        return loss, (weight * (p - flapped)) @ design + l2_penalty * offset

    return np.asarray(minimize(cost, start, jac=True, bounds=[(-9, 9), (0.2, 3), (0, 1.2)]).x)

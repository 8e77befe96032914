"""The trained risk model, as a scikit-learn classifier."""

from typing import Self

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit, logit, xlog1py, xlogy
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from flapcast.models.features.registry import MODEL_INPUTS
from flapcast.models.features.series import Array
from flapcast.models.risk.prior import HORIZONS, WEEK, expected_flaps, flap_probability, hazards

_MAX_DISCOUNT = 2.0
_MIN_P = 1e-6


class RiskClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The prior with its hazards reweighted, corrected by boosted trees, and calibrated.

    It is multilabel: `y`, `sample_weight` and the predictions have a column for each horizon.
    `l2_penalty` pulls the hazards' weights and the calibration towards the prior. Each of `cv`
    ensembles leaves out a fold of the `groups`, and the calibration is fitted on those folds.
    """

    classes_ = np.arange(len(HORIZONS))

    def __init__(self, l2_penalty: float = 1.0, cv: int = 3, random_state: int = 0) -> None:
        self.l2_penalty, self.cv, self.random_state = l2_penalty, cv, random_state

    def fit(
        self,
        x: pl.DataFrame,
        y: Array,
        sample_weight: Array | None = None,
        groups: Array | None = None,
    ) -> Self:
        y, weight = y.astype(bool), np.ones(y.shape) if sample_weight is None else sample_weight
        flapped, week_weight = y[:, WEEK], weight[:, WEEK]
        self.features_ = [name for name in sorted(MODEL_INPUTS) if x[name].n_unique() > 1]
        self.trees_, boosted = [], np.zeros(len(x))
        # On data this small, threads that wait for each other only cost time on a busy machine.
        with threadpool_limits(1):
            self.weights_ = _hazard_weights(x, flapped, week_weight / self.l2_penalty)
            log_odds = self._prior_log_odds(x)
            inputs = self._binned(x, log_odds)
            for test in self._folds(flapped, np.arange(len(x)) if groups is None else groups):
                trees = self._trees().fit(inputs[~test], flapped[~test], week_weight[~test])
                boosted[test] = trees.decision_function(inputs[test])
                self.trees_.append(trees)
            weights = weight.T / self.l2_penalty
            horizons = zip(_designs(log_odds, boosted), y.T, weights, strict=True)
            self.calibration_ = np.array([_calibrate(*horizon) for horizon in horizons])
        return self

    def predict_proba(self, x: pl.DataFrame) -> Array:
        log_odds = self._prior_log_odds(x)
        inputs = self._binned(x, log_odds)
        with threadpool_limits(1):
            boosted = np.mean([trees.decision_function(inputs) for trees in self.trees_], axis=0)
        designs = _designs(log_odds, boosted)
        day, week, month = map(expit, map(np.matmul, designs, self.calibration_))
        return np.stack([np.minimum(day, week), week, np.maximum(week, month)], axis=1)

    def predict(self, x: pl.DataFrame) -> Array:
        return self.predict_proba(x) >= 0.5

    def _prior_log_odds(self, x: pl.DataFrame) -> list[Array]:
        terms = hazards(x)
        risks = (flap_probability(expected_flaps(terms, days, self.weights_)) for days in HORIZONS)
        return [logit(risk.clip(_MIN_P, 0.9999)) for risk in risks]

    def _binned(self, x: pl.DataFrame, log_odds: list[Array]) -> Array:
        """At most 255 levels each: scikit-learn's own binning by weight takes longer than the fit.

        A missing reading counts as the most harmless one, so that a gap cannot look like a symptom.
        """
        levels = (
            ((pl.col(name) * 4).arcsinh() * 14)
            .round()
            .clip(-126, 126)
            .fill_null(-127 if MODEL_INPUTS[name] > 0 else 127)
            for name in self.features_
        )
        return x.select(pl.Series("prior", (log_odds[WEEK] * 10).round()), *levels).to_numpy()

    def _folds(self, flapped: Array, groups: Array) -> list[Array]:
        """Masks of whole groups, with the failing ones spread evenly."""
        unique = np.unique(groups)
        splitter = StratifiedKFold(self.cv, shuffle=True, random_state=self.random_state)
        splits = splitter.split(unique, np.isin(unique, groups[flapped]))
        return [np.isin(groups, unique[test]) for _, test in splits]

    def _trees(self) -> HistGradientBoostingClassifier:
        return HistGradientBoostingClassifier(
            max_iter=80,
            learning_rate=0.09,
            max_depth=4,
            min_samples_leaf=20,
            l2_regularization=10,
            max_features=0.3,
            monotonic_cst=[1, *(MODEL_INPUTS[name] for name in self.features_)],
            early_stopping=False,
            random_state=self.random_state,
        )


def _designs(log_odds: list[Array], boosted: Array) -> list[Array]:
    """Limit how far the trees can lower a high prior risk; they cannot extrapolate."""
    correction = (boosted - log_odds[WEEK]).clip(-_MAX_DISCOUNT)
    return [np.stack([np.ones_like(own), own, correction], axis=1) for own in log_odds]


def _hazard_weights(x: pl.DataFrame, flapped: Array, weight: Array) -> Array:
    """Each hazard's factor, which stays near 1 until the failures say otherwise."""
    weekly = np.stack([term.weekly for term in hazards(x)], axis=1)

    def cost(logs: Array) -> tuple[float, Array]:
        expected = weekly @ np.exp(logs)
        p = flap_probability(expected)
        slope = (flap_probability(expected * 1.0001) - p) / (expected * 0.0001)
        p = p.clip(_MIN_P, 1 - _MIN_P)
        gradient = weight * (p - flapped) / (p * (1 - p)) * slope @ weekly * np.exp(logs)
        return _log_loss(p, flapped, weight) + logs @ logs / 2, gradient + logs

    start = np.zeros(weekly.shape[1])
    return np.asarray(np.exp(minimize(cost, start, jac=True, bounds=[(-6, 6)] * len(start)).x))


def _calibrate(design: Array, flapped: Array, weight: Array) -> Array:
    """Logistic regression that starts from the hazards, with half of the trees' correction."""
    start, l2_penalty = np.array([0, 1, 0.5]), np.array([1, 10, 10])

    def cost(coefficients: Array) -> tuple[float, Array]:
        p, offset = expit(design @ coefficients), coefficients - start
        loss = _log_loss(p.clip(_MIN_P, 1 - _MIN_P), flapped, weight) + l2_penalty @ offset**2 / 2
        return loss, (weight * (p - flapped)) @ design + l2_penalty * offset

    return np.asarray(minimize(cost, start, jac=True, bounds=[(-9, 9), (0.2, 3), (0, 1.2)]).x)


def _log_loss(p: Array, flapped: Array, weight: Array) -> float:
    """`sklearn.metrics.log_loss` checks its input on every call, too slowly for an optimiser."""
    return float(-(weight * (xlogy(flapped, p) + xlog1py(~flapped, -p))).sum())

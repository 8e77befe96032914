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

from flapcast.models.features.series import Array, Columns
from flapcast.models.risk import inputs
from flapcast.models.risk.fitting import fit_hazards
from flapcast.models.risk.hazards import HORIZONS, WEEK, flap_probability, in_order
from flapcast.models.risk.prior import prior_hazards

_WORTH_THREADS = 50_000
_MIN_P = 1e-6


class RiskClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The prior's hazards reweighted and added to, corrected by boosted trees, and calibrated.

    It is multilabel: `y`, `sample_weight` and the predictions have a column for each horizon.
    `l2_penalty` pulls the hazards and the calibration towards the prior. Each of `cv` ensembles
    leaves out a fold of the `groups`, and the calibration is fitted on those folds.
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
        links = np.unique(np.arange(len(x)) if groups is None else groups, return_inverse=True)[1]
        self.trees_, boosted = [], np.zeros(len(x))
        # On data this small, threads that wait for each other only cost time on a busy machine.
        with threadpool_limits(1):
            known, rng = prior_hazards(x)[1][WEEK], np.random.default_rng(self.random_state)
            evidence = week_weight / self.l2_penalty
            self.weights_, self.ramps_ = fit_hazards(known, x, flapped, evidence, links, rng)
            log_odds = self._log_odds(x)
            learned = [ramp.feature for ramp in self.ramps_]
            self.features_ = inputs.select(x, learned, flapped, expit(log_odds[WEEK]), week_weight)
            self.edges_ = [inputs.bin_edges(x, name) for name in self.features_]
            binned = self._binned(x, log_odds)
            for number, test in enumerate(self._folds(flapped, links)):
                trees = self._trees(number).fit(binned[~test], flapped[~test], week_weight[~test])
                boosted[test] = trees.decision_function(binned[test])
                self.trees_.append(trees)
            weights = weight.T / self.l2_penalty
            horizons = zip(_designs(log_odds, boosted), y.T, weights, strict=True)
            self.calibration_ = np.array([_calibrate(*horizon) for horizon in horizons])
        return self

    def predict_proba(self, x: pl.DataFrame) -> Array:
        log_odds = self._log_odds(x)
        binned = self._binned(x, log_odds)
        with threadpool_limits(1 if len(x) < _WORTH_THREADS else None):
            boosted = np.mean([trees.decision_function(binned) for trees in self.trees_], axis=0)
        calibrated = map(np.matmul, _designs(log_odds, boosted), self.calibration_)
        return in_order(expit(np.stack(list(calibrated), axis=1)))

    def predict(self, x: pl.DataFrame) -> Array:
        return self.predict_proba(x) >= 0.5

    def weekly_hazards(self, x: pl.DataFrame) -> Columns:
        """The prior's by their names, and the learned ones by their features."""
        names, flaps = prior_hazards(x)
        hazards = dict(zip(names, (flaps[WEEK] * self.weights_).T, strict=True))
        for ramp in self.ramps_:
            hazards[ramp.feature] = hazards.get(ramp.feature, 0) + ramp.of(x)
        return hazards

    def _log_odds(self, x: pl.DataFrame) -> Array:
        """By the hazards alone, as (horizon, link)."""
        weekly = sum((ramp.of(x) for ramp in self.ramps_), np.zeros(len(x)))
        expected = prior_hazards(x)[1] @ self.weights_ + np.outer(np.array(HORIZONS) / 7, weekly)
        return np.asarray(logit(flap_probability(expected).clip(_MIN_P, 0.9999)))

    def _binned(self, x: pl.DataFrame, log_odds: Array) -> Array:
        """scikit-learn's own binning by weight takes longer than the fit."""
        bins = (inputs.binned(x, *each) for each in zip(self.features_, self.edges_, strict=True))
        return np.column_stack([(log_odds[WEEK] * 10).round(), *bins])

    def _folds(self, flapped: Array, links: Array) -> list[Array]:
        """Masks of whole links, with the failing ones spread evenly."""
        unique = np.unique(links)
        splitter = StratifiedKFold(self.cv, shuffle=True, random_state=self.random_state)
        splits = splitter.split(unique, np.isin(unique, links[flapped]))
        return [np.isin(links, test) for _, test in splits]

    def _trees(self, number: int) -> HistGradientBoostingClassifier:
        return HistGradientBoostingClassifier(
            max_iter=80,
            learning_rate=0.09,
            max_depth=4,
            min_samples_leaf=20,
            l2_regularization=10,
            max_features=0.3,
            monotonic_cst=[1, *(abs(inputs.direction(name)) for name in self.features_)],
            early_stopping=False,
            random_state=self.random_state + number,
        )


def _designs(log_odds: Array, boosted: Array) -> list[Array]:
    correction = boosted - log_odds[WEEK]
    return [np.stack([np.ones_like(own), own, correction], axis=1) for own in log_odds]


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

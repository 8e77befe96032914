"""Fitting a sum of hazards: a factor for each known one, and new ones from any feature."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import minimize

from flapcast.models.features.series import Array
from flapcast.models.risk import inputs
from flapcast.models.risk.hazards import FRAILTY_SHAPE, flap_probability

_KNOTS = (0.5, 0.8, 0.9, 0.95, 0.98, 0.993, 0.998)
_SIZES = (0.01, 0.04, 0.15, 0.6)
_MOST_CANDIDATES, _MOST_RAMPS = 400, 30
_LEAST_GAIN = 3.5
"""In log likelihood. Some useless ramps pass, but not the same ones in each fit."""
_LEAST_FAILING_LINKS = 3
_FITS = 4


class Ramp(NamedTuple):
    """A learned hazard, which grows from nothing at `start` of a feature to `weekly` at `end`."""

    feature: str
    start: float
    end: float
    weekly: float = 1

    def of(self, features: pl.DataFrame) -> Array:
        return self.weekly * _ramp(inputs.values(features, self.feature), self.start, self.end)


def fit_factors(terms: Array, flapped: Array, weight: Array, start: Array | None = None) -> Array:
    """For (row, hazard), each hazard's factor, which stays near 1 until failures say otherwise."""

    def cost(logs: Array) -> tuple[float, Array]:
        expected = terms @ np.exp(logs)
        likelihood, slope = _log_likelihood(expected, flapped)
        gradient = (weight * slope) @ terms * np.exp(logs)
        return logs @ logs / 2 - weight @ likelihood, logs - gradient

    first = np.zeros(terms.shape[1]) if start is None else np.log(start)
    found = minimize(cost, first, jac=True, bounds=[(-7, 7)] * len(first), tol=1e-6)
    return np.asarray(np.exp(found.x))


def fit_hazards(
    known: Array,
    x: pl.DataFrame,
    flapped: Array,
    weight: Array,
    links: Array,
    rng: np.random.Generator,
) -> tuple[Array, list[Ramp]]:
    """The factors of the `known` hazards, as (row, hazard), and new ones.

    They are the mean of several fits, in each of which the links count differently.
    """
    candidates = _candidates(x, flapped, links)
    weights = (weight * rng.gamma(2, 1 / 2, links.max() + 1)[links] for _ in range(_FITS))
    factors, ramps = zip(
        *(_fit(known, x, *candidates, flapped, each) for each in weights), strict=True
    )
    shares = [ramp._replace(weekly=ramp.weekly / _FITS) for of_fit in ramps for ramp in of_fit]
    return np.mean(factors, axis=0), shares


def _fit(
    known: Array,
    x: pl.DataFrame,
    candidates: list[Ramp],
    values: sparse.csc_array,
    flapped: Array,
    weight: Array,
) -> tuple[Array, list[Ramp]]:
    """Add the ramp that explains most, for as long as one explains enough."""
    factors, terms = fit_factors(known, flapped, weight), known
    ramps: list[Ramp] = []
    while candidates and len(ramps) < _MOST_RAMPS:
        gains, sizes = _gains(values, terms @ factors, flapped, weight)
        if gains[best := int(gains.argmax())] < _LEAST_GAIN:
            break
        ramps.append(candidates[best]._replace(weekly=float(sizes[best])))
        terms = np.column_stack([terms, ramps[-1].of(x)])
        factors = fit_factors(terms, flapped, weight, np.append(factors, 1))
        kept = np.argsort(-gains, kind="stable")[1:_MOST_CANDIDATES]
        candidates, values = [candidates[each] for each in kept], values[:, kept]
    of_known, of_ramps = np.split(factors, [known.shape[1]])
    return of_known, [
        ramp._replace(weekly=float(ramp.weekly * factor))
        for ramp, factor in zip(ramps, of_ramps, strict=True)
    ]


def _candidates(
    x: pl.DataFrame, flapped: Array, links: Array
) -> tuple[list[Ramp], sparse.csc_array]:
    """Ramps between the quantiles of each feature's risky side, and their values by row."""
    ramps, rows, values = [], [], []
    for name in inputs.all_names(x):
        feature = inputs.values(x, name)
        ordered = np.sort(feature[np.isfinite(feature)])
        if not len(ordered):
            continue
        knots = np.unique(ordered[(np.array(_KNOTS) * len(ordered)).astype(int)]).tolist()
        above = np.flatnonzero(feature > knots[0])
        for start, end in zip(knots, [*knots[2:], knots[-1]], strict=False):  # They overlap.
            above = above[feature[above] > start]
            if end > start and len(np.unique(links[above[flapped[above]]])) >= _LEAST_FAILING_LINKS:
                ramps.append(Ramp(name, start, end))
                rows.append(above)
                values.append(_ramp(feature[above], start, end))
    if not ramps:
        return [], sparse.csc_array((len(x), 0))
    columns = np.cumsum([0, *map(len, rows)])
    parts = (np.concatenate(values), np.concatenate(rows), columns)
    return ramps, sparse.csc_array(parts, shape=(len(x), len(ramps)))


def _gains(
    values: sparse.csc_array, expected: Array, flapped: Array, weight: Array
) -> tuple[Array, Array]:
    """The log likelihood that each candidate adds at the best of a few sizes, and that size."""
    cost = values.T @ (weight * ~flapped / (1 + expected / FRAILTY_SHAPE))
    failed = values[np.flatnonzero(flapped)].tocoo()
    before, weights = expected[flapped][failed.row].astype(np.float32), weight[flapped][failed.row]
    now = np.log(flap_probability(before).clip(1e-7))
    gains = np.stack(
        [
            np.bincount(
                failed.col,
                weights * (np.log(flap_probability(before + size * failed.data).clip(1e-7)) - now),
                len(cost),
            )
            - size * cost
            for size in _SIZES
        ]
    )
    return gains.max(axis=0), np.array(_SIZES)[gains.argmax(axis=0)]


def _log_likelihood(expected: Array, flapped: Array) -> tuple[Array, Array]:
    """Of each row's outcome, and its slope in the expected flaps."""
    base = 1 + expected / FRAILTY_SHAPE
    log_quiet = -FRAILTY_SHAPE * np.log(base)
    p = -np.expm1(log_quiet).clip(max=-1e-9)
    return np.where(flapped, np.log(p), log_quiet), np.where(flapped, (1 - p) / p, -1) / base


def _ramp(values: Array, start: float, end: float) -> Array:
    return np.asarray(np.nan_to_num(((values - start) / (end - start)).clip(0, 1)))

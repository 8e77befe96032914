"""The features as the learners take them: turned so that higher is worse, chosen, and binned."""

from collections.abc import Collection

import numpy as np
import polars as pl

from flapcast.models.features.peers import comparisons
from flapcast.models.features.registry import MODEL_INPUTS
from flapcast.models.features.series import Array

_MOST_SCREENED = 50
_EDGES = np.r_[np.linspace(0.02, 0.9, 30), 1 - np.geomspace(0.09, 0.001, 30)]
"""As quantiles. Failures are in the tail, so the bins are finest there."""


def all_names(x: pl.DataFrame) -> list[str]:
    return sorted({*MODEL_INPUTS, *comparisons(x.columns)})


def direction(name: str) -> int:
    """Whether it may only raise (1) or lower (-1) the risk. A comparison comes in both ways."""
    return MODEL_INPUTS.get(name, 1)


def values(x: pl.DataFrame, name: str) -> Array:
    """NaN where it is missing, as it is everywhere once a signal is no longer collected."""
    if name not in x:
        return np.full(len(x), np.nan, np.float32)
    return np.asarray(x[name].cast(pl.Float32).to_numpy() * (direction(name) or 1))


def select(
    x: pl.DataFrame, learned: Collection[str], flapped: Array, p: Array, weight: Array
) -> list[str]:
    """The declared features, the `learned` ones, and those that best explain what `p` missed."""
    variance = weight * p * (1 - p)

    def score_test(name: str) -> float:
        feature = np.arcsinh(values(x, name) / 2)
        read = np.isfinite(feature)
        centred = np.where(
            read, feature - np.average(feature[read], weights=variance[read] + 1e-12), 0
        )
        return float((weight * (flapped - p)) @ centred / np.sqrt(variance @ centred**2 + 1e-6))

    varying = [name for name in all_names(x) if x[name].drop_nulls().n_unique() > 1]
    screened = sorted(comparisons(varying), key=score_test, reverse=True)[:_MOST_SCREENED]
    chosen = {*MODEL_INPUTS, *learned, *screened}
    return [name for name in varying if name in chosen]


def bin_edges(x: pl.DataFrame, name: str) -> Array:
    return np.unique(np.nanquantile(values(x, name), _EDGES, method="lower"))


def binned(x: pl.DataFrame, name: str, edges: Array) -> Array:
    """A missing reading counts as the most harmless, so that a gap cannot look like a symptom."""
    feature = values(x, name)
    return np.where(np.isnan(feature), 0, np.searchsorted(edges, feature))

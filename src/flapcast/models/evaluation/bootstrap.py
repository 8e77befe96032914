"""How far a difference in average precision could be luck."""

import numpy as np
import polars as pl

from flapcast.models.features.series import Array

_RESAMPLES = 400


def lead(rows: pl.DataFrame, method: str, other: str) -> tuple[float, float, float]:
    """The difference, and its 95% interval. Whole links are resampled, as their weeks are alike."""
    link, weight = rows["link"].rank("dense").to_numpy() - 1, rows["weight_7"].to_numpy()
    links = int(link.max()) + 1
    rng = np.random.default_rng(0)
    ours, theirs = (_Ranking(rows[name], rows["flapped_7"]) for name in (method, other))
    draws = (
        np.bincount(rng.integers(links, size=links), minlength=links) for _ in range(_RESAMPLES)
    )
    weights = (weight * counts[link] for counts in (np.ones(links), *draws))
    whole, *resampled = (ours.precision(each) - theirs.precision(each) for each in weights)
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return whole, low, high


class _Ranking:
    """`average_precision_score` sorts again for every set of weights, which takes minutes."""

    def __init__(self, scores: pl.Series, flapped: pl.Series) -> None:
        self._flapped = flapped.to_numpy()
        thresholds = np.unique(-scores.to_numpy()[self._flapped])
        self._place, self._size = np.searchsorted(thresholds, -scores.to_numpy()), len(thresholds)

    def precision(self, weight: Array) -> float:
        listed = np.bincount(self._place, weight)[: self._size].cumsum()
        hits = np.bincount(self._place[self._flapped], weight[self._flapped])
        if not hits.any():
            return np.nan
        return float(hits @ (hits.cumsum() / listed.clip(1e-12)) / hits.sum())

"""Risk before there are failures to learn from: the hazards, with factors from `prior.json`."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from flapcast.models.features.series import Array, Columns
from flapcast.models.risk.hazards import WEEK, by_horizon, flap_probability, hazards, in_order

FILE = Path(__file__).with_suffix(".json")


@cache
def _factors() -> dict[str, list[float]]:
    """For each hazard, by horizon. `models/fit_prior.py` writes them."""
    return dict(json.loads(FILE.read_bytes()))


def prior_hazards(features: pl.DataFrame) -> tuple[list[str], Array]:
    """The hazards' names, and the flaps that they start as (horizon, link, hazard)."""
    terms = hazards(features)
    factors = np.array([_factors()[term.name] for term in terms])
    return [term.name for term in terms], by_horizon(terms) * factors.T[:, None]


class Prior:
    """Predicts as `RiskClassifier` does, and needs no fitting."""

    def predict_proba(self, features: pl.DataFrame) -> Array:
        """Probabilities as (link, horizon)."""
        return in_order(flap_probability(prior_hazards(features)[1].sum(axis=2).T))

    def weekly_hazards(self, features: pl.DataFrame) -> Columns:
        names, flaps = prior_hazards(features)
        return dict(zip(names, flaps[WEEK].T, strict=True))

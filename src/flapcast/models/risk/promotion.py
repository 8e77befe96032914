"""A candidate replaces the model in use only by beating it on later days that neither has seen.

scikit-learn is imported late, since a night that only has the prior does not need it.
"""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from flapcast.models.features.series import Array
from flapcast.models.features.timeline import day_number, day_of
from flapcast.models.risk.examples import outcomes
from flapcast.models.risk.model_store import Holdout, Metrics, Model
from flapcast.models.risk.prior import HORIZONS, WEEK, Prior

if TYPE_CHECKING:
    from flapcast.models.risk.estimator import RiskClassifier

LEAST_FAILING_LINKS = 12

_HOLDOUT_SHARE = 0.3
_MAX_HOLDOUT_DAYS = 21
_MAX_LOW_RISK_ROWS = 12_000


def can_learn(examples: pl.DataFrame, as_of: int) -> bool:
    """It takes links that failed, and as many that did not."""
    known = examples.filter(pl.col("cutoff") + 7 <= as_of, pl.col("seen_7") > 0)
    links = known.group_by(pl.col("flap_in") < 7).agg(pl.col("link").n_unique())["link"]
    return len(links) == 2 and bool((links >= LEAST_FAILING_LINKS).all())


def fit(examples: pl.DataFrame, as_of: int) -> "RiskClassifier":
    """Learn from the outcomes that were known on `as_of`."""
    from flapcast.models.risk.estimator import RiskClassifier

    examples = _downsampled(examples.filter(pl.col("cutoff") + 7 <= as_of))
    by_horizon = zip(*(outcomes(examples, days, as_of) for days in HORIZONS), strict=True)
    flapped, weight = map(np.column_stack, by_horizon)
    # Cut-offs less than a week apart see the same flaps again, which is no new evidence.
    cutoffs = examples["cutoff"].unique().to_numpy()
    classifier = RiskClassifier(l2_penalty=max(1, 7 * len(cutoffs) / (np.ptp(cutoffs) + 7)))
    return classifier.fit(examples, flapped, weight, groups=examples["link"].to_numpy())


def evaluate_candidate(examples: pl.DataFrame, as_of: int, champion: Model) -> Holdout | None:
    """None where there are too few failures to learn from, or none to be judged on."""
    unseen = examples.filter(pl.col("cutoff").is_between(day_number(champion.as_of), as_of - 7))
    if unseen.is_empty():
        return None
    first, last = unseen["cutoff"][0], unseen["cutoff"][-1]
    start = last - min(int(_HOLDOUT_SHARE * (last - first)), _MAX_HOLDOUT_DAYS)
    later = unseen.filter(pl.col("cutoff") >= start)
    flapped, weight = outcomes(later, 7, as_of)
    if not (can_learn(examples, start) and flapped.any()):
        return None
    return Holdout(
        first_cutoff=day_of(later["cutoff"][0]),
        last_cutoff=day_of(last),
        failures=round(float(weight @ flapped), 1),
        champion=champion.version,
        champion_metrics=_metrics(champion.classifier.predict_proba(later), flapped, weight),
        metrics=_metrics(fit(examples, start).predict_proba(later), flapped, weight),
    )


def _downsampled(examples: pl.DataFrame) -> pl.DataFrame:
    """Most rows are of healthy links that stayed so. A weighted sample of those teaches as much."""
    risk = Prior().predict_proba(examples)[:, WEEK]
    low_risk = (examples["flap_in"].to_numpy() >= 7) & (risk < 3 * np.median(risk))
    share = np.where(low_risk, min(1, _MAX_LOW_RISK_ROWS / max(low_risk.sum(), 1)), 1)
    kept = np.random.default_rng(0).random(len(examples)) < share
    return examples.with_columns(pl.col("weight") / share).filter(kept)


def _metrics(risks: Array, flapped: Array, weight: Array) -> Metrics:
    from sklearn.metrics import average_precision_score, log_loss

    p = risks[:, WEEK]
    return Metrics(
        log_loss=round(log_loss(flapped, p, sample_weight=weight, labels=[False, True]), 6),
        average_precision=round(average_precision_score(flapped, p, sample_weight=weight), 4),
        predicted_failures=round(float(weight @ p), 1),
    )

"""Fitting a candidate, and judging it against the prior on days that it had not seen.

scikit-learn is imported late, since a night that only has the prior does not need it.
"""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from flapcast.models.features.series import Array
from flapcast.models.features.timeline import day_of
from flapcast.models.risk.examples import outcomes
from flapcast.models.risk.hazards import HORIZONS, WEEK
from flapcast.models.risk.model_store import PRIOR, Holdout, Metrics
from flapcast.models.risk.prior import Prior

if TYPE_CHECKING:
    from flapcast.models.risk.estimator import RiskClassifier

LEAST_FAILING_LINKS = 12
LEAST_CUTOFF_DAYS = 7
CANDIDATE = "candidate"
"""The column with the 7-day risk from a model that was fitted before the row's cut-off."""

_ORIGINS = 3
_JUDGED_DAYS = 84
_MAX_LOW_RISK_ROWS = 12_000


def has_both_outcomes(examples: pl.DataFrame, as_of: int) -> bool:
    """Links that failed, and as many that did not."""
    known = examples.select("link", "cutoff", "flap_in", "seen_7").filter(
        pl.col("cutoff") + 7 <= as_of, pl.col("seen_7") > 0
    )
    links = known.group_by(pl.col("flap_in") < 7).agg(pl.col("link").n_unique())["link"]
    return len(links) == 2 and bool((links >= LEAST_FAILING_LINKS).all())


def can_learn(examples: pl.DataFrame, as_of: int) -> bool:
    long_enough = examples["cutoff"][0] + LEAST_CUTOFF_DAYS + 7 <= as_of
    return long_enough and has_both_outcomes(examples, as_of)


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


def rolling_origin(examples: pl.DataFrame, as_of: int) -> list[pl.DataFrame]:
    """The latest examples in a few stretches, each with the risks of a model fitted before it."""
    end = as_of - 6
    days = max(7, min(_JUDGED_DAYS, (end - examples["cutoff"][0]) * 2 // 3) // _ORIGINS)
    scored = []
    for origin in range(end - _ORIGINS * days, end, days):
        rows = examples.filter(pl.col("cutoff").is_between(origin, origin + days, closed="left"))
        if len(rows) and can_learn(examples, origin):
            risk = fit(examples, origin).predict_proba(rows)[:, WEEK]
            scored.append(rows.with_columns(pl.Series(CANDIDATE, risk)))
    return scored


def judge(scored: list[pl.DataFrame], as_of: int) -> Holdout | None:
    """Pool rows that have `CANDIDATE`. None where they hold no failure to be judged on."""
    if not scored:
        return None
    rows = pl.concat(scored).filter(
        pl.col("cutoff").is_between(as_of - 7 - _JUDGED_DAYS, as_of - 7)
    )
    flapped, weight = outcomes(rows, 7, as_of)
    if not flapped.any():
        return None
    ours, prior = rows[CANDIDATE].to_numpy(), Prior().predict_proba(rows)[:, WEEK]
    gains = weight * np.log(np.where(flapped, ours / prior, (1 - ours) / (1 - prior)))
    by_link = np.bincount(rows["link"].rank("dense") - 1, gains)
    return Holdout(
        first_cutoff=day_of(rows["cutoff"][0]),
        last_cutoff=day_of(rows["cutoff"][-1]),
        failures=round(float(weight @ flapped), 1),
        champion=PRIOR.version,
        champion_metrics=_metrics(prior, flapped, weight),
        metrics=_metrics(ours, flapped, weight),
        log_loss_error=round(float(by_link.std() * np.sqrt(len(by_link)) / weight.sum()), 6),
    )


def _downsampled(examples: pl.DataFrame) -> pl.DataFrame:
    """Most rows are of healthy links that stayed so. A weighted sample of those teaches as much."""
    risk = Prior().predict_proba(examples)[:, WEEK]
    low_risk = (examples["flap_in"].to_numpy() >= 7) & (risk < 3 * np.median(risk))
    share = np.where(low_risk, min(1, _MAX_LOW_RISK_ROWS / max(low_risk.sum(), 1)), 1)
    kept = np.random.default_rng(0).random(len(examples)) < share
    return examples.with_columns(pl.col("weight") / share).filter(kept)


def _metrics(p: Array, flapped: Array, weight: Array) -> Metrics:
    from sklearn.metrics import average_precision_score, log_loss

    return Metrics(
        log_loss=round(log_loss(flapped, p, sample_weight=weight, labels=[False, True]), 6),
        average_precision=round(average_precision_score(flapped, p, sample_weight=weight), 4),
        predicted_failures=round(float(weight @ p), 1),
    )

"""A candidate replaces the model in use only by beating it on later days that neither has seen."""

from datetime import date

import numpy as np
import polars as pl

from flapcast.models.features.series import Array
from flapcast.models.features.timeline import day_number, day_of
from flapcast.models.risk.estimator import Trained, fit, log_loss
from flapcast.models.risk.examples import outcomes
from flapcast.models.risk.model_store import Holdout, Metrics
from flapcast.models.risk.prior import HORIZONS, Prior

Model = Prior | Trained

LEAST_FAILING_LINKS = 12

_HOLDOUT_SHARE = 0.3
_MAX_HOLDOUT_DAYS = 21


def can_learn(examples: pl.DataFrame, as_of: int) -> bool:
    """It takes links that failed, and as many that did not."""
    known = examples.filter(pl.col("cutoff") + 7 <= as_of, pl.col("seen_7") > 0)
    links = known.group_by(pl.col("flap_in") < 7).agg(pl.col("link").n_unique())["link"]
    return len(links) == 2 and bool((links >= LEAST_FAILING_LINKS).all())


def evaluate_candidate(examples: pl.DataFrame, as_of: int, champion: Model) -> Holdout | None:
    """None where there are too few failures to learn from, or none to be judged on."""
    seen_until = (
        day_number(date.fromisoformat(champion.version[:10])) if champion.basis != "prior" else 0
    )
    unseen = examples.filter(pl.col("cutoff").is_between(seen_until, as_of - 7))
    if unseen.is_empty():
        return None
    first, last = unseen["cutoff"][0], unseen["cutoff"][-1]
    start = last - min(int(_HOLDOUT_SHARE * (last - first)), _MAX_HOLDOUT_DAYS)
    later = unseen.filter(pl.col("cutoff") >= start)
    flapped, weight = outcomes(later, 7, as_of)
    if not (can_learn(examples, start) and flapped.any()):
        return None
    candidate = fit(examples, start, "candidate")
    return Holdout(
        first_cutoff=day_of(later["cutoff"][0]),
        last_cutoff=day_of(last),
        failures=round(float(weight @ flapped), 1),
        champion=champion.version,
        champion_metrics=_metrics(champion.predict(later), flapped, weight),
        metrics=_metrics(candidate.predict(later), flapped, weight),
    )


def won(holdout: Holdout) -> bool:
    """Log loss rewards both the order of the links and the truth of their probabilities."""
    return holdout.metrics.log_loss < holdout.champion_metrics.log_loss


def _metrics(risks: Array, flapped: Array, weight: Array) -> Metrics:
    from sklearn.metrics import average_precision_score

    p = risks[:, HORIZONS.index(7)]
    return Metrics(
        log_loss=round(log_loss(p, flapped, weight) / weight.sum(), 6),
        average_precision=round(average_precision_score(flapped, p, sample_weight=weight), 4),
        predicted_failures=round(float(np.dot(weight, p)), 1),
    )

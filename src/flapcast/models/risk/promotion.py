"""A candidate replaces the model in use only by beating it on later days that neither has seen."""

from datetime import date

import numpy as np
import polars as pl

from flapcast.models.features.series import Array
from flapcast.models.features.timeline import day_number, day_of
from flapcast.models.risk.estimator import Trained, fit, log_loss
from flapcast.models.risk.examples import outcomes
from flapcast.models.risk.model_store import Figures, Trial
from flapcast.models.risk.prior import HORIZONS, Prior

Model = Prior | Trained

LEAST_FAILING_LINKS = 12

_TRIAL_SHARE = 0.3
_LONGEST_TRIAL_DAYS = 21


def can_learn(examples: pl.DataFrame, as_of: int) -> bool:
    """It takes links that failed, and as many that did not."""
    known = examples.filter(pl.col("cutoff") + 7 <= as_of, pl.col("seen_7") > 0)
    links = known.group_by(pl.col("flap_in") < 7).agg(pl.col("link").n_unique())["link"]
    return len(links) == 2 and bool((links >= LEAST_FAILING_LINKS).all())


def hold_trial(examples: pl.DataFrame, as_of: int, rival: Model) -> Trial | None:
    """None where there are too few failures to learn from, or none to be judged on."""
    seen_until = day_number(date.fromisoformat(rival.version[:10])) if rival.basis != "prior" else 0
    unseen = examples.filter(pl.col("cutoff").is_between(seen_until, as_of - 7))
    if unseen.is_empty():
        return None
    first, last = unseen["cutoff"][0], unseen["cutoff"][-1]
    start = last - min(int(_TRIAL_SHARE * (last - first)), _LONGEST_TRIAL_DAYS)
    later = unseen.filter(pl.col("cutoff") >= start)
    flapped, weight = outcomes(later, 7, as_of)
    if not (can_learn(examples, start) and flapped.any()):
        return None
    candidate = fit(examples, start, "candidate")
    return Trial(
        first_cutoff=day_of(later["cutoff"][0]),
        last_cutoff=day_of(last),
        failures=round(float(weight @ flapped), 1),
        rival=rival.version,
        rival_figures=_figures(rival.predict(later), flapped, weight),
        figures=_figures(candidate.predict(later), flapped, weight),
    )


def won(trial: Trial) -> bool:
    """Log loss rewards both the order of the links and the truth of their probabilities."""
    return trial.figures.log_loss < trial.rival_figures.log_loss


def _figures(risks: Array, flapped: Array, weight: Array) -> Figures:
    from sklearn.metrics import average_precision_score

    p = risks[:, HORIZONS.index(7)]
    return Figures(
        log_loss=round(log_loss(p, flapped, weight) / weight.sum(), 6),
        average_precision=round(average_precision_score(flapped, p, sample_weight=weight), 4),
        predicted_failures=round(float(np.dot(weight, p)), 1),
    )

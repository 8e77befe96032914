"""A workspace's own history, replayed in time order as if Flapcast had run all along."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from flapcast.errors import UsageError
from flapcast.links.history import History
from flapcast.models.evaluation.baselines import RULES, notebook_risks, plain_features
from flapcast.models.features.peers import comparisons
from flapcast.models.features.timeline import build_timeline, day_of
from flapcast.models.risk import model_store
from flapcast.models.risk.examples import gather_examples, outcomes
from flapcast.models.risk.hazards import HORIZONS, WEEK
from flapcast.models.risk.model_store import Model
from flapcast.models.risk.prior import Prior
from flapcast.models.risk.promotion import CANDIDATE, can_learn, fit, has_both_outcomes, judge
from flapcast.models.risk.training import SPAN_DAYS, WARM_UP_DAYS
from flapcast.settings import Settings

FLAPCAST, PRIOR, NOTEBOOK = "Flapcast", "Flapcast's prior", "notebook model"
MOST_LINKS = 10_000

_MOST_EXAMPLES = 150_000


def replay(history: History, settings: Settings) -> pl.DataFrame:
    """Examples with every method's score, each made from what was known at its cut-off.

    Weeks before the notebook model has anything to learn from are left out, unless that is all.
    """
    examples, end = past_examples(history, settings)
    weeks = examples.filter("weekly")["cutoff"].unique().sort().to_list()
    if not (examples["flap_in"] < 7).any():
        raise UsageError(
            "No watched link had an unplanned flap after the first days, so there is nothing to "
            "predict. A backtest needs logs, or counters with link_downs."
        )
    scored: list[pl.DataFrame] = []
    candidates: list[pl.DataFrame] = []
    for week in [week for week in weeks if has_both_outcomes(examples, week)] or weeks:
        rows, model = (
            examples.filter(pl.col("cutoff").is_between(week, week + 6)),
            model_store.PRIOR,
        )
        if can_learn(examples, week):
            # The earlier weeks of the replay are the holdout test that a night would run.
            candidate, holdout = fit(examples, week), judge(candidates, week)
            risks = pl.Series(CANDIDATE, candidate.predict_proba(rows)[:, WEEK])
            candidates.append(rows.with_columns(risks))
            model = (
                model if holdout and holdout.lost else Model(candidate, "replayed", day_of(week))
            )
        replayed = with_scores(rows, model, end)
        if has_both_outcomes(examples, week):
            replayed = replayed.with_columns(
                pl.Series(NOTEBOOK, notebook_risks(examples, week, rows))
            )
        scored.append(replayed)
    return pl.concat(scored)


def past_examples(history: History, settings: Settings) -> tuple[pl.DataFrame, int]:
    """The examples, of which those a whole number of weeks from the data's end are `weekly`."""
    timeline = build_timeline(history)
    start, end = timeline.span.start, timeline.span.stop
    first, last = max(start + WARM_UP_DAYS, end - SPAN_DAYS), end - 7
    if last < first:
        raise UsageError(
            f"A backtest needs {WARM_UP_DAYS + 7} days of data, and this workspace has "
            f"{end - start}. Ingest older files, or try again later."
        )
    links = timeline.links.gather_every(math.ceil(len(timeline.links) / MOST_LINKS))
    thrice = len(links) * (last - first) * 3 / 7 <= _MOST_EXAMPLES
    weekdays = (0, 2, 4) if thrice else (0,)
    cutoffs = [day for day in range(first, last + 1) if (day - last) % 7 in weekdays]
    links = links.with_columns(weight=1.0)
    with TemporaryDirectory() as folder:
        scratch, extra = Path(folder, "batches"), (plain_features,)
        examples = gather_examples(timeline, links, cutoffs, settings, scratch, extra=extra)
    return examples.with_columns(weekly=(pl.col("cutoff") - last) % 7 == 0), end


def with_scores(examples: pl.DataFrame, model: Model, end: int) -> pl.DataFrame:
    """Add the rules' and Flapcast's scores, and by horizon `p_N`, `flapped_N` and `weight_N`."""
    risks = model.classifier.predict_proba(examples)
    columns = {FLAPCAST: risks[:, 1], PRIOR: Prior().predict_proba(examples)[:, 1]}
    for days, risk in zip(HORIZONS, risks.T, strict=True):
        flapped, weight = outcomes(examples, days, end)
        columns |= {f"p_{days}": risk, f"flapped_{days}": flapped, f"weight_{days}": weight}
    lowest = np.finfo(np.float32).min
    kept = examples.drop(comparisons(examples.columns)).hstack(pl.DataFrame(columns))
    return kept.with_columns(
        *(rule.cast(pl.Float64).fill_null(lowest).alias(name) for name, rule in RULES.items()),
        basis=pl.lit(model.basis),
    ).drop(pl.selectors.starts_with("plain_"))

"""When a model is trained, and which one scores a day."""

import hashlib
import logging
import math
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from flapcast.executor import Executor
from flapcast.links.history import History
from flapcast.models.features.timeline import Timeline, build_timeline, day_number, day_of
from flapcast.models.risk import model_store
from flapcast.models.risk.estimator import Trained, fit
from flapcast.models.risk.examples import gather_examples
from flapcast.models.risk.prior import Prior, hazards
from flapcast.models.risk.promotion import LEAST_FAILING_LINKS, Model, evaluate_candidate, won
from flapcast.settings import Settings

SCRATCH = ".scratch"
SPAN_DAYS = 180
WARM_UP_DAYS = 5

_MOST_LINKS = 8_000
_MOST_EXAMPLES = 120_000
_MOST_CUTOFFS = 36

log = logging.getLogger(__name__)


def model_in_use(folder: Path, as_of: date) -> Model:
    """The newest promoted model that is no later than `as_of`, else the prior."""
    model, problem = _newest_promoted(folder, as_of)
    if problem:
        log.warning("%s The prior scores instead.", problem)
    return model


def train_when_due(
    history: History,
    folder: Path,
    settings: Settings,
    *,
    force: bool = False,
    executor: Executor = map,
) -> str | None:
    """Gives the new version, if one was trained and promoted."""
    as_of = history.as_of
    tried = model_store.versions(folder, as_of)
    due = not tried or tried[0].name[:10] <= str(as_of - timedelta(settings.model.retrain_days))
    _, problem = _newest_promoted(folder, as_of)
    if problem:
        log.warning("%s Training a new one.", problem)
    if not (due or force or problem):
        return None
    # Today's own model is no rival: it is about to be replaced, and has seen every day.
    champion = Prior() if problem else _newest_promoted(folder, as_of - timedelta(1))[0]
    examples = _examples(history, folder, settings, executor)
    end = day_number(history.newest_day or as_of) + 1
    holdout = None if examples is None else evaluate_candidate(examples, end, champion)
    if examples is None or holdout is None:
        log.info("Too few new failures to train on. The %s model stays in use.", champion.version)
        return None
    version = f"{as_of}-{hashlib.sha256(holdout.model_dump_json().encode()).hexdigest()[:6]}"
    model = fit(examples, end, version) if won(holdout) else None
    model_store.save(folder, _card(version, as_of, examples, holdout, model), model)
    verdict = "beat" if model else "did not beat"
    log.info("Model %s %s the %s model on later days.", version, verdict, champion.version)
    return version if model else None


def _newest_promoted(folder: Path, as_of: date) -> tuple[Model, str | None]:
    """The winner of the latest trial, or the prior and a complaint if it cannot be loaded."""
    for path in model_store.versions(folder, as_of)[:1]:
        try:
            card = model_store.read_card(path)
            winner = card.version if card.promoted else card.holdout.champion
            if winner != Prior.version:
                return model_store.load(path := folder / winner), None
        except model_store.UnusableModelError as error:
            return Prior(), f"The model {path} cannot be loaded: {error}."
    return Prior(), None


def _examples(
    history: History, folder: Path, settings: Settings, executor: Executor
) -> pl.DataFrame | None:
    if not (history.first_day and history.newest_day):
        return None
    last = day_number(history.newest_day) + 1 - 7
    first = max(day_number(history.first_day) + WARM_UP_DAYS, last - SPAN_DAYS)
    timeline = build_timeline(history)
    failing = timeline.flaps.filter(pl.col("time") >= first, planned=False)["link"].unique()
    if last - first < 7 or len(failing) < LEAST_FAILING_LINKS:
        return None
    links = _sample(timeline, failing)
    count = min(_MOST_CUTOFFS, _MOST_EXAMPLES // len(links))
    cutoffs = range(last, first - 1, -math.ceil((last - first + 1) / count))[::-1]
    return gather_examples(history, timeline, links, cutoffs, settings, folder / SCRATCH, executor)


def _sample(timeline: Timeline, failing: pl.Series) -> pl.DataFrame:
    """Of a large fleet, as many links that flapped as did not, weighted to stand for all."""
    failed = timeline.links["link"].is_in(failing.implode()).to_numpy()
    room_for_failed = max(_MOST_LINKS / 2, _MOST_LINKS - (~failed).sum())
    failed_share = min(1, room_for_failed / failed.sum())
    healthy_share = min(1, (_MOST_LINKS - failed_share * failed.sum()) / max((~failed).sum(), 1))
    share = np.where(failed, failed_share, healthy_share)
    sampled = np.random.default_rng(0).random(len(share)) < share
    return timeline.links.with_columns(weight=1 / share).filter(sampled)


def _card(
    version: str,
    as_of: date,
    examples: pl.DataFrame,
    holdout: model_store.Holdout,
    model: Trained | None,
) -> model_store.Card:
    card = model_store.Card(
        version=version,
        as_of=as_of,
        promoted=model is not None,
        first_cutoff=day_of(examples["cutoff"][0]),
        last_cutoff=day_of(examples["cutoff"][-1]),
        links=examples["link"].n_unique(),
        examples=len(examples),
        failures=int((examples["flap_in"] < 7).sum()),
        holdout=holdout,
        libraries=model_store.libraries(),
    )
    if model:
        names = (term.name for term in hazards(examples.head(1)))
        card.hazard_weights = dict(zip(names, model.weights.round(3).tolist(), strict=True))
        card.features = model.features
    return card

"""When a model is trained, and which one scores a day."""

import hashlib
import logging
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from flapcast.executor import Executor
from flapcast.links.history import History
from flapcast.models.features.timeline import Timeline, build_timeline, day_of
from flapcast.models.risk import model_store
from flapcast.models.risk.attribution import what_matters
from flapcast.models.risk.examples import gather_examples
from flapcast.models.risk.harmless import harmless_symptoms
from flapcast.models.risk.hazards import WEEK, hazards
from flapcast.models.risk.model_store import PRIOR, Card, Model
from flapcast.models.risk.promotion import (
    LEAST_CUTOFF_DAYS,
    LEAST_FAILING_LINKS,
    can_learn,
    fit,
    judge,
    rolling_origin,
)
from flapcast.settings import Settings

SCRATCH = ".scratch"
SPAN_DAYS = 180
WARM_UP_DAYS = 5

_MOST_LINKS = 8_000
_MOST_EXAMPLES = 120_000
_MOST_CUTOFFS = 36

log = logging.getLogger(__name__)


class _InUse(NamedTuple):
    model: Model = PRIOR
    last_trained: date = date.min
    problem: str | None = None


def model_in_use(folder: Path, as_of: date) -> Model:
    """The newest model that is no later than `as_of`, if it was promoted, else the prior."""
    model, _, problem = _in_use(folder, as_of)
    if problem:
        log.warning("%s The prior scores instead.", problem)
    return model


def describe_model(folder: Path, as_of: date) -> dict[str, object]:
    """The model in use, what it learned, and the figures of its holdout test."""
    model, _, problem = _in_use(folder, as_of)
    facts: dict[str, object] = {"version": model.version, "basis": model.basis}
    if model is PRIOR:
        return facts | ({"problem": problem} if problem else {})
    card = model_store.read_card(folder / model.version)
    facts |= card.model_dump(include={"first_cutoff", "last_cutoff", "links", "failures"})
    matters = ", ".join(f"{name} {share:.0%}" for name, share in card.what_matters.items())
    facts |= {"what_matters": matters, "harmless_symptoms": ", ".join(card.harmless_symptoms)}
    if not card.holdout:
        return facts
    ours, prior = card.holdout.metrics, card.holdout.champion_metrics
    return facts | {
        name: f"{value}, against the prior's {getattr(prior, name)}" for name, value in ours
    }


def training_is_due(folder: Path, as_of: date, settings: Settings) -> bool:
    return (as_of - _in_use(folder, as_of).last_trained).days >= settings.model.retrain_days


def train_when_due(
    history: History,
    folder: Path,
    settings: Settings,
    force: bool = False,
    executor: Executor = map,
) -> str | None:
    """Gives the new version, if one was trained and promoted."""
    as_of = history.as_of
    if problem := _in_use(folder, as_of).problem:
        log.warning("%s Training a new one.", problem)
    elif not force and not training_is_due(folder, as_of, settings):
        return None
    timeline = build_timeline(history)
    examples, end = _examples(timeline, folder, settings, executor), timeline.span.stop
    if examples is None or not can_learn(examples, end):
        log.info("Too few failures to train on.")
        return None
    holdout = judge(rolling_origin(examples, end), end)
    card = Card(
        version=str(as_of),
        as_of=as_of,
        promoted=not (holdout and holdout.lost),
        first_cutoff=day_of(examples["cutoff"][0]),
        last_cutoff=day_of(examples["cutoff"][-1]),
        links=examples["link"].n_unique(),
        examples=len(examples),
        failures=int((examples["flap_in"] < 7).sum()),
        holdout=holdout,
        libraries=model_store.libraries(),
    )
    if classifier := fit(examples, end) if card.promoted else None:
        names = (term.name for term in hazards(examples.head(1)))
        card.hazard_weights = dict(zip(names, classifier.weights_.round(3).tolist(), strict=True))
        card.features = classifier.features_
        card.what_matters = what_matters(classifier, examples)
        risk = classifier.predict_proba(examples)[:, WEEK]
        card.harmless_symptoms = harmless_symptoms(examples, risk, end, settings.model.watch_p)
    card.version += f"-{hashlib.sha256(card.model_dump_json().encode()).hexdigest()[:6]}"
    model_store.save(folder, card, classifier)
    if not card.promoted:
        log.info(
            "Model %s did worse than the prior on later days, so the prior scores.", card.version
        )
        return None
    log.info("Model %s is now in use.", card.version)
    return card.version


def _in_use(folder: Path, as_of: date) -> _InUse:
    """The latest candidate, or the prior if that lost or cannot be loaded, and then why."""
    if not (path := model_store.newest_version(folder, as_of)):
        return _InUse()
    try:
        card = model_store.read_card(path)
        model = model_store.load(path) if card.promoted else PRIOR
    except model_store.UnusableModelError as error:
        return _InUse(problem=f"The model {path} cannot be loaded: {error}.")
    return _InUse(model, card.as_of if card.format == model_store.FORMAT else date.min)


def _examples(
    timeline: Timeline, folder: Path, settings: Settings, executor: Executor
) -> pl.DataFrame | None:
    last = timeline.span.stop - 7
    first = max(timeline.span.start + WARM_UP_DAYS, last - SPAN_DAYS)
    failing = timeline.flaps.filter(pl.col("time") >= first, planned=False)["link"].unique()
    if last - first < LEAST_CUTOFF_DAYS or len(failing) < LEAST_FAILING_LINKS:
        return None
    links = _sample(timeline, failing)
    count = min(_MOST_CUTOFFS, _MOST_EXAMPLES // len(links))
    cutoffs = np.unique(np.linspace(first, last, count).round().astype(int)).tolist()
    return gather_examples(timeline, links, cutoffs, settings, folder / SCRATCH, executor)


def _sample(timeline: Timeline, failing: pl.Series) -> pl.DataFrame:
    """Of a large fleet, as many links that flapped as did not, weighted to stand for all."""
    failed = timeline.links["link"].is_in(failing.implode()).to_numpy()
    room_for_failed = max(_MOST_LINKS / 2, _MOST_LINKS - (~failed).sum())
    failed_share = min(1, room_for_failed / failed.sum())
    healthy_share = min(1, (_MOST_LINKS - failed_share * failed.sum()) / max((~failed).sum(), 1))
    share = np.where(failed, failed_share, healthy_share)
    sampled = np.random.default_rng(0).random(len(share)) < share
    return timeline.links.with_columns(weight=1 / share).filter(sampled)

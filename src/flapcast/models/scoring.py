"""A night's risks, forecasts and cohorts."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from flapcast.enums import Cause, Status
from flapcast.executor import Executor, run_jobs
from flapcast.findings import Finding
from flapcast.links.history import History
from flapcast.memory import compressed, release_memory
from flapcast.models.diagnosis.causes import diagnose, with_down_and_out_of_limits
from flapcast.models.diagnosis.evidence import find_evidence
from flapcast.models.diagnosis.limits import beyond_limits
from flapcast.models.diagnosis.symptoms import BER_MAY_BE_WANDER, SYMPTOMS, any_shows
from flapcast.models.diagnosis.unusual import with_unusual_facts
from flapcast.models.features.batches import Batch, batches_of
from flapcast.models.features.build import BatchFeatures, batch_features, fleet_features
from flapcast.models.features.cohorts import compare_cohorts
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.levels import end_levels
from flapcast.models.features.panel import load_panel
from flapcast.models.features.peers import comparisons
from flapcast.models.features.saved_measures import SavedMeasures
from flapcast.models.features.series import Columns
from flapcast.models.features.timeline import Timeline, build_timeline, day_number
from flapcast.models.risk.attribution import telling_signals
from flapcast.models.risk.hazards import HORIZONS
from flapcast.models.risk.model_store import PRIOR, Model
from flapcast.models.risk.training import SCRATCH, model_in_use
from flapcast.physics.profiles import load_profiles
from flapcast.settings import Settings
from flapcast.settings.models import ModelSettings
from flapcast.tables.schema import Table
from flapcast.tables.scores import BER_FORECAST, COHORTS, LASER_FORECAST, RISK, SUSPECT

_WATCHED_AFTER_REPAIR_DAYS = 14
_LEAST_FLEET = 100
_PREDICTED_AT_ONCE = 25_000
_RISKS = [f"p_flap_{days}d" for days in HORIZONS]


class Scores(NamedTuple):
    tables: dict[str, pl.DataFrame]
    """`risk` and `cohorts`, by name. `reasons` is filled in when they are published."""
    forecasts: dict[str, pl.LazyFrame]
    """The other tables of SCORES. They have a row for each lane, and so are held compressed."""
    evidence: dict[str, list[Finding]]
    """The findings about each link that is not ok."""
    inconclusive: frozenset[str] = frozenset()
    """The links whose cause rests on a rise in BER that a healthy link may show too."""


def no_scores() -> Scores:
    return Scores(
        {table.name: table.frame() for table in (RISK, COHORTS)},
        {table.name: table.frame().lazy() for table in (BER_FORECAST, LASER_FORECAST)},
        {},
    )


def score(history: History, folder: Path, settings: Settings, executor: Executor = map) -> Scores:
    """`folder` holds the trained models."""
    if history.links.is_empty():
        return no_scores()
    timeline, as_of = build_timeline(history), day_number(history.as_of)
    cohorts = compare_cohorts(timeline, as_of)  # Before the features take up memory.
    model, scratch = model_in_use(folder, history.as_of), folder / SCRATCH
    with batches_of(timeline, timeline.links, as_of, settings, scratch, None, executor) as batches:
        scored = executor(partial(_score_batch, scratch=scratch), batches)
        parts, levels, ber, lasers = zip(*scored, strict=True)
        release_memory()
        limits = beyond_limits(pl.concat(levels), timeline, load_profiles(settings))
        features, peers = fleet_features(parts, timeline, executor)
        # No model has learned from a link that nothing ever reported on.
        unseen = history.links["last_seen_ts"].is_null() & ~history.links["observed"]
        slices = list(features.with_columns(unseen=unseen).iter_slices(_PREDICTED_AT_ONCE))
        predicted = pl.concat(run_jobs(executor, partial(_predict, model), slices))
        features = with_unusual_facts(features.hstack(limits.drop("link")).hstack(predicted), peers)
    del scored, parts, levels, peers, slices
    risk = _risk(history, features, model, settings.model)
    flagged = _diagnosed(timeline, risk.filter(pl.col("status") != Status.OK))
    risk = risk.select(name for name in RISK.names if name in risk.columns)
    del features
    release_memory()
    causes = flagged.select("link_id", "cause", *(column.name for column in SUSPECT))
    tables = {RISK: risk.join(causes, on="link_id", how="left").sort("rank"), COHORTS: cohorts}
    forecasts = {BER_FORECAST: ber, LASER_FORECAST: lasers}
    inconclusive = flagged.filter(BER_MAY_BE_WANDER, symptom="ber", cause=Cause.BER_DRIFT)
    return Scores(
        {t.name: t.conform(rows.with_columns(as_of=history.as_of)) for t, rows in tables.items()},
        {t.name: t.conform(_at_ends(parts, timeline)) for t, parts in forecasts.items()},
        find_evidence(flagged),
        frozenset(inconclusive["link_id"]),
    )


def _score_batch(batch: Batch, scratch: Path) -> tuple[BatchFeatures, pl.DataFrame, bytes, bytes]:
    forecasts = Forecasts(load_panel(batch))
    ber = _by_lane(batch, forecasts.ber, BER_FORECAST).with_columns(pl.col("lane").replace(0, None))
    lasers = _by_lane(batch, forecasts.lasers, LASER_FORECAST).with_columns(pl.col("lane") + 1)
    rows, measured = batch_features(forecasts)
    saved = SavedMeasures(measured, scratch / f"measures-{batch.number}")
    return (
        BatchFeatures(rows, saved),
        end_levels(forecasts.panel),
        compressed(ber),
        compressed(lasers),
    )


def _by_lane(batch: Batch, found: Columns, table: Table) -> pl.DataFrame:
    present = found["present"]
    row, side, lane = np.nonzero(present)
    values = {name: found[name][present] for name in table.names if name in found}
    return (
        pl.DataFrame({"side": side.astype(np.int8), "lane": lane, **values}, nan_to_null=True)
        .with_columns(pl.col(pl.Float32).cast(pl.Float64).round(2))
        .hstack(batch.links["link", "ber_limit"][row])
    )


def _at_ends(parts: Sequence[bytes], timeline: Timeline) -> pl.LazyFrame:
    ends = timeline.ends["link", "side", "link_id", "device", "port", "serial"].lazy()
    rows = pl.scan_parquet(list(parts)).with_columns(as_of=timeline.history.as_of)
    return rows.join(ends, on=["link", "side"], maintain_order="left")


def _predict(model: Model, features: pl.DataFrame) -> pl.DataFrame:
    p, unseen = model.classifier.predict_proba(features), features["unseen"]
    p[unseen.to_numpy()] = PRIOR.classifier.predict_proba(features.filter(unseen))
    return telling_signals(model.classifier, features).hstack(pl.DataFrame(p, _RISKS, orient="row"))


def _risk(
    history: History, features: pl.DataFrame, model: Model, settings: ModelSettings
) -> pl.DataFrame:
    links = history.links.drop("ber_limit").hstack(features.drop(comparisons(features.columns)))
    links = with_down_and_out_of_limits(links).with_columns(
        pl.col(_RISKS).round_sig_figs(6),
        status=_status(settings, model.harmless),
        awaits_readings="unread",
    )
    return links.with_columns(
        rank=(-pl.col("p_flap_7d")).rank("ordinal"),  # Links that tie stay in order of their ids.
        basis=pl.lit(model.basis),
        model_version=pl.lit(model.version),
    )


def _diagnosed(timeline: Timeline, flagged: pl.DataFrame) -> pl.DataFrame:
    outages = timeline.history.flaps.filter("still_down").unique("link_id", keep="last")
    # Of a link that nothing reports on, no end is more suspect than the other.
    located = pl.col("observed") | pl.col("down") | pl.col("symptom").is_not_null()
    return (
        diagnose(flagged, timeline.ends)
        .join(outages["link_id", "down_ts", "planned_reason"], on="link_id", how="left")
        .with_columns(pl.when(located).then(column.name) for column in SUSPECT)
    )


def _watch_p(settings: ModelSettings) -> pl.Expr:
    """Where even ordinary links flap often, it takes more to single one out."""
    usual = pl.when(pl.len() >= _LEAST_FLEET).then(pl.col("p_flap_7d").median()).otherwise(0)
    return (settings.watch_ratio * usual).clip(settings.watch_p, 2 * settings.watch_p)


def _status(settings: ModelSettings, harmless: Sequence[str]) -> pl.Expr:
    risk = pl.col("p_flap_7d")
    plain_fault = pl.any_horizontal(
        each.watch for name, each in SYMPTOMS.items() if name not in harmless
    )
    # A repair lowers the risk by setting flaps aside, which is no proof that it worked.
    worked_on = pl.col("quarantined") | (pl.col("days_since_repair") <= _WATCHED_AFTER_REPAIR_DAYS)
    plain_fault |= worked_on & any_shows()
    rules = {
        Status.DOWN: pl.col("down"),
        Status.UNKNOWN: ~pl.col("observed"),
        Status.AT_RISK: risk >= settings.at_risk_p,
        Status.WATCH: (risk >= _watch_p(settings)) | plain_fault | pl.col("out_of_limits"),
        Status.OK: pl.lit(True),
    }
    return pl.coalesce(pl.when(holds).then(pl.lit(status)) for status, holds in rules.items())

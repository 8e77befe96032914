"""The stages of a night. Each may be repeated after a failure, and none knows of Prefect.

A stage takes the results of those that it depends on, and changes none of them.
"""

import logging
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import polars as pl

from flapcast.errors import RefusedError
from flapcast.executor import Executor
from flapcast.ingest.files import merge_days
from flapcast.ingest.partitions import expire_raw
from flapcast.links import loading
from flapcast.links.history import History
from flapcast.models import scoring
from flapcast.models.risk.training import train_when_due, training_is_due
from flapcast.models.scoring import Scores
from flapcast.pipeline.request import Request
from flapcast.pipeline.training_data import without_failed_days
from flapcast.pipeline.writing import ingest_and_log
from flapcast.policy.advice import Recommendation, advise
from flapcast.policy.jobs import impact
from flapcast.policy.jobs.impact import JobImpact
from flapcast.policy.modules.records import module_records, reuse_warnings
from flapcast.publish import database, exports
from flapcast.publish.report import page
from flapcast.publish.results import result_tables
from flapcast.publish.scripts import write_scripts
from flapcast.publish.switches import write_switch_configuration
from flapcast.quality.freshness import newest_rows, warn_if_stale
from flapcast.quality.gate import check_quality
from flapcast.storage import score_history
from flapcast.storage.run_log import Run
from flapcast.storage.workspace import Workspace
from flapcast.tables.advice import RECOMMENDATIONS, WORK_ITEMS
from flapcast.tables.data_warnings import DATA_WARNINGS
from flapcast.tables.facts import MODULE_HISTORY
from flapcast.tables.inputs import ALIASES
from flapcast.tables.scores import RISK
from flapcast.text import counted
from flapcast.tickets import lifecycle, outbox
from flapcast.tickets.lifecycle import Ticketed

_LOGGED = 20

T = TypeVar("T")
Advice = list[Recommendation]
Modules = tuple[pl.DataFrame, pl.DataFrame]
"""The `module_history` table, and the warnings of reused modules."""

log = logging.getLogger(__name__)


class Result(Generic[T]):
    """Holds a large result, every part of which Prefect would otherwise search for futures."""

    def __init__(self, value: T) -> None:
        self.value = value


class Ingested(NamedTuple):
    as_of: date
    refused: dict[Path, str]


class Trained(NamedTuple):
    as_of: date
    folder: Path
    new_version: str | None


class Published(NamedTuple):
    as_of: date
    folder: Path


def ingest(workspace: Workspace, request: Request, executor: Executor) -> Ingested:
    refused = ingest_and_log(workspace, request.paths, request.options, executor)
    if refused and not loading.holds_data(workspace.lake):
        raise RefusedError("No file could be read, so there is nothing to score.")
    merge_days(workspace, request.as_of, executor)
    return Ingested(request.as_of or loading.default_as_of(workspace), refused)


def validate(workspace: Workspace, ingested: Ingested, run: Run, accept: bool) -> date:
    """Gives the day whose data passed the gate."""
    as_of = ingested.as_of
    newest = newest_rows(workspace.lake, before=as_of)
    run.update(as_of=as_of, newest_ts=max(newest.values(), default=None))
    warn_if_stale(workspace, as_of)
    log.info("Checking the data's quality")
    check_quality(workspace, run, as_of, accept)
    return as_of


def load_history(workspace: Workspace, as_of: date, executor: Executor = map) -> Result[History]:
    return Result(loading.load_history(workspace, as_of, executor=executor))


def train(
    workspace: Workspace, history: Result[History], force: bool, executor: Executor
) -> Trained:
    facts, folder = history.value, workspace.models
    if not force and not training_is_due(folder, facts.as_of, workspace.settings):
        return Trained(facts.as_of, folder, None)
    facts = without_failed_days(workspace, facts)
    version = train_when_due(facts, folder, workspace.settings, force=force, executor=executor)
    return Trained(facts.as_of, folder, version)


def score(
    workspace: Workspace, history: Result[History], models: Trained, executor: Executor
) -> Result[Scores]:
    facts = history.value
    log.info("Scoring %s", counted(len(facts.links), "link"))
    scores = scoring.score(facts, models.folder, workspace.settings, executor)
    return Result(scores)


def assess_jobs(
    workspace: Workspace, history: Result[History], executor: Executor = map
) -> Result[JobImpact]:
    found = impact.assess_jobs(workspace, history.value, executor)
    for detail in found.warnings["detail"]:
        log.warning("%s", detail)
    return Result(found)


def recommend(
    workspace: Workspace, history: Result[History], scores: Result[Scores], jobs: Result[JobImpact]
) -> Result[Advice]:
    facts = history.value
    previous = score_history.advice_before(workspace.lake, facts.as_of)
    advice = advise(facts, scores.value, jobs.value, previous, workspace.settings.policy)
    return Result(advice)


def add_to_history(
    workspace: Workspace, history: Result[History], scores: Result[Scores], advice: Result[Advice]
) -> None:
    tables = result_tables(facts := history.value, scores.value, advice.value, {})
    score_history.save_day(workspace.lake, facts.as_of, tables, score_history.BACKFILL)


def record_tickets(
    workspace: Workspace, history: Result[History], scores: Result[Scores], advice: Result[Advice]
) -> Result[Ticketed]:
    facts, policy = history.value, workspace.settings.policy
    with workspace.state() as db:
        return Result(lifecycle.record_tickets(db, facts, scores.value, advice.value, policy))


def record_modules(
    workspace: Workspace, history: Result[History], executor: Executor
) -> Result[Modules]:
    records = module_records(workspace, facts := history.value, executor)
    reused = reuse_warnings(records, facts.as_of)
    for device, port, detail in reused["device", "port", "detail"].head(_LOGGED).iter_rows():
        log.warning("%s:%s: %s", device, port, detail)
    return Result((MODULE_HISTORY.conform(records), reused))


def preview_tickets(
    workspace: Workspace, history: Result[History], scores: Result[Scores], advice: Result[Advice]
) -> list[str]:
    """What would be sent, worked out on a copy of the state."""
    settings = workspace.settings
    with workspace.state() as db, closing(sqlite3.connect(":memory:")) as copy:
        db.backup(copy)
        lifecycle.record_tickets(copy, history.value, scores.value, advice.value, settings.policy)
        return outbox.preview(copy, settings)


def publish(
    workspace: Workspace,
    history: Result[History],
    scores: Result[Scores],
    advice: Result[Advice],
    tickets: Result[Ticketed],
    jobs: Result[JobImpact],
    modules: Result[Modules],
) -> Published:
    log.info("Publishing")
    facts, ticketed = history.value, tickets.value
    tables = result_tables(facts, scores.value, advice.value, ticketed.keys, jobs.value)
    tables[WORK_ITEMS.name] = ticketed.work_items
    tables[MODULE_HISTORY.name], reused = modules.value
    tables[DATA_WARNINGS.name] = pl.concat([tables[DATA_WARNINGS.name], reused])
    score_history.save_day(workspace.lake, facts.as_of, tables, score_history.NIGHTLY)
    database.publish(workspace, tables | scores.value.forecasts)
    folder = workspace.reports(facts.as_of)
    for table in (RISK, RECOMMENDATIONS):
        exports.write_csv(tables[table.name], folder / f"{table.name}.csv")
    exports.write_tickets(workspace, facts.as_of)
    aliases = workspace.lake.scan(ALIASES).collect()
    write_scripts(facts, tables[RECOMMENDATIONS.name], folder, workspace.settings, aliases)
    write_switch_configuration(facts, tables[RECOMMENDATIONS.name], folder, workspace.settings)
    return Published(facts.as_of, folder)


def write_report(workspace: Workspace, published: Published, executor: Executor) -> None:
    page.write_report(workspace, published.folder / "report.html", executor)


def send_tickets(workspace: Workspace, published: Published) -> list[str]:
    """Gives the failures."""
    with workspace.state() as db:
        failures = outbox.deliver(db, workspace.settings)
    exports.write_tickets(workspace, published.as_of)
    for failure in failures:
        log.error("%s", failure)
    return failures


def expire_samples(workspace: Workspace, published: Published) -> None:
    expire_raw(workspace.lake, published.as_of, workspace.settings.lake.keep_raw_days)

"""The stages of a night. Each may be repeated after a failure, and none knows of Prefect."""

import logging
import sqlite3
from contextlib import closing
from datetime import date

import polars as pl

from flapcast.executor import Executor
from flapcast.links.history import History
from flapcast.models import scoring
from flapcast.models.risk import training
from flapcast.policy import advice
from flapcast.publish import database, exports
from flapcast.publish.report.page import write_report
from flapcast.publish.scripts import write_scripts
from flapcast.quality.freshness import newest_rows, warn_if_stale
from flapcast.quality.gate import check_quality
from flapcast.storage import score_history
from flapcast.storage.run_log import Run
from flapcast.storage.workspace import Workspace
from flapcast.tables.advice import RECOMMENDATIONS
from flapcast.tables.facts import FLAPS, FLEET, LINK_PORTS, MODULE_HISTORY
from flapcast.tables.inputs import ALIASES
from flapcast.tables.scores import RISK
from flapcast.text import counted
from flapcast.tickets import lifecycle, outbox, ticket_store

Results = dict[str, pl.DataFrame]
"""Published tables by name."""

log = logging.getLogger(__name__)


def validate(workspace: Workspace, run: Run, as_of: date, accept: bool) -> None:
    newest = newest_rows(workspace.lake, before=as_of)
    run.update(as_of=as_of, newest_ts=max(newest.values(), default=None))
    warn_if_stale(workspace, as_of)
    log.info("Checking the data's quality")
    check_quality(workspace, run, as_of, accept)


def train(workspace: Workspace, history: History, force: bool, executor: Executor) -> str | None:
    return training.train_when_due(
        history, workspace.models, workspace.settings, force=force, executor=executor
    )


def score(workspace: Workspace, history: History, executor: Executor) -> Results:
    log.info("Scoring %s", counted(len(history.links), "link"))
    return scoring.score(history, workspace.models, workspace.settings, executor)


def recommend(workspace: Workspace, history: History, scores: Results) -> Results:
    earlier = score_history.advice_before(workspace.lake, history.as_of)
    recommendations = advice.advise(history, scores, earlier, workspace.settings)
    return scores | {RECOMMENDATIONS.name: recommendations}


def add_to_history(workspace: Workspace, as_of: date, results: Results) -> None:
    score_history.save_day(workspace.lake, as_of, results, score_history.BACKFILL)


def record_tickets(workspace: Workspace, history: History, results: Results) -> Results:
    with workspace.state() as db:
        return _with_tickets(db, workspace, history, results)


def preview_tickets(workspace: Workspace, history: History, results: Results) -> list[str]:
    """What would be sent, worked out on a copy of the state."""
    with workspace.state() as db, closing(sqlite3.connect(":memory:")) as copy:
        db.backup(copy)
        _with_tickets(copy, workspace, history, results)
        return outbox.pending(copy, workspace.settings)


def publish(workspace: Workspace, history: History, results: Results) -> None:
    log.info("Publishing")
    facts = {
        FLEET.name: history.links,
        LINK_PORTS.name: history.ports,
        FLAPS.name: history.flaps,
        MODULE_HISTORY.name: history.modules,
    }
    score_history.save_day(workspace.lake, history.as_of, results, score_history.NIGHTLY)
    database.publish(workspace, results | facts)
    folder = workspace.reports(history.as_of)
    for table in (RISK, RECOMMENDATIONS):
        exports.write_csv(results[table.name], folder / f"{table.name}.csv")
    _export_tickets(workspace, history.as_of)
    aliases = workspace.lake.scan(ALIASES).collect()
    write_scripts(history, results[RECOMMENDATIONS.name], folder, workspace.settings, aliases)
    write_report(workspace, folder / "report.html")


def send_tickets(workspace: Workspace, as_of: date) -> list[str]:
    with workspace.state() as db:
        failures = outbox.deliver(db, workspace.settings)
    _export_tickets(workspace, as_of)
    for failure in failures:
        log.error("%s", failure)
    return failures


def _with_tickets(
    db: sqlite3.Connection, workspace: Workspace, history: History, results: Results
) -> Results:
    advised = results[RECOMMENDATIONS.name]
    ticketed = lifecycle.record_tickets(db, history, results, advised, workspace.settings)
    return results | {RECOMMENDATIONS.name: ticketed}


def _export_tickets(workspace: Workspace, as_of: date) -> None:
    with workspace.state() as db:
        tickets = ticket_store.read_tickets(db)
    exports.write_tickets(tickets, as_of, workspace.reports(as_of) / "tickets.json")

"""The order of the stages, written once. Prefect runs them as tasks; anything else calls them."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

import polars as pl

from flapcast.errors import UsageError
from flapcast.ingest.damage import explaining_damage, warn_of_damage
from flapcast.ingest.files import merge_days
from flapcast.ingest.recovery import warn_of_gaps
from flapcast.links.history import History
from flapcast.links.loading import default_as_of
from flapcast.memory import release_memory
from flapcast.models.scoring import Scores
from flapcast.pipeline import monitoring, stages
from flapcast.pipeline.engine import PLAIN, Engine
from flapcast.pipeline.failures import kind_of_run, reporting_failure
from flapcast.pipeline.pulling import pull_sources
from flapcast.pipeline.request import Request, RunResult
from flapcast.pipeline.stages import Advice, Result
from flapcast.pipeline.writing import exclusive_write
from flapcast.policy.jobs.impact import JobImpact
from flapcast.publish.results import result_tables
from flapcast.storage.run_log import Run, recorded_run
from flapcast.storage.score_history import latest_night
from flapcast.storage.sink_results import record_sink_result
from flapcast.storage.workspace import Workspace
from flapcast.tables.advice import RECOMMENDATIONS
from flapcast.tables.scores import RISK

log = logging.getLogger(__name__)


def run_night(workspace: Workspace, request: Request, engine: Engine = PLAIN) -> RunResult:
    with reporting_failure(workspace, request):
        return _run_night(workspace, request, engine)


def _run_night(workspace: Workspace, request: Request, engine: Engine) -> RunResult:
    call, executor = engine
    _refuse_future(request.as_of)
    with _running(workspace, kind_of_run(workspace, request)) as run:
        pull_failures = pull_sources(workspace, engine=engine) if request.pull else []
        ingested = call(stages.ingest, workspace, request, executor)
        warn_of_gaps(workspace)
        as_of = call(stages.validate, workspace, ingested, run, request.accept_quality)
        history, scores, advice, jobs = _advise(workspace, as_of, request.retrain, engine)
        statuses = Counter(scores.value.tables[RISK.name]["status"])

        failures, would_send = [], []
        if request.dry_run:
            would_send = call(stages.preview_tickets, workspace, history, scores, advice)
        elif as_of < (latest := latest_night(workspace.lake) or as_of):
            log.warning("%s is before the latest night, %s: only history is added.", as_of, latest)
            run.update(kind="backfill")
            call(stages.add_to_history, workspace, history, scores, advice)
        else:
            modules = call(stages.record_modules, workspace, history, executor)
            tickets = call(stages.record_tickets, workspace, history, scores, advice)
            published = call(
                stages.publish, workspace, history, scores, advice, tickets, jobs, modules
            )
            call(monitoring.measure_fleet, workspace, history, published)
            del history, scores, advice, tickets, jobs, modules  # The report needs their memory.
            release_memory()
            call(stages.write_report, workspace, published, executor)
            run.published = True
            failures = call(stages.send_tickets, workspace, published)
            record_sink_result(workspace, "tickets", failures)
            call(stages.expire_samples, workspace, published)
            failures += call(monitoring.send_digest, workspace, published, pull_failures + failures)
    problems = (ingested.refused, failures, would_send, pull_failures)
    return RunResult(as_of, run.published, dict(statuses), *problems)


def run_retrain(
    workspace: Workspace, as_of: date | None = None, engine: Engine = PLAIN
) -> str | None:
    """Train now, and give the new model's version, if there was enough to learn from."""
    call, executor = engine
    _refuse_future(as_of)
    with _running(workspace, "retrain") as run:
        merge_days(workspace, as_of, executor)
        stored = stages.Ingested(as_of or default_as_of(workspace), refused={})
        as_of = call(stages.validate, workspace, stored, run, accept=False)
        history = call(stages.load_history, workspace, as_of, executor)
        return call(stages.train, workspace, history, True, executor).new_version


def run_backfill(
    workspace: Workspace, first: date, last: date, every: int = 1, engine: Engine = PLAIN
) -> list[date]:
    """Score past days, oldest first, each with what was known then. Gives the days."""
    if last < first or every < 1:
        raise UsageError(f"No day lies from {first} to {last}. Check their order.")
    _refuse_future(last)
    days = [first + timedelta(days=ahead) for ahead in range(0, (last - first).days + 1, every)]
    with _running(workspace, "backfill") as run:
        default_as_of(workspace)  # Refuses an empty workspace.
        merge_days(workspace, last, engine.executor)
        for day in days:
            log.info("Going back to %s", day)
            run.update(as_of=day)
            history, scores, advice, _ = _advise(workspace, day, False, engine)
            engine.call(stages.add_to_history, workspace, history, scores, advice)
    return days


def advise_without_publishing(workspace: Workspace, as_of: date) -> pl.DataFrame:
    """For benchmarks: the recommendations of what is stored, with their tickets recorded."""
    history, scores, advice, _ = _advise(workspace, as_of, False, Engine(executor=map))
    stages.add_to_history(workspace, history, scores, advice)
    keys = stages.record_tickets(workspace, history, scores, advice).value.keys
    return result_tables(history.value, scores.value, advice.value, keys)[RECOMMENDATIONS.name]


def _advise(
    workspace: Workspace, as_of: date, retrain: bool, engine: Engine
) -> tuple[Result[History], Result[Scores], Result[Advice], Result[JobImpact]]:
    call, executor = engine
    history = call(stages.load_history, workspace, as_of, executor)
    release_memory()
    jobs = call(stages.assess_jobs, workspace, history, executor)  # Before the scores fill memory.
    release_memory()
    models = call(stages.train, workspace, history, retrain, executor)
    release_memory()
    scores = call(stages.score, workspace, history, models, executor)
    release_memory()
    return history, scores, call(stages.recommend, workspace, history, scores, jobs), jobs


@contextmanager
def _running(workspace: Workspace, kind: str) -> Iterator[Run]:
    with (
        exclusive_write(workspace),
        recorded_run(workspace, kind) as run,
        explaining_damage(workspace),
    ):
        warn_of_damage(workspace)
        yield run


def _refuse_future(as_of: date | None) -> None:
    """Every real night until then would count as a past day, and publish nothing."""
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    if as_of and as_of > tomorrow:
        raise UsageError(f"{as_of} is in the future. Give a day up to {tomorrow}.")

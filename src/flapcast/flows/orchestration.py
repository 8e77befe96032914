"""Prefect's flows: the pipeline's runs, with their logs, a summary and a true final state."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal

from prefect import Flow, State, flow
from prefect.logging.handlers import APILogHandler
from prefect.states import Failed

from flapcast.flows.artifacts import add_facts
from flapcast.flows.tasks import as_task, cluster
from flapcast.pipeline import pulling, runs
from flapcast.pipeline.engine import Engine
from flapcast.pipeline.failures import reporting_failure
from flapcast.pipeline.request import Request, RunResult
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

_PROBLEMS_SHOWN = 10

log = logging.getLogger("flapcast")


@flow(name="flapcast-nightly", persist_result=False)
def nightly(
    workspace: Path,
    paths: tuple[Path, ...] = (),
    as_of: date | Literal["today"] | None = "today",
    retrain: bool = False,
    accept_quality: bool = False,
    dry_run: bool = False,
) -> RunResult | State[Any]:
    """Pull, ingest, validate, train when due, score, recommend, publish and send tickets."""
    day = datetime.now(UTC).date() if as_of == "today" else as_of
    request = Request(paths, ReadOptions(), day, retrain, accept_quality, dry_run)
    return final_state(run_request(Workspace(workspace), request))


def run_request(workspace: Workspace, request: Request) -> RunResult:
    """The body of the nightly flow."""
    with reporting_failure(workspace, request), _engine(workspace) as engine:
        result = runs.run_night(workspace, request, engine)
    problems = {"refused_files": len(result.refused), "sink_failures": len(result.sink_failures)}
    problems["pull_failures"] = len(result.pull_failures)
    facts = {"as_of": result.as_of, "published": result.published, **result.statuses, **problems}
    add_facts("nightly", "The last night", facts)
    return result


def final_state(result: RunResult) -> RunResult | State[Any]:
    """A night that did less than all of its work fails, although it has published."""
    problems = [f"{path} was refused: {why}" for path, why in result.refused.items()]
    if not (problems := problems + result.pull_failures + result.sink_failures):
        return result
    name = "SinkFailed" if result.sink_failures else "PullFailed"
    name = "FileRefused" if result.refused else name
    return Failed(name=name, message="\n".join([result.summary, *problems[:_PROBLEMS_SHOWN]]))


@flow(name="flapcast-pull", persist_result=False)
def pull(workspace: Path, names: tuple[str, ...] = ()) -> State[Any] | None:
    """Fetch what is new from the live sources, and store it."""
    with _engine(space := Workspace(workspace)) as engine:
        failures = pulling.run_pull(space, names, None, engine)
    return Failed(name="PullFailed", message="\n".join(failures)) if failures else None


@flow(name="flapcast-retrain", persist_result=False)
def retrain(workspace: Path, as_of: date | None = None) -> str | None:
    """Train the risk model now. The next night uses it if it beats the one in use."""
    with _engine(space := Workspace(workspace)) as engine:
        version = runs.run_retrain(space, as_of, engine)
    add_facts("retrain", "The last retraining", {"new_model": version or "none"})
    return version


@flow(name="flapcast-backfill", persist_result=False)
def backfill(workspace: Path, first: date, last: date, every: int = 1) -> list[date]:
    """Score past days into the history tables."""
    with _engine(space := Workspace(workspace)) as engine:
        days = runs.run_backfill(space, first, last, every, engine)
    add_facts("backfill", "The last backfill", {"from": days[0], "to": days[-1], "days": len(days)})
    return days


FLOWS: tuple[Flow[..., Any], ...] = (nightly, pull, retrain, backfill)


@contextmanager
def _engine(workspace: Workspace) -> Iterator[Engine]:
    handler = APILogHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        if address := workspace.settings.cluster.scheduler:
            with cluster(address, workspace.scratch) as executor:
                yield Engine(as_task, executor)
        else:
            yield Engine(as_task)
    finally:
        log.removeHandler(handler)

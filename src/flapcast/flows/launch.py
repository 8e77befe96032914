"""Starting a flow from the command line."""

import logging
from datetime import date

from prefect import flow

from flapcast.flows import orchestration
from flapcast.flows.server import configured_server
from flapcast.pipeline.failures import reporting_failure
from flapcast.pipeline.request import Request, RunResult
from flapcast.storage.workspace import Workspace

log = logging.getLogger(__name__)


def night(workspace: Workspace, request: Request) -> RunResult:
    """The request is no parameter of the flow, as Prefect would refuse thousands of paths."""

    results = []

    @flow(name=orchestration.nightly.name, persist_result=False)
    def by_hand() -> object:
        results.append(orchestration.run_request(workspace, request))
        return orchestration.final_state(results[0])

    with reporting_failure(workspace, request):
        _prepare(workspace)
        state = by_hand(return_state=True)
        if not results:
            state.result()  # Raises what stopped the night.
    return results[0]


def backfill(workspace: Workspace, first: date, last: date, every: int) -> list[date]:
    _prepare(workspace)
    return orchestration.backfill(workspace.root, first, last, every)


def _prepare(workspace: Workspace) -> None:
    _ = workspace.settings  # A mistake in them is found before the wait for a server.
    if not configured_server():
        log.info("Using a temporary Prefect server (--no-prefect does without)")

"""The stages that tell monitoring and the chat channel of a night that has published."""

import logging

from flapcast.http import RequestError
from flapcast.links.history import History
from flapcast.pipeline.stages import Published, Result
from flapcast.publish.digest.content import night_digest
from flapcast.publish.digest.webhook import post
from flapcast.publish.fleet_metrics import store_fleet_metrics
from flapcast.storage.digest_log import already_sent, record_digest
from flapcast.storage.sink_results import record_sink_result
from flapcast.storage.workspace import Workspace

log = logging.getLogger(__name__)


def measure_fleet(workspace: Workspace, history: Result[History], published: Published) -> None:
    store_fleet_metrics(workspace, history.value)


def send_digest(workspace: Workspace, published: Published, problems: list[str]) -> list[str]:
    """It tells of `problems`, the failures of pulls and sinks, and gives its own."""
    settings, as_of, failures = workspace.settings.monitoring.digest, published.as_of, []
    if settings and not already_sent(workspace, as_of, failed=False):
        try:
            post(night_digest(workspace, settings, as_of, problems), settings.timeout_s)
        except RequestError as error:
            failures.append(f"digest: {error}. Running the night again sends it.")
            log.error("%s", failures[0])
        else:
            record_digest(workspace, as_of, failed=False)
            log.info("Sent the digest")
    record_sink_result(workspace, "digest", failures)
    return failures

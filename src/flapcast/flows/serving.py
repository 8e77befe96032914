"""Serving a workspace's flows on a schedule. Only a real Prefect server fires one."""

import hashlib
import logging
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import httpx
import prefect
from prefect.schedules import Cron, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from flapcast.errors import FlapcastError, UsageError
from flapcast.flows.orchestration import FLOWS, nightly, pull
from flapcast.flows.server import configured_server
from flapcast.pull.run import check_sources
from flapcast.storage.workspace import Workspace

_LOOPBACK = "127.0.0.1"
_USUAL_PORT = 4200
_START_S = 180

log = logging.getLogger(__name__)


def serve(workspace: Workspace, cron: str, port: int | None, pull_cron: str | None) -> None:
    """Flows without a schedule can be started from Prefect's UI."""
    _ = workspace.settings  # A mistake in them is found now, and not at night.
    schedules = {nightly.name: _schedule(cron)}
    if pull_cron:
        check_sources(workspace)
        schedules[pull.name] = _schedule(pull_cron)
    workspace.create()
    with nullcontext() if configured_server() else _own_server(workspace, port):
        deployments: list[Any] = [
            flow.to_deployment(
                _deployment_name(workspace),
                schedule=schedules.get(flow.name),
                parameters={"workspace": str(workspace.root)},
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            for flow in FLOWS
        ]
        log.info("Taking %s at %r UTC, until stopped.", workspace.inbox, cron)
        if pull_cron:
            log.info("Pulling from %s at %r.", ", ".join(workspace.settings.pull), pull_cron)
        log.info("Prefect's UI: %s", get_current_settings().ui_url)
        prefect.serve(*deployments, limit=1, print_starting_message=False)


def _schedule(cron: str) -> Schedule:
    try:
        return Cron(cron, timezone="UTC")
    except ValueError:
        raise UsageError(f"{cron!r} is not a cron expression, such as '0 2 * * *'.") from None


def _deployment_name(workspace: Workspace) -> str:
    """Workspaces of one name may share a server."""
    digest = hashlib.sha256(bytes(workspace.root)).hexdigest()
    return re.sub(r"[^\w-]+", "-", f"{workspace.root.name}-{digest[:6]}")


@contextmanager
def _own_server(workspace: Workspace, port: int | None) -> Iterator[None]:
    port = port or _free_port(_USUAL_PORT) or _free_port(0)
    if not port or not _free_port(port):
        raise UsageError(f"Port {port} is taken. Give another with --ui-port.")
    api = f"http://{_LOOPBACK}:{port}/api"
    log_file = workspace.data / "prefect-server.log"
    log.info("Starting a Prefect server on %s:%s", _LOOPBACK, port)
    with temporary_settings({PREFECT_API_URL: api}), log_file.open("w") as output:
        command = ["server", "start", f"--host={_LOOPBACK}", f"--port={port}"]
        server = subprocess.Popen(
            [sys.executable, "-m", "prefect", *command],
            env=os.environ | {"PREFECT_API_URL": api},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        try:
            if not _starts(server, api):
                raise FlapcastError(f"The Prefect server did not start. {log_file} says why.")
            yield
        finally:
            server.terminate()
            server.wait()


def _free_port(wanted: int) -> int | None:
    try:
        with socket.create_server((_LOOPBACK, wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        return None


def _starts(server: subprocess.Popen[bytes], api: str) -> bool:
    retrying = Retrying(
        retry=retry_if_exception(lambda _: server.poll() is None),
        stop=stop_after_delay(_START_S),
        wait=wait_fixed(0.5),
        reraise=True,
    )
    with suppress(httpx.TransportError):
        return retrying(httpx.get, f"{api}/health", trust_env=False).is_success
    return False

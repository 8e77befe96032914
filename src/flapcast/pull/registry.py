"""Every kind of live source."""

from collections.abc import Callable, Generator
from typing import Any

from flapcast.pull import command, files, netbox, prometheus, schedulers, ufm
from flapcast.pull.source import Batch, Pull

FETCHERS: dict[str, Callable[[Pull, Any], Generator[Batch, None, None]]] = {
    "prometheus": prometheus.fetch,
    "netbox": netbox.fetch,
    "ufm": ufm.fetch,
    "files": files.fetch,
    "command": command.fetch,
    "sacct": schedulers.fetch_sacct,
    "kubernetes": schedulers.fetch_pods,
}

"""Flapcast says which optical links will flap next, why, and what is safe to do about it.

The names in `__all__` are the whole public API. Every module below this one is private.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flapcast.api import FlapcastError, RunResult, query, run, table

__all__ = ["FlapcastError", "RunResult", "query", "run", "table"]

# Prefect and Great Expectations report their use unless told otherwise before they are imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
# Prefect gives its temporary server 20 s to start, and the first start takes longer.
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")
# By default Polars' allocator gives each large column back to the system at once, and the page
# faults of taking it again are a fifth of a large night's CPU time.
os.environ.setdefault(
    "_RJEM_MALLOC_CONF", "oversize_threshold:0,narenas:1,dirty_decay_ms:1000,muzzy_decay_ms:0"
)


def __getattr__(name: str) -> object:
    """The API loads on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'flapcast' has no attribute {name!r}")
    return getattr(import_module("flapcast.api"), name)

"""Settings of the live sources, each under [pull.NAME]."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from flapcast.settings.pull.inventories import NetBoxSettings, UfmSettings
from flapcast.settings.pull.local import CommandSettings, FilesSettings
from flapcast.settings.pull.prometheus import PrometheusSettings
from flapcast.settings.pull.schedulers import KubernetesSettings, SacctSettings


def _with_kinds(sources: Any) -> Any:
    """A source's name is also a folder's, and part of its secrets' names."""
    if not isinstance(sources, dict):
        return sources
    for name, source in sources.items():
        if not isinstance(source, dict):
            raise ValueError(f"{name} needs a section of its own, such as [pull.prometheus]")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
            raise ValueError(f"{name!r} is no name for a source; use letters, digits, - and _")
    return {name: {"kind": name} | source for name, source in sources.items()}


_AnyKind = (
    PrometheusSettings
    | NetBoxSettings
    | UfmSettings
    | FilesSettings
    | CommandSettings
    | SacctSettings
    | KubernetesSettings
)
PullSources = Annotated[
    dict[str, Annotated[_AnyKind, Field(discriminator="kind")]], BeforeValidator(_with_kinds)
]

"""The sources of jobs. Each is a command source whose command Flapcast writes.

Their outputs are deleted once stored: they are large, and a pod list holds its pods' environments.
"""

from collections.abc import Generator
from typing import Any

from flapcast.pull import command
from flapcast.pull.source import Batch, Pull
from flapcast.settings.pull.local import CommandSettings
from flapcast.settings.pull.schedulers import (
    SACCT_FIELDS,
    KubernetesSettings,
    SacctSettings,
)


def fetch_sacct(pull: Pull, settings: SacctSettings) -> Generator[Batch, None, None]:
    """sacct lists each job that ran at any time in the window, so one is seen until it ends."""
    in_utc = ("env", "TZ=UTC", "SLURM_TIME_FORMAT=standard")
    args = ("-a", "-D", "-P", "-S", "{since}", "-E", "now", "-o", SACCT_FIELDS)
    return _fetch(pull, settings, (*in_utc, settings.program, *args), timezone="UTC")


def fetch_pods(pull: Pull, settings: KubernetesSettings) -> Generator[Batch, None, None]:
    scope = f"--namespace={settings.namespace}" if settings.namespace else "-A"
    return _fetch(pull, settings, (settings.program, "get", "pods", scope, "-o", "json"))


def _fetch(
    pull: Pull, settings: SacctSettings | KubernetesSettings, args: tuple[str, ...], **more: Any
) -> Generator[Batch, None, None]:
    shared = settings.model_dump(include=CommandSettings.model_fields.keys() - {"kind"})
    args = (*settings.prefix, *args, *settings.flags)
    as_command = CommandSettings(args=args, format=settings.kind, **shared, **more)
    return command.fetch(pull, as_command, keep_outputs=False)

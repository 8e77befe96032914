"""Settings of the sources of jobs: Slurm and Kubernetes."""

from typing import Literal

from pydantic import Field

from flapcast.settings.pull.common import Duration
from flapcast.settings.pull.local import ProgramSettings

# The name is last, so that a delimiter in it moves no other field.
SACCT_FIELDS = "Cluster,JobID,JobIDRaw,State,Start,End,NodeList,AllocTRES,User,Account,JobName"


class SchedulerSettings(ProgramSettings):
    prefix: tuple[str, ...] = Field((), examples=[["ssh", "login1"]])
    """What stands before the command, to run it elsewhere or as another user."""
    max_output_mb: float = Field(500, gt=0)
    """The most that the command may print."""


class SacctSettings(SchedulerSettings):
    """Slurm's jobs, from its accounting database."""

    kind: Literal["sacct"] = "sacct"
    """It may be left out where it is the source's name."""
    program: str = Field("sacct", min_length=1)
    """Its full path, if it is not on the PATH."""
    flags: tuple[str, ...] = Field((), examples=[["--clusters=all"]])
    """Further arguments."""
    history: Duration = "30d"
    """How far back the first pull reaches."""
    overlap: Duration = "1h"
    """How far a pull reaches before the last one that worked, for what is recorded late."""


class KubernetesSettings(SchedulerSettings):
    """The pods of a Kubernetes cluster, as jobs."""

    kind: Literal["kubernetes"] = "kubernetes"
    """It may be left out where it is the source's name."""
    program: str = Field("kubectl", min_length=1)
    """Its full path, if it is not on the PATH."""
    flags: tuple[str, ...] = Field((), examples=[["--context=training"]])
    """Further arguments."""
    namespace: str | None = Field(None, examples=["research"])
    """The only namespace to list; all if unset."""

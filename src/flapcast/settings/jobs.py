"""Settings of the jobs that run on the fleet."""

from pydantic import Field

from flapcast.settings.section import Section


class JobSettings(Section):
    """What an outage does to a job, and what an interruption costs."""

    survives_s: float = Field(30, ge=0, le=86_400)
    """The longest outage that a job rides out. It is 7.5 with the defaults of NCCL 2.14 to 2.22,
    and 30 from 2.23."""
    watchdog_minutes: float = Field(10, ge=0, le=1440)
    """How long a stalled job waits before its watchdog ends it."""
    checkpoint_minutes: float = Field(60, ge=0, le=100_000)
    """The time between a job's checkpoints."""
    restart_minutes: float = Field(15, ge=0, le=100_000)
    """How long an interrupted job takes to run again."""

"""What a job loses when it is killed."""

import polars as pl

from flapcast.policy.jobs.delays import longest_delay_s
from flapcast.settings.jobs import JobSettings


def gpu_hours_lost(age_s: pl.Expr, stall_s: pl.Expr, settings: JobSettings) -> pl.Expr:
    """The work since the last checkpoint, the stall and the restart, on all of a run's `gpus`."""
    interval_s = 60 * settings.checkpoint_minutes
    work_s = pl.when(age_s < interval_s).then(age_s).otherwise(interval_s / 2)
    stall_s = stall_s.clip(0, longest_delay_s(settings))
    return pl.col("gpus") * (work_s.clip(0) + stall_s + 60 * settings.restart_minutes) / 3600


def assumptions(settings: JobSettings) -> str:
    return (
        f"A killed job loses, on all its GPUs: {settings.checkpoint_minutes / 2:g} minutes of work "
        f"(half of checkpoint_minutes = {settings.checkpoint_minutes:g}, or all its work before "
        "the first checkpoint), the time from the outage to its end, and "
        f"restart_minutes = {settings.restart_minutes:g}. It rides out an outage of "
        f"survives_s = {settings.survives_s:g}. Set these under [jobs] in flapcast.toml."
    )

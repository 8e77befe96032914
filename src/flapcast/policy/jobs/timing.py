"""How long after a fatal outage begins its job ends, and what the job then loses."""

from typing import NamedTuple

import polars as pl

from flapcast.settings.jobs import JobSettings

CLOCK_SLACK_S = 10
"""A job's end may be stamped this long before the outage that caused it."""

_TEARDOWN_S = 150
_STRAGGLERS_S = 600


class _Window(NamedTuple):
    share: float
    first_s: float
    last_s: float


def _windows(settings: JobSettings) -> list[_Window]:
    """Most jobs end as their retries run out or their watchdog fires, and some at any time."""
    watchdog_s = 60 * settings.watchdog_minutes
    return [
        _Window(0.42, 0, settings.survives_s + _TEARDOWN_S),
        _Window(0.42, watchdog_s - CLOCK_SLACK_S, watchdog_s + settings.survives_s + _TEARDOWN_S),
        _Window(0.16, -CLOCK_SLACK_S, longest_delay_s(settings)),
    ]


def longest_delay_s(settings: JobSettings) -> float:
    return settings.survives_s + 60 * settings.watchdog_minutes + _STRAGGLERS_S


def usual_delay_s(settings: JobSettings) -> float:
    return sum(each.share * (each.first_s + each.last_s) / 2 for each in _windows(settings))


def ended_within(delay_s: pl.Expr, settings: JobSettings) -> pl.Expr:
    """The share of the jobs that an outage kills which have ended by then."""
    return pl.sum_horizontal(
        share * ((delay_s - first_s) / (last_s - first_s)).clip(0, 1)
        for share, first_s, last_s in _windows(settings)
    )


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

"""How long after a fatal outage begins its job ends: the `kill_delays` table."""

from itertools import pairwise

import polars as pl

from flapcast.settings.jobs import JobSettings
from flapcast.tables.jobs import KILL_DELAYS
from flapcast.tables.schema import FLOAT

CLOCK_SLACK_S = 10
"""A job's end may be stamped this long before the outage that caused it."""

_TEARDOWN_S, _STRAGGLERS_S = 150, 450
_STEPS_S = (0, 30, 75, 300)
_OTHER_WATCHDOGS_S = (1800, 3600)  # Jobs set their own. These count only where they are seen.
_PRIOR_KILLS = 30
_DISCOUNTED_KILLS = 2
_TRIAL_SHARE = 0.005

col = pl.col


def built_in_delays(settings: JobSettings) -> pl.DataFrame:
    """Most jobs end as their retries run out or their watchdog fires, and some at any time."""
    watchdog_s, ending_s = 60 * settings.watchdog_minutes, settings.survives_s + _TEARDOWN_S
    spans = [
        (0.42, 0, ending_s),
        (0.42, watchdog_s, watchdog_s + ending_s),
        (0.16, -CLOCK_SLACK_S, watchdog_s + ending_s + _STRAGGLERS_S),
    ]
    marks = (settings.survives_s, watchdog_s)
    edges = {mark + after for mark in marks for after in _STEPS_S}
    edges |= {mark + after for mark in _OTHER_WATCHDOGS_S for after in (0, ending_s)}
    edges |= {edge for _, *both in spans for edge in both}
    rows = [
        (first, last, sum(n * (last - first) / (b - a) for n, a, b in spans if a <= first < b))
        for first, last in pairwise(sorted(edges))
    ]
    return pl.DataFrame(rows, KILL_DELAYS.schema, orient="row")


def trial_delays(settings: JobSettings) -> pl.DataFrame:
    """Where learning starts: with no delay ruled out."""
    return built_in_delays(settings).with_columns(col("share").clip(_TRIAL_SHARE))


def learned_delays(kills: pl.DataFrame, settings: JobSettings, discount: bool) -> pl.DataFrame:
    """From each likely kill's `delay_s` and `probability`.

    With `discount`, a delay that the settings rule out needs several kills to be believed.
    """
    delays = built_in_delays(settings)
    seen = [
        kills.filter(col("delay_s").is_between(first, last, "left"))["probability"].sum()
        for first, last, _ in delays.rows()
    ]
    doubt = pl.when(share=0).then(_DISCOUNTED_KILLS * discount).otherwise(0)
    weight = _PRIOR_KILLS * col("share") + (pl.lit(pl.Series(seen, dtype=FLOAT)) - doubt).clip(0)
    return delays.with_columns(share=weight / weight.sum())


def ended_within(delay_s: pl.Expr, delays: pl.DataFrame) -> pl.Expr:
    """The share of the jobs that an outage kills which have ended by then."""
    return pl.sum_horizontal(
        share * ((delay_s - first) / (last - first)).clip(0, 1)
        for first, last, share in delays.rows()
        if share
    )


def longest_delay_s(settings: JobSettings) -> float:
    return float(built_in_delays(settings)["last_s"][-1])


def mean_delay_s(delays: pl.DataFrame) -> float:
    return float(sum(share * (first + last) / 2 for first, last, share in delays.rows()))

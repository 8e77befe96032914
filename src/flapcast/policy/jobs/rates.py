"""How often runs fail anyway, and how often an outage is fatal. Both are learned from the fleet."""

from itertools import pairwise, product
from typing import NamedTuple

import polars as pl

from flapcast.enums import OutageLength, Reach
from flapcast.policy.jobs.delays import built_in_delays
from flapcast.policy.jobs.exposures import LENGTH
from flapcast.policy.jobs.intervals import seconds
from flapcast.policy.jobs.workload import REACH
from flapcast.settings.jobs import JobSettings
from flapcast.tables.inputs import JOB_STEPS
from flapcast.tables.jobs import FAILURE_RATES, KILL_RATES
from flapcast.tables.schema import FLOAT, INT

MOST_FATAL = 0.97

_FATAL_BY_REACH = {Reach.OWN: 0.95, Reach.PATH: 0.4, Reach.CROSS_RAIL: 0.02, Reach.ONE_NODE: 0.02}
_FATAL_BY_LENGTH = {
    OutageLength.LONG: 1.0,
    OutageLength.DOWN_AT_START: 0.3,
    OutageLength.UNKNOWN: 0.25,
    OutageLength.SHORT: 0.0003,
    OutageLength.BLIP: 0.0001,
}
_PRIOR_EXPOSURES, _PRIOR_KILLS = 10, 2
"""A built-in rate counts as so many exposures or kills, whichever is less."""
_DISCOUNTED_KILLS = {OutageLength.SHORT: 4, OutageLength.BLIP: 4}
_TRIAL_RATE = 0.05
_NODE_COUNTS = (1, 2, 8, 64)
_HOURS_TO_A_FAILURE = {0.0: 1, 300.0: 6, 1800.0: 24, 14_400.0: 48}
"""By a run's age in seconds. Each counts as one failure that was seen in that many hours."""

col = pl.col


class Rates(NamedTuple):
    """The tables of these names."""

    kill_rates: pl.DataFrame
    kill_delays: pl.DataFrame
    failure_rates: pl.DataFrame


def built_in_rates(settings: JobSettings) -> Rates:
    """For a workspace whose jobs no night has seen."""
    no_runs = JOB_STEPS.frame().with_columns(node_count=1, ended_badly=False)
    return Rates(kill_rates(), built_in_delays(settings), failure_rates(no_runs))


def with_kill_rate(rows: pl.DataFrame, kills: pl.DataFrame) -> pl.DataFrame:
    typed = kills.select(col("reach").cast(REACH), col("length").cast(LENGTH), "kill_rate")
    return rows.join(typed, on=KILL_RATES.key)


def kill_rates(counted: pl.DataFrame | None = None, discount: bool = True) -> pl.DataFrame:
    """From the `exposures` and the `kills` among them, by `reach` and `length`.

    The `discount` leaves one kill out, so that a lone coincidence cannot vouch for itself. It
    takes several to overrule `survives_s`.
    """
    seen = {(r, n): (e, k) for r, n, e, k in counted.rows()} if counted is not None else {}
    rows = []
    for reach, length in product(Reach, OutageLength):
        exposures, kills = seen.get((reach, length), (0, 0))
        own = min(kills, _DISCOUNTED_KILLS.get(length, 1)) * discount
        prior = _FATAL_BY_REACH[reach] * _FATAL_BY_LENGTH[length]
        weight = min(_PRIOR_EXPOSURES, _PRIOR_KILLS / prior)
        rate = (kills - own + weight * prior) / (max(exposures - own, 0) + weight)
        rows.append((reach.value, length.value, exposures, min(rate, MOST_FATAL)))
    return pl.DataFrame(rows, KILL_RATES.schema, orient="row")


def trial_kill_rates() -> pl.DataFrame:
    """Where learning starts: with no outage taken for harmless."""
    return kill_rates().with_columns(col("kill_rate").clip(_TRIAL_RATE))


def failure_rates(runs: pl.DataFrame) -> pl.DataFrame:
    """Of the jobs that have ended. Steps are left out, since only those that failed are here."""
    jobs = _with_classes(runs.filter(col("end_ts").is_not_null(), col("step_id").is_null()))
    sizes = pl.DataFrame({"min_nodes": _NODE_COUNTS}, {"min_nodes": INT})
    rates = []
    for first_s, last_s in pairwise([*_HOURS_TO_A_FAILURE, float("inf")]):
        seen = jobs.group_by("min_nodes").agg(
            failures=(col("ended_badly") & (col("min_age_s") == first_s)).sum(),
            run_hours=(col("age_s").clip(first_s, last_s) - first_s).sum() / 3600,
        )
        rate = (col("failures") + 1) / (col("run_hours") + _HOURS_TO_A_FAILURE[first_s])
        seen = sizes.join(seen, on="min_nodes", how="left").fill_null(0)
        rates.append(seen.with_columns(min_age_s=first_s, failures_per_hour=rate))
    return FAILURE_RATES.conform(pl.concat(rates)).sort(FAILURE_RATES.key)


def with_failure_rate(runs: pl.DataFrame, failures: pl.DataFrame) -> pl.DataFrame:
    """Add `failure_rate`, per second, for the size of each run and its age at its end."""
    per_second = failures.select(*FAILURE_RATES.key, failure_rate=col("failures_per_hour") / 3600)
    return _with_classes(runs).join(per_second, on=FAILURE_RATES.key)


def _with_classes(runs: pl.DataFrame) -> pl.DataFrame:
    def floor(value: pl.Expr, steps: tuple[float, ...]) -> pl.Expr:
        return pl.max_horizontal(steps[0], *(pl.when(value >= step).then(step) for step in steps))

    return runs.with_columns(age_s=seconds("end_ts", "start_ts")).with_columns(
        min_nodes=floor(col("node_count"), _NODE_COUNTS).cast(INT),
        min_age_s=floor(col("age_s"), (*_HOURS_TO_A_FAILURE,)).cast(FLOAT),
    )

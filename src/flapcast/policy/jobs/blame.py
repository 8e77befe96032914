"""The probability that an outage ended a run.

Causes compete. At the moment of its end a run had some chance per second of failing by itself, and
some from each outage before it. Each cause gets its share of the sum.
"""

from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from flapcast.executor import Executor
from flapcast.policy.jobs.delays import learned_delays, trial_delays
from flapcast.policy.jobs.errors import FAILED_TRANSFERS
from flapcast.policy.jobs.exposures import find_exposures, with_timing
from flapcast.policy.jobs.rates import (
    MOST_FATAL,
    Rates,
    failure_rates,
    kill_rates,
    trial_kill_rates,
    with_failure_rate,
    with_kill_rate,
)
from flapcast.policy.jobs.workload import Workload
from flapcast.settings.jobs import JobSettings
from flapcast.tables.jobs import KILL_RATES

COMPARED_WITHIN = timedelta(hours=1)
"""The runs that end this near to a failure show how usual failures were then."""

_LEARNING_ROUNDS = 10
_TOGETHER_S = 120
# How much likelier an outage is the cause, given what the job's log says.
_NAMES_HOST, _NAMES_OTHER_ADAPTER, _COMPLAINS = 8, 0.3, 2

col = pl.col


class Blame(NamedTuple):
    exposures: pl.DataFrame
    """As `find_exposures` gives them."""
    suspects: pl.DataFrame
    """The exposures that can explain a bad end, with `probability` and the evidence for it."""
    rates: Rates


def blame(
    workload: Workload,
    flaps: pl.DataFrame,
    settings: JobSettings,
    rates: Rates | None = None,
    executor: Executor = map,
) -> Blame:
    """Without `rates`, they are learned from these runs."""
    failures = rates.failure_rates if rates else failure_rates(workload.runs)
    failed = with_failure_rate(workload.runs.filter("ended_badly"), failures)
    delays = rates.kill_delays if rates else trial_delays(settings)
    exposures = with_timing(find_exposures(workload, flaps, settings, executor), delays)
    in_time = col("density") + col("at_stall") > 0
    suspects = (
        exposures.filter("ended_badly", in_time)
        .join(failed["run", "failure_rate"], on="run")
        .pipe(_with_log_evidence, workload)
        .with_columns(others_factor=1.0)
    )
    rates = rates or Rates(*_learned(exposures, suspects, settings), failures)
    suspects = with_kill_rate(with_timing(suspects, rates.kill_delays), rates.kill_rates)
    met = with_kill_rate(with_timing(exposures, rates.kill_delays), rates.kill_rates)
    suspects = _with_other_exposed_runs(_with_probability(suspects.filter(in_time)), met)
    suspects = _with_probability(_with_common_failures(suspects, failed, workload.runs))
    return Blame(exposures, suspects, rates)


def _with_probability(suspects: pl.DataFrame) -> pl.DataFrame:
    fatal = (col("kill_rate") * col("share") * col("others_factor")).clip(0, MOST_FATAL)
    at_end = col("density") / (1 - fatal * col("elapsed"))
    hazard = fatal * pl.max_horizontal(at_end, "at_stall") * col("log_factor")
    return suspects.with_columns(
        probability=hazard / (col("failure_rate") + hazard.sum().over("run"))
    )


def _learned(
    exposures: pl.DataFrame, suspects: pl.DataFrame, settings: JobSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Kill rates and delays, by expectation-maximisation.

    Where flaps meet failures only by chance, the rates fall towards 0.
    """
    counts, kind = col("planned_reason").is_null() & col("step_id").is_null(), KILL_RATES.key
    exposed = exposures.filter(counts).group_by(kind).agg(met=(col("share") * col("elapsed")).sum())
    # A run that was killed counts as a whole exposure, however soon it ended.
    rest = (col("probability") * col("share") * (1 - col("elapsed"))).sum()
    kills, delays = trial_kill_rates(), trial_delays(settings)
    for rounds_left in reversed(range(_LEARNING_ROUNDS)):
        blamed = _with_probability(with_kill_rate(with_timing(suspects, delays), kills))
        blamed = blamed.filter(counts)
        killed = blamed.group_by(kind).agg(rest=rest, kills=col("probability").sum())
        both = exposed.join(killed, on=kind, how="left").fill_null(0)
        kills = kill_rates(both.select(*kind, col("met") + col("rest"), "kills"), not rounds_left)
        delays = learned_delays(blamed.filter(source="log"), settings, not rounds_left)
    return kills, delays


def _with_log_evidence(suspects: pl.DataFrame, workload: Workload) -> pl.DataFrame:
    """Retries run out at both ends of a broken path, so they name a host and prove no link."""
    errors = workload.errors.filter(col("kind").is_in(FAILED_TRANSFERS))
    complainers = errors.select("run", "device", adapter="port")
    named = pl.concat([complainers, errors.select("run", device="peer")], how="diagonal").unique()
    # An adapter's name tells links apart only where the inventory uses such names.
    adapters = workload.zones.links.select("device", adapter="port", listed=True).unique()
    end = ("run", "device", "port")
    by_end = (
        suspects.select(end)
        .unique()
        .join(named.join(adapters, on=["device", "adapter"], how="left"), on=["run", "device"])
        .group_by(end)
        .agg(named=(col("listed").is_null() | (col("adapter") == col("port"))).any())
    )
    factor = (
        pl.when("named")
        .then(_NAMES_HOST)
        .when(col("named").is_not_null())
        .then(_NAMES_OTHER_ADAPTER)
        .when(col("run").is_in(errors["run"].implode()))
        .then(_COMPLAINS)
        .otherwise(1.0)
    )
    return suspects.join(by_end, on=end, how="left").with_columns(log_factor=factor)


def _with_other_exposed_runs(suspects: pl.DataFrame, exposures: pl.DataFrame) -> pl.DataFrame:
    """An outage is likelier to be fatal if other runs that met it fell, and less if not."""
    expected = col("kill_rate") * col("share") * col("elapsed")
    of_flaps = exposures.group_by("flap").agg(expected=expected.sum(), exposed=pl.len())
    fell = col("probability").sum().over("flap") - col("probability")
    return suspects.join(of_flaps, on="flap").with_columns(
        others_factor=(1 + fell) / (1 + col("expected") - expected),
        fell_too=pl.len().over("flap") - 1,
        went_on=col("exposed") - pl.len().over("flap"),
    )


def _with_common_failures(
    suspects: pl.DataFrame, failed: pl.DataFrame, runs: pl.DataFrame
) -> pl.DataFrame:
    """Runs that fall together with no outage to explain it, as when storage fails, show that any
    run was then likely to fail by itself.
    """
    explained = suspects.group_by("run").agg(col("probability").sum())
    ends = failed.join(explained, on="run", how="left").sort("end_ts")
    end_s = ends["end_ts"].dt.epoch("s").to_numpy()
    unexplained = 1 - ends["probability"].fill_null(0).to_numpy()
    sums = np.concatenate([[0], unexplained.cumsum()])

    def others_within(seconds: int) -> np.ndarray:
        first, last = np.searchsorted(end_s, [end_s - seconds, end_s + seconds + 1])
        return np.asarray(sums[last] - sums[first] - unexplained)

    near = others_within(_TOGETHER_S)
    wide_s = COMPARED_WITHIN.seconds
    usual = (others_within(wide_s) - near) * _TOGETHER_S / (wide_s - _TOGETHER_S)
    excess = (near - usual - 3 * np.sqrt(usual.clip(0)) - 1).clip(0)
    began, ended = (
        np.searchsorted(runs[name].drop_nulls().dt.epoch("s").sort(), end_s + shift)
        for name, shift in (("start_ts", 1), ("end_ts", -_TOGETHER_S))
    )
    rate = excess / (began - ended).clip(1) / (2 * _TOGETHER_S)
    common = ends.select("run", common_rate=rate, failed_at_once=np.round(near) * (excess > 0))
    return suspects.join(common, on="run").with_columns(col("failure_rate") + col("common_rate"))

"""Runs as frames: what the scheduler and the logs tell, and what only the simulator knows."""

from datetime import date
from functools import lru_cache

import numpy as np
import polars as pl

from flapcast.enums import JobError
from flapcast.hostlists import fold
from flapcast.simulate.jobs.network import Network
from flapcast.simulate.jobs.runs import Run
from flapcast.simulate.jobs.workload import SELF_FAILED
from flapcast.tables.inputs import JOB_ERRORS, JOBS
from flapcast.tables.schema import FLOAT, INT, TEXT, midnight

_NAMES = ("pretrain", "finetune", "eval", "sweep", "distill", "debug", "embed")
_CLOCK_SKEW_S = 2

col = pl.col


class Records:
    """The scheduler's clock and each host's are a little off the switches'."""

    def __init__(self, rng: np.random.Generator, network: Network, start: date) -> None:
        self._network, self._start = network, start
        self._scheduler_skew_s = rng.normal(0, _CLOCK_SKEW_S)
        self._host_skews_s = rng.normal(0, _CLOCK_SKEW_S, len(network.host_names))
        names = network.host_names.to_list()
        self._hostlist = lru_cache(None)(lambda *hosts: fold(names[host] for host in hosts))

    def jobs(self, ended: list[Run], running: list[Run]) -> pl.DataFrame:
        runs, user = [*ended, *running], col("user")
        has_ended = pl.int_range(pl.len()) < len(ended)
        rows = self._runs(runs).with_columns(
            nodes=pl.Series([self._hostlist(*run.hosts) for run in runs], dtype=TEXT),
            end_ts=pl.when(has_ended).then("end_ts"),
            state=pl.when(has_ended).then("state").otherwise(pl.lit("RUNNING")),
            name=pl.lit(pl.Series(_NAMES)).gather((user + col("gpus")) % len(_NAMES)),
            user=pl.format("user{}", user),
            account=pl.format("team{}", user % 6 + 1),
        )
        return JOBS.conform(rows).sort("start_ts", "job_id")

    def errors(self, ended: list[Run]) -> pl.DataFrame:
        """A third of the users have an NCCL that logs no times, and half name no peer's host."""
        rows = [
            (run.number, run.job.user, run.job.watchdog_s, *error)
            for run in ended
            if run.job.logged and run.state in SELF_FAILED
            for error in run.errors
        ]
        schema = {"number": INT, "user": INT, "watchdog_s": FLOAT, "at_s": FLOAT, "kind": TEXT}
        errors = pl.DataFrame(
            rows, schema | dict.fromkeys(["host", "rail", "peer"], INT), orient="row"
        )
        names, by_watchdog = self._network.host_names, col("kind") == JobError.WATCHDOG_TIMEOUT
        skew_s = pl.lit(pl.Series(self._host_skews_s)).gather("host").fill_null(0)
        told = errors.select(
            "kind",
            ts=pl.when(by_watchdog | (col("user") % 3 > 0)).then(self._time(col("at_s") + skew_s)),
            job_id=col("number").cast(TEXT),
            device=pl.lit(names).gather("host"),
            port=pl.lit(self._network.adapters).gather("rail", null_on_oob=True),
            peer=pl.when(col("user") % 2 > 0).then(pl.lit(names).gather("peer")),
            timeout_s=pl.when(by_watchdog).then("watchdog_s"),
        )
        return JOB_ERRORS.conform(told).unique(maintain_order=True)

    def kills(self, killed: list[Run]) -> pl.DataFrame:
        rows = [
            (blow.cause, blow.link, blow.at_s, run.gpu_hours_lost(blow))
            for run in killed
            if (blow := run.blow)
        ]
        schema = {"cause": TEXT, "link": INT, "at_s": FLOAT, "gpu_hours_lost": FLOAT}
        blows = pl.DataFrame(rows, schema, orient="row").select(
            "cause",
            "gpu_hours_lost",
            link_id=pl.lit(self._network.link_ids).gather("link"),
            down_ts=self._time(col("at_s")),
        )
        return self._runs(killed).drop("user").hstack(blows)

    def _runs(self, runs: list[Run]) -> pl.DataFrame:
        rows = [(r.number, r.start_s, r.end_s, r.state, r.job.gpus, r.job.user) for r in runs]
        schema = {"job_id": INT, "start_ts": FLOAT, "end_ts": FLOAT, "state": TEXT}
        return pl.DataFrame(rows, schema | {"gpus": INT, "user": INT}, orient="row").with_columns(
            col("job_id").cast(TEXT),
            *(
                self._time(col(ts) + self._scheduler_skew_s).alias(ts)
                for ts in ("start_ts", "end_ts")
            ),
        )

    def _time(self, seconds: pl.Expr) -> pl.Expr:
        return pl.lit(midnight(self._start)) + pl.duration(seconds=(seconds + 1e-4).cast(INT))

"""The jobs that users submit, and how each would end on a perfect network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flapcast.simulate.topology import DAY_S, Floats, Ints

HOST_GPUS = 8
SELF_FAILED = {"FAILED": 0.86, "OUT_OF_MEMORY": 0.09, "NODE_FAIL": 0.05}

_OTHER_STATES = {"COMPLETED": 0.8, "CANCELLED": 0.13, "TIMEOUT": 0.07}
_WITHIN_HOST = {1: 0.45, 2: 0.1, 4: 0.1, 8: 0.15}
_LARGEST_SHARE = 0.4
_OFFERED_LOAD = 1.0
_LONGEST_S = 2 * DAY_S
_EARLY_SHARE, _RETRIED_SHARE = 0.5, 0.25
# NCCL_IB_TIMEOUT two steps below or above the site's.
_SURVIVAL_FACTORS = {1: 0.92, 0.25: 0.04, 4: 0.04}
_WATCHDOGS_S = {600: 0.9, 1800: 0.08, 3600: 0.02}


@dataclass(frozen=True)
class Workload:
    self_failure_share: float = 0.4
    survives_s: float = 30
    """The longest outage that most jobs ride out."""
    logged_share: float = 0.5
    """Of the jobs, those whose logs are collected when they fail."""
    time_scale: float = 1
    """Shorter jobs come more often, and keep the hosts as busy."""


class Job(NamedTuple):
    submit_s: float
    gpus: int
    work_s: float
    """How long it runs before it comes to its `state`."""
    state: str
    retry_s: float
    """If it fails by itself and is requeued, how long it then runs to complete; else 0."""
    survives_s: float
    watchdog_s: float
    checkpoint_s: float
    restart_s: float
    logged: bool
    user: int


class Users:
    """They submit as much as the hosts could run if they were packed perfectly."""

    def __init__(self, workload: Workload, hosts: int) -> None:
        self._workload, self._sizes = workload, _sizes(hosts)
        sample = self._draw(np.random.default_rng(0), 100_000)
        gpu_s = np.mean(sample["gpus"] * (sample["work_s"] + sample["retry_s"]))
        self._jobs_per_day = _OFFERED_LOAD * hosts * HOST_GPUS * DAY_S / gpu_s

    def submit(self, rng: np.random.Generator, day: int) -> list[Job]:
        count = rng.poisson(self._jobs_per_day)
        columns = self._draw(rng, count) | {"submit_s": (day + np.sort(rng.random(count))) * DAY_S}
        return list(map(Job, *(columns[name].tolist() for name in Job._fields)))

    def _draw(self, rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
        workload, gpus = self._workload, _choose(rng, self._sizes, count)
        full_s = (3600 * gpus**0.25 * rng.lognormal(0, 1.2, count)).clip(30, _LONGEST_S)
        return {
            "gpus": gpus,
            **_fates(rng, full_s * workload.time_scale, workload.self_failure_share),
            "survives_s": workload.survives_s * _choose(rng, _SURVIVAL_FACTORS, count),
            "watchdog_s": _choose(rng, _WATCHDOGS_S, count),
            "checkpoint_s": 3600 * rng.lognormal(0, 0.5, count),
            "restart_s": 900 * rng.lognormal(0, 0.4, count),
            "logged": rng.random(count) < workload.logged_share,
            "user": rng.geometric(0.05, count),
        }


def _fates(rng: np.random.Generator, full_s: Floats, failure_share: float) -> dict[str, np.ndarray]:
    count = len(full_s)
    fails = rng.random(count) < failure_share
    state = np.where(fails, _choose(rng, SELF_FAILED, count), _choose(rng, _OTHER_STATES, count))
    work_s = full_s * np.where(fails | (state == "CANCELLED"), rng.random(count), 1)
    early = fails & (rng.random(count) < _EARLY_SHARE)
    work_s = np.where(early, np.minimum(work_s, 90 * rng.lognormal(0, 1, count)), work_s)
    retried = fails & (rng.random(count) < _RETRIED_SHARE)
    return {"state": state, "work_s": work_s + 2, "retry_s": retried * (full_s - work_s + 2)}


def _sizes(hosts: int) -> dict[int, float]:
    """GPUs, with their weights. Beyond one host, a job twice as large is half as common."""
    counts: Ints = np.outer(2 ** np.arange(16), (2, 3)).ravel()
    counts = counts[counts <= max(2, _LARGEST_SHARE * hosts)]
    return _WITHIN_HOST | {HOST_GPUS * count: 0.12 / count for count in counts.tolist()}


def _choose(rng: np.random.Generator, weights: Mapping[Any, float], count: int) -> np.ndarray:
    shares = np.array(list(weights.values()))
    return rng.choice(list(weights), count, p=shares / shares.sum())

"""One run of a job, how it dies, and what its log then says."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from flapcast.enums import JobError
from flapcast.simulate.jobs.workload import HOST_GPUS, Job

_HANGS_SHARE, _NODE_FAIL_SHARE, _REQUEUED_SHARE = 0.45, 0.15, 0.7
_SELF_HANGS_SHARE, _SELF_RETRIES_SHARE = 0.2, 0.1
_SLURMD_TIMEOUT_S = 300


class Error(NamedTuple):
    at_s: float
    kind: JobError
    host: int | None = None
    rail: int | None = None
    peer: int | None = None


class Blow(NamedTuple):
    """What stopped a run's work from outside."""

    at_s: float
    cause: str
    """An outage's cause, or `storage`."""
    link: int | None = None
    host: int | None = None
    """The link's host; none for an uplink."""
    rail: int | None = None


@dataclass(slots=True, eq=False)
class Run:
    number: int
    """The job's, which a requeue keeps."""
    job: Job
    hosts: list[int]
    start_s: float
    end_s: float
    state: str
    requeue: Job | None = None
    blow: Blow | None = None
    errors: list[Error] = field(default_factory=list)

    @property
    def uses_network(self) -> bool:
        return len(self.hosts) > 1

    def is_working(self, at_s: float) -> bool:
        """A run that is already dying cannot be killed again."""
        return self.blow is None and at_s < self.start_s + self.job.work_s

    def gpu_hours_lost(self, blow: Blow) -> float:
        seconds = self.end_s - self.start_s - self._saved_s(blow) + self.job.restart_s
        return self.job.gpus * seconds / 3600

    def fail_by_itself(self, rng: np.random.Generator) -> None:
        """A deadlock also trips the watchdog, and a rank that crashes leaves its peers retrying."""
        if self.job.retry_s:
            self.requeue = self.job._replace(work_s=self.job.retry_s, state="COMPLETED", retry_s=0)
        if self.uses_network and self.state != "OUT_OF_MEMORY":
            stall, draw = Blow(self.end_s, "itself"), rng.random()
            if draw < _SELF_HANGS_SHARE + _SELF_RETRIES_SHARE:
                hangs = draw < _SELF_HANGS_SHARE
                self._stall(rng, stall, hangs, retries=not hangs)

    def kill(self, rng: np.random.Generator, blow: Blow) -> None:
        """Some jobs hang although NCCL has given up, and only half of those say that it has."""
        self.blow, self.state, self.requeue = blow, "FAILED", None
        self.errors = [error for error in self.errors if error.at_s <= blow.at_s]
        hangs = self.uses_network and rng.random() < _HANGS_SHARE
        if blow.cause == "host_restart":
            self.state, self.end_s = (
                "NODE_FAIL",
                blow.at_s + _SLURMD_TIMEOUT_S * rng.uniform(0.5, 1),
            )
        elif blow.cause == "storage":
            timed_out = blow._replace(at_s=blow.at_s + 60 * rng.lognormal(0, 1))
            self._stall(rng, timed_out, hangs, retries=False)
        else:
            self._stall(rng, blow, hangs, retries=not hangs or rng.random() < 0.5)
            if blow.host is not None and rng.random() < _NODE_FAIL_SHARE:
                self.state = "NODE_FAIL"
        if rng.random() < _REQUEUED_SHARE:
            work_s = self.job.work_s - self._saved_s(blow) + self.job.restart_s
            self.requeue = self.job._replace(work_s=work_s)

    def _stall(self, rng: np.random.Generator, blow: Blow, hangs: bool, retries: bool) -> None:
        given_up_s = blow.at_s
        if retries:
            given_up_s += self.job.survives_s * rng.uniform(1, 1.2)
            self.errors.append(self._retries_exhausted(rng, blow, given_up_s))
        if hangs:
            given_up_s = blow.at_s + self.job.watchdog_s + rng.uniform(0, 5)
            self.errors.append(Error(given_up_s, JobError.WATCHDOG_TIMEOUT))
        self.end_s = given_up_s + 20 * rng.lognormal(0, 0.9)

    def _retries_exhausted(self, rng: np.random.Generator, blow: Blow, at_s: float) -> Error:
        """Either side of a broken connection may be the first to complain."""
        one = self.hosts[rng.integers(len(self.hosts))] if blow.host is None else blow.host
        other = self.hosts[self.hosts.index(one) - 1]
        host, peer = (one, other) if rng.random() < 0.5 else (other, one)
        rail = int(rng.integers(HOST_GPUS)) if blow.rail is None else blow.rail
        return Error(at_s, JobError.RETRIES_EXHAUSTED, host, rail, peer)

    def _saved_s(self, blow: Blow) -> float:
        return (blow.at_s - self.start_s) // self.job.checkpoint_s * self.job.checkpoint_s

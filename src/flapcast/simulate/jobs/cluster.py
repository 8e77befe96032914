"""Jobs that run on a fleet's hosts, and meet its outages."""

from collections.abc import Callable
from datetime import timedelta
from heapq import heappop, heappush
from itertools import count
from typing import Any

import polars as pl

from flapcast.enums import JobError
from flapcast.simulate.fleet import Fleet, QuarantineChange
from flapcast.simulate.jobs.network import Network
from flapcast.simulate.jobs.placement import HostPool
from flapcast.simulate.jobs.records import Records
from flapcast.simulate.jobs.runs import Blow, Error, Run
from flapcast.simulate.jobs.scheduler import Scheduler
from flapcast.simulate.jobs.workload import SELF_FAILED, Users, Workload
from flapcast.simulate.outages import Outage
from flapcast.simulate.streams import Streams
from flapcast.simulate.topology import DAY_S

_FIRST_JOB_ID = 100_001
_STORAGE_OUTAGES_PER_DAY = 1 / 15
_REQUEUE_DELAY_S = 120
_BETWEEN_COLLECTIVES_S = 2
_USUAL = Workload()


class Cluster:
    """A seed gives the same submissions whatever the fleet does. Seconds count from its start."""

    def __init__(self, fleet: Fleet, workload: Workload = _USUAL, seed: int | None = None) -> None:
        """Another `seed` than the fleet's runs other jobs through the same outages."""
        seed = fleet.seed if seed is None else seed
        self.today = fleet.start
        self._fleet, self._streams = fleet, Streams(seed)
        self._rng = self._streams("job failures", 0)
        self._network = network = Network(fleet.inventory(), seed)
        self._users = Users(workload, len(network.host_names))
        self._pool = HostPool(network.host_pods)
        self._scheduler = Scheduler(self._pool)
        self._records = Records(self._rng, network, fleet.start)
        self._events: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._now_s, self._event_numbers, self._job_numbers = 0.0, count(), count(_FIRST_JOB_ID)
        self._quarantined: set[int] = set()
        self._down: set[int] = set()
        self._running: dict[Run, None] = {}
        self._on_host: list[list[Run]] = [[] for _ in network.host_names]
        self._ended: list[Run] = []
        self._killed: list[Run] = []

    def catch_up(self) -> dict[str, pl.DataFrame]:
        """Run up to the fleet's today. Gives every run since the last call, as an export would."""
        first_day = (self.today - self._fleet.start).days
        for change in self._fleet.quarantine_changes_since(first_day):
            self._at(change.day * DAY_S, self._change_quarantine, change)
        for outage in self._fleet.outages_since(first_day):
            if outage.cause != "quarantine":
                self._at(outage.down_day * DAY_S, self._fall, outage)
        while self.today < self._fleet.today:
            self._run_day((self.today - self._fleet.start).days)
            self.today += timedelta(days=1)
        ended, self._ended = self._ended, []
        self._killed += [run for run in ended if run.blow]
        jobs = self._records.jobs(ended, list(self._running))
        return {"jobs": jobs, "job_errors": self._records.errors(ended)}

    def kills(self) -> pl.DataFrame:
        """The truth: each ended run that did not die by itself, its `cause` and what it lost."""
        return self._records.kills(self._killed)

    def _run_day(self, day: int) -> None:
        rng = self._streams("jobs", day)
        for job in self._users.submit(rng, day):
            self._at(job.submit_s, self._scheduler.submit, next(self._job_numbers), job)
        if rng.random() < _STORAGE_OUTAGES_PER_DAY:
            self._at((day + rng.random()) * DAY_S, self._lose_storage, rng.uniform(0.1, 0.7))
        while self._events and self._events[0][0] < (day + 1) * DAY_S:
            self._now_s, _, handle, arguments = heappop(self._events)
            handle(*arguments)
            # The links of one device fall at the same moment.
            if not self._events or self._events[0][0] > self._now_s:
                for run in self._scheduler.start_what_fits(self._now_s):
                    self._start(run)

    def _at(self, at_s: float, handle: Callable[..., None], *arguments: object) -> None:
        heappush(self._events, (at_s, next(self._event_numbers), handle, arguments))

    def _start(self, run: Run) -> None:
        self._running[run] = None
        for host in run.hosts:
            self._on_host[host].append(run)
        if run.state in SELF_FAILED:
            run.fail_by_itself(self._rng)
        self._at(run.end_s, self._end, run)

    def _kill(self, run: Run, blow: Blow) -> None:
        run.kill(self._rng, blow)
        self._at(run.end_s, self._end, run)

    def _end(self, run: Run) -> None:
        if run.end_s != self._now_s:
            return  # A kill has moved its end.
        del self._running[run]
        for host in run.hosts:
            self._on_host[host].remove(run)
        self._pool.give_back(run.job.gpus, run.hosts)
        self._ended.append(run)
        if run.requeue:
            due_s = self._now_s + _REQUEUE_DELAY_S
            self._at(due_s, self._scheduler.requeue, run.number, run.requeue, due_s)

    def _lose_storage(self, share: float) -> None:
        for run in self._running:
            if run.is_working(self._now_s) and self._rng.random() < share:
                self._kill(run, Blow(self._now_s, "storage"))

    def _fall(self, outage: Outage) -> None:
        link, network = outage.link, self._network
        blow = Blow(self._now_s, outage.cause, link, network.hosts[link], network.rails[link])
        behind = (run for host in network.hosts_behind(link) for run in self._on_host[host])
        for run in dict.fromkeys(behind):
            if run.is_working(self._now_s):
                self._strike(run, outage, blow)
        self._take_out(self._down, link)
        self._at(outage.up_day * DAY_S, self._put_back, self._down, link)

    def _strike(self, run: Run, outage: Outage, blow: Blow) -> None:
        """A link in quarantine carries nothing, and a job only feels an outage once it sends."""
        if outage.cause == "host_restart":
            self._kill(run, blow)
        elif run.uses_network and outage.link not in self._quarantined:
            if blow.host is not None:
                run.errors.append(Error(blow.at_s, JobError.PORT_ERROR, blow.host, blow.rail))
            sends_s = blow.at_s + self._rng.exponential(_BETWEEN_COLLECTIVES_S)
            too_long = outage.up_day * DAY_S - sends_s > run.job.survives_s
            if too_long and self._network.carries(outage.link, run, self._quarantined | self._down):
                self._kill(run, blow)

    def _change_quarantine(self, change: QuarantineChange) -> None:
        (self._take_out if change.quarantined else self._put_back)(self._quarantined, change.link)

    def _take_out(self, out: set[int], link: int) -> None:
        if link not in out and (host := self._network.hosts[link]) is not None:
            self._pool.block(host)
        out.add(link)

    def _put_back(self, out: set[int], link: int) -> None:
        if link in out and (host := self._network.hosts[link]) is not None:
            self._pool.unblock(host)
        out.discard(link)

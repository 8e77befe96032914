"""The queue: oldest first, and smaller jobs fill the gaps until an older one has waited long."""

from collections import defaultdict, deque
from collections.abc import Iterator

from flapcast.simulate.jobs.placement import HostPool
from flapcast.simulate.jobs.runs import Run
from flapcast.simulate.jobs.workload import Job

_RESERVE_AFTER_S = 12 * 3600
_WITHDRAWN_AFTER_S = 24 * 3600


class Scheduler:
    def __init__(self, pool: HostPool) -> None:
        self._pool = pool
        self._queues: dict[int, deque[tuple[int, Job]]] = defaultdict(deque)
        """By size. Jobs are numbered as they are submitted, so a requeued one goes ahead."""

    def submit(self, number: int, job: Job) -> None:
        self._queues[job.gpus].append((number, job))

    def requeue(self, number: int, job: Job, now_s: float) -> None:
        self._queues[job.gpus].appendleft((number, job._replace(submit_s=now_s)))

    def start_what_fits(self, now_s: float) -> Iterator[Run]:
        reserved = False
        for queue in sorted(filter(None, self._queues.values()), key=lambda queue: queue[0][0]):
            while queue:
                number, job = queue[0]
                waited_s = now_s - job.submit_s
                if waited_s < _WITHDRAWN_AFTER_S:
                    if not (hosts := self._pool.take(job.gpus, only_shared=reserved)):
                        reserved |= waited_s > _RESERVE_AFTER_S
                        break
                    yield Run(number, job, hosts, now_s, now_s + job.work_s, job.state)
                queue.popleft()

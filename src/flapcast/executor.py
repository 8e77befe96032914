"""How shards of work are run: on this machine's threads, or on a cluster."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_THREADS = 4


class Executor(Protocol):
    """Like `map`. What all jobs share belongs in `work`. A job may run twice, and elsewhere."""

    def __call__(
        self, work: Callable[[Job], Result], jobs: Iterable[Job], /
    ) -> Iterable[Result]: ...


def thread_map(work: Callable[[Job], Result], jobs: Iterable[Job], /) -> list[Result]:
    """Polars has threads of its own, so a few shards at once fill the cores; more cost memory."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, jobs))


def run_jobs(
    executor: Executor, work: Callable[[Job], Result], jobs: Sequence[Job]
) -> list[Result]:
    """A single job is not worth sending anywhere."""
    return list((executor if len(jobs) > 1 else map)(work, jobs))

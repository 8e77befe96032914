"""How shards of work are run: on this machine's threads, or on a cluster."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol, TypeVar

import polars as pl

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_THREADS = 4
_ROWS_A_JOB = 300_000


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


def run_by_key(
    executor: Executor, work: Callable[..., pl.DataFrame], key: str, *frames: pl.DataFrame
) -> pl.DataFrame:
    """`work(*frames)`, in jobs that each have all the rows of some keys. The order is not kept."""
    if (count := 1 + sum(map(len, frames)) // _ROWS_A_JOB) == 1:
        return work(*frames)
    parts = [
        rows.with_columns(job=pl.col(key).hash() % count).partition_by(
            "job", as_dict=True, include_key=False
        )
        for rows in frames
    ]
    jobs = [
        [of.get((number,), rows.clear()) for of, rows in zip(parts, frames, strict=True)]
        for number in range(count)
    ]
    return pl.concat(executor(partial(_with_parts, work), jobs))


def _with_parts(work: Callable[..., pl.DataFrame], parts: list[pl.DataFrame]) -> pl.DataFrame:
    return work(*parts)

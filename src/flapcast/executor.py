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
    parts = (in_parts(rows, pl.col(key).hash() % count, count) for rows in frames)
    return pl.concat(executor(partial(_with_parts, work), list(zip(*parts, strict=True))))


def in_parts(rows: pl.DataFrame, number: pl.Expr, count: int) -> list[pl.DataFrame]:
    """The rows whose `number` is 0, those whose number is 1, and so on. A part may be empty."""
    parts = rows.with_columns(part=number).partition_by("part", as_dict=True, include_key=False)
    return [parts.get((each,), rows.clear()) for each in range(count)]


def _with_parts(work: Callable[..., pl.DataFrame], parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return work(*parts)

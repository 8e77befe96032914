"""Running many simulated fleets at once, for evaluations and benchmarks."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_parallel(work: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> list[Result]:
    """A process for each core, as Polars' own threads gain little on fleets this small."""
    os.environ["POLARS_MAX_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return [future.result() for future in [pool.submit(work, *job) for job in jobs]]

"""Stages and shards as Prefect tasks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from uuid import uuid4

import cloudpickle
from prefect import State, Task
from prefect.cache_policies import NO_CACHE

from flapcast.errors import FlapcastError, UsageError
from flapcast.executor import Executor, Job
from flapcast.flows.artifacts import with_artifact
from flapcast.storage.atomic import empty_folder

P = ParamSpec("P")
T = TypeVar("T")

_CLUSTER_WAIT_S = 30
_TASKS_A_THREAD = 2
"""Submitting a task costs the coordinator some 50 ms, so each takes several jobs."""


def _worth_retrying(task: object, task_run: object, state: State[Any]) -> bool:
    """Bad data or settings are no better a moment later."""
    return not isinstance(state.data, FlapcastError)


def _task(work: Callable[..., Any], name: str | None = None) -> Task[..., Any]:
    retries: Any = {"retry_delay_seconds": [2, 10], "retry_condition_fn": _worth_retrying}
    return Task(work, name, cache_policy=NO_CACHE, persist_result=False, retries=2, **retries)


def as_task(stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Prefect draws the graph from the results that one stage passes to the next."""
    result: T = _task(with_artifact(stage))(*args, **kwargs)
    return result


@contextmanager
def cluster(address: str, scratch: Path) -> Iterator[Executor]:
    """Run shards on a Dask cluster, which runs a lost worker's shards again."""
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise UsageError("[cluster] scheduler needs Dask. Install flapcast[dask].") from None

    # A task is sent with its caller's context. A stage's would hold this executor and its client.
    in_flow, shard = copy_context(), _task(_run_saved, name="shard")

    def executor(work: Callable[[Job], T], jobs: Iterable[Job], /) -> Iterator[T]:
        threads = sum(runner.client.nthreads().values()) or 1
        with empty_folder(scratch / uuid4().hex) as folder:
            shared = _saved(work, folder / "work")
            files = [_saved(job, folder / str(number)) for number, job in enumerate(jobs)]
            size = ceil(len(files) / (_TASKS_A_THREAD * threads)) or 1
            groups = [files[start : start + size] for start in range(0, len(files), size)]
            futures = in_flow.run(lambda: [submit(shared, group) for group in groups])
            for future in futures:  # No shard may still be writing when a failure is retried.
                future.wait()
        return (result for future in futures for result in future.result())

    def submit(work: Path, jobs: list[Path]) -> Any:
        return runner.submit(shard, {"work": work, "jobs": jobs})

    with DaskTaskRunner(address=address, client_kwargs={"timeout": _CLUSTER_WAIT_S}) as runner:
        try:
            runner.client.wait_for_workers(1, timeout=_CLUSTER_WAIT_S)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"No Dask worker answers at {address} ({error}). Nothing was changed. "
                "Start the cluster, or remove [cluster] scheduler from the settings."
            ) from None
        yield executor


def _saved(value: object, path: Path) -> Path:
    """Workers read their work from the workspace. Dask would copy and hash it for every task."""
    path.write_bytes(cloudpickle.dumps(value))
    return path


def _run_saved(work: Path, jobs: list[Path]) -> list[Any]:
    return [_saved_work(work)(cloudpickle.loads(job.read_bytes())) for job in jobs]


@lru_cache(maxsize=1)
def _saved_work(path: Path) -> Any:
    return cloudpickle.loads(path.read_bytes())

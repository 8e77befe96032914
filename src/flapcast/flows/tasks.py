"""Stages and shards as Prefect tasks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, ParamSpec, TypeVar

from prefect import State, Task
from prefect.cache_policies import NO_CACHE

from flapcast.errors import FlapcastError, UsageError
from flapcast.executor import Executor, Job
from flapcast.flows.artifacts import with_artifact

P = ParamSpec("P")
T = TypeVar("T")

_CLUSTER_WAIT_S = 30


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
def cluster(address: str) -> Iterator[Executor]:
    """Run shards on a Dask cluster, which runs a lost worker's shards again."""
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise UsageError("[cluster] scheduler needs Dask. Install flapcast[dask].") from None

    # A task is sent with its caller's context. A stage's would hold this executor and its client.
    in_flow = copy_context()

    def executor(work: Callable[[Job], T], jobs: Iterable[Job], /) -> Iterator[T]:
        # The job is bound here, or Prefect would search its frames for upstream results.
        shards = [_task(_bound(work, job), name="shard") for job in jobs]
        futures = in_flow.run(lambda: [runner.submit(shard, {}) for shard in shards])
        for future in futures:  # No shard may still be writing when a failure is retried.
            future.wait()
        return (future.result() for future in futures)

    with DaskTaskRunner(address=address, client_kwargs={"timeout": _CLUSTER_WAIT_S}) as runner:
        try:
            runner.client.wait_for_workers(1, timeout=_CLUSTER_WAIT_S)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"No Dask worker answers at {address} ({error}). Nothing was changed. "
                "Start the cluster, or remove [cluster] scheduler from the settings."
            ) from None
        yield executor


def _bound(work: Callable[[Job], T], job: Job) -> Callable[[], T]:
    return lambda: work(job)

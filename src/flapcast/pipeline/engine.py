"""How stages are run: by plain calls, or by an orchestrator."""

import operator
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, Protocol, TypeVar

from flapcast.executor import Executor, thread_map

P = ParamSpec("P")
T = TypeVar("T")


class Call(Protocol):
    """A way to run one stage."""

    def __call__(self, stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...


class Engine(NamedTuple):
    """How the stages, and the shards within them, are run."""

    call: Call = operator.call
    executor: Executor = thread_map


PLAIN = Engine()

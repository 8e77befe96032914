"""How shards of work are run: one after another, or on a cluster."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Spread(Protocol):
    """Like `map`. Work is a top-level function, jobs are small, and either may run twice."""

    def __call__(
        self, work: Callable[[Job], Result], jobs: Iterable[Job], /
    ) -> Iterable[Result]: ...

"""The night's faults: the links that need a technician, grouped by what they have in common."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from flapcast.policy.condition import Condition, End
from flapcast.tickets.ticket import BREAKER

PRIORITIES = ("high", "medium", "low")


class Advice(NamedTuple):
    """A row of `recommendations`."""

    action: str
    held_by: str | None
    priority: str | None
    repair: str | None
    repair_device: str | None
    repair_port: str | None
    reasons: str
    impact: str


class Need(NamedTuple):
    link: Condition
    advice: Advice

    @property
    def end(self) -> End:
        """Where the work is."""
        place = (self.advice.repair_device, self.advice.repair_port)
        ends = self.link.ends
        return next((end for end in ends if (end.device, end.port) == place), ends[0])

    @property
    def priority(self) -> str:
        return self.advice.priority or PRIORITIES[-1]


class Fault(NamedTuple):
    scope: str | None
    needs: list[Need]

    @property
    def link_ids(self) -> list[str]:
        return [need.link.link_id for need in self.needs]


def find_faults(needs: Iterable[Need], ticketed: Collection[str]) -> list[Fault]:
    """The most urgent first. A link that is `ticketed` already stays out of the breaker's."""
    groups = defaultdict(list)
    for need in sorted(needs, key=lambda need: (PRIORITIES.index(need.priority), need.link.rank)):
        scope = _scope(need, need.link.link_id in ticketed)
        groups[scope, None if scope else need.link.link_id].append(need)
    faults = [Fault(scope, members) for (scope, _), members in groups.items()]
    return sorted(faults, key=lambda fault: fault.scope != BREAKER)


def _scope(need: Need, ticketed: bool) -> str | None:
    if need.advice.held_by == "breaker" and not ticketed:
        return BREAKER
    if need.link.cause == "shared":
        return f"device {need.end.device}"
    if need.end.mates:
        return f"module {need.end.serial} of {need.end.device}"
    return None

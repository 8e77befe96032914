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


class AffectedLink(NamedTuple):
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
    affected: list[AffectedLink]

    @property
    def link_ids(self) -> list[str]:
        return [member.link.link_id for member in self.affected]


def find_faults(affected: Iterable[AffectedLink], ticketed: Collection[str]) -> list[Fault]:
    """The most urgent first. A link that is `ticketed` already stays out of the breaker's."""
    groups = defaultdict(list)
    for member in sorted(
        affected, key=lambda member: (PRIORITIES.index(member.priority), member.link.rank)
    ):
        scope = _scope(member, member.link.link_id in ticketed)
        groups[scope, None if scope else member.link.link_id].append(member)
    faults = [Fault(scope, members) for (scope, _), members in groups.items()]
    return sorted(faults, key=lambda fault: fault.scope != BREAKER)


def _scope(member: AffectedLink, ticketed: bool) -> str | None:
    if member.advice.held_by == "breaker" and not ticketed:
        return BREAKER
    if member.link.cause == "shared":
        return f"device {member.end.device}"
    if member.end.sibling_links:
        return f"module {member.end.serial} of {member.end.device}"
    return None

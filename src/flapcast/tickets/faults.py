"""The night's faults: the links that need a technician, grouped by what they have in common."""

from collections import defaultdict
from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

import polars as pl

from flapcast.enums import DEVICE_CAUSES, Cause, Guard, Priority
from flapcast.links.history import History
from flapcast.links.spelling import port_key
from flapcast.policy.advice import Recommendation
from flapcast.tickets.ticket import BREAKER, RESTARTS


class Fault(NamedTuple):
    scope: str | None
    advice: list[Recommendation]
    """One for each of its links, the most urgent first."""
    off: frozenset[str]
    """The fleet's links that are known to carry no traffic."""

    @property
    def link_ids(self) -> list[str]:
        return [each.link.link_id for each in self.advice]


def find_faults(
    advice: list[Recommendation], ticketed: Collection[str], off: frozenset[str]
) -> list[Fault]:
    """The most urgent first. A link that is `ticketed` already stays out of the breaker's."""
    groups = defaultdict(list)
    in_need = [each for each in advice if each.priority or each.held_by == Guard.BREAKER]
    device_wide = _device_wide(in_need)
    for each in sorted(in_need, key=urgency):
        link_id = each.link.link_id
        scope = _scope(each, link_id in ticketed, (each.end.device, each.link.cause) in device_wide)
        groups[scope, None if scope else link_id].append(each)
    faults = [Fault(scope, members, off) for (scope, _), members in groups.items()]
    return sorted(faults, key=lambda fault: fault.scope != BREAKER)


def urgency(advice: Recommendation) -> tuple[int, float, int]:
    priority = list(Priority).index(advice.priority or Priority.LOW)
    return priority, -advice.gpu_hours_gained, advice.link.rank


def _device_wide(advice: list[Recommendation]) -> set[tuple[str, Cause]]:
    """Each device with a cause that shows in more than one of its modules."""
    modules = defaultdict(set)
    for each in advice:
        if each.link.cause in DEVICE_CAUSES and not each.for_restarts:
            end = each.end
            modules[end.device, each.link.cause].add(end.serial if end.sibling_links else end.port)
    return {key for key, affected in modules.items() if len(affected) > 1}


def _scope(advice: Recommendation, ticketed: bool, device_wide: bool) -> str | None:
    """Stored tickets are found by these phrases, and their keys hash them. Do not reword them."""
    if advice.for_restarts:
        return RESTARTS + advice.end.device
    if advice.held_by == Guard.BREAKER and not ticketed:
        return BREAKER
    if advice.link.cause == Cause.SHARED or device_wide:
        return f"device {advice.end.device}"
    if advice.end.sibling_links:
        return f"module {advice.end.serial} of {advice.end.device}"
    return None


def new_key(fault: Fault, history: History) -> str:
    """From the night and a port that reports, so it is the same with an inventory as without."""
    ports = history.ports.filter(pl.col("link_id").is_in(fault.link_ids))
    anchor = fault.scope or min(
        (seen is None, device.casefold(), port_key(port))
        for device, port, seen in ports.select("device", "port", "last_seen_ts").iter_rows()
    )
    return f"FC-{history.as_of:%Y%m%d}-{sha256(str(anchor).encode()).hexdigest()[:8]}"

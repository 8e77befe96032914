"""The guards on a quarantine. They count the links that are down, quarantined or advised to be."""

from collections import Counter
from typing import NamedTuple

from flapcast.enums import Guard
from flapcast.findings import Finding
from flapcast.policy.condition import Condition
from flapcast.policy.network import Network
from flapcast.policy.reasons import Held, Lifts
from flapcast.policy.topologies import Unit
from flapcast.settings.policy import PolicySettings
from flapcast.text import first_few

_BREAKER_MIN_LINKS = 6
_SMALL_FLEET_SHARE, _LARGE_FLEET_SHARE, _LINKS_BETWEEN = 0.25, 0.05, 100


class Hold(NamedTuple):
    guard: Guard
    why: Finding

    @property
    def lifts(self) -> Finding:
        return Finding(Lifts[self.why.kind.name], self.why.facts)


class Guards:
    def __init__(self, network: Network, policy: PolicySettings) -> None:
        self._network, self._policy = network, policy
        self._new = 0
        self._drained = set(network.impact(network.quarantined).cut_off)
        self._fleet_gpus = sum(unit.gpus for unit in network.units)
        one_host = max((u.gpus for u in network.units if len(u.hosts) == 1), default=0)
        self._spare_gpus = policy.spare_gpus(self._fleet_gpus, one_host)

    def admit(self, link: Condition, standing: bool) -> Hold | None:
        """Count the link as out from now on, unless a guard holds it back."""
        cut_off = self._network.impact([link.link_id]).cut_off
        hold = self._capacity(link) or self._fleet_budget(cut_off)
        if not hold and not standing:
            hold = self._nightly_budget()
            self._new += not hold
        if not hold:
            self._network.take_out([link.link_id])
            self._drained.update(cut_off)
        return hold

    def _capacity(self, link: Condition) -> Hold | None:
        least = self._policy.min_capacity
        for switch, left, total in self._network.capacity(link.link_id):
            if left / total < least:
                why = Held.CAPACITY(switch=switch, left=left, total=total, least=least)
                return Hold(Guard.CAPACITY, why)
        return None

    def _fleet_budget(self, cut_off: list[Unit]) -> Hold | None:
        """A host that is merely down may be back in a minute, so draining it is not free."""
        if self._drained.issuperset(cut_off):
            return None
        out = self._network.units_out
        gpus = sum(unit.gpus for unit in out.keys() | cut_off)
        if gpus <= self._spare_gpus:
            return None
        most_pct = self._policy.max_gpus_out_pct
        users = first_few(f"{unit.name} (for {link_id})" for unit, link_id in out.items())
        used = Lifts.USED(users=users) if out else Lifts.UNUSED()
        why = Held.GPU_BUDGET(gpus=gpus, fleet=self._fleet_gpus, most_pct=most_pct, used=used)
        return Hold(Guard.BUDGET, why)

    def _nightly_budget(self) -> Hold | None:
        most = self._policy.max_new_quarantines
        return None if self._new < most else Hold(Guard.BUDGET, Held.NIGHTLY_BUDGET(most=most))


def breaker_trips(bad: list[Condition], fleet_size: int, policy: PolicySettings) -> Finding | None:
    """It trips when so much turns bad at once that the data or a common cause is more likely."""
    limit = max(_BREAKER_MIN_LINKS, _breaker_limit(fleet_size, policy))
    by_device = Counter(device for link in bad for device in {e.device for e in link.ends})
    # One device's trouble is believable, and the capacity guard contains it.
    elsewhere = len(bad) - max(by_device.values(), default=0)
    if len(bad) < limit or elsewhere < limit / 3:
        return None
    return Held.BREAKER(links=len(bad), fleet=fleet_size)


def _breaker_limit(fleet_size: int, policy: PolicySettings) -> float:
    if policy.breaker_pct is not None:
        return fleet_size * policy.breaker_pct / 100
    of_large_fleet = max(_LINKS_BETWEEN, fleet_size * _LARGE_FLEET_SHARE)
    return min(fleet_size * _SMALL_FLEET_SHARE, of_large_fleet)

"""The network with some of its links out, and what losing more would cost."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from math import ceil

from flapcast.findings import Finding
from flapcast.links.history import History
from flapcast.policy.reasons import Cost
from flapcast.policy.topologies import Link, Route, Unit, as_links, units_and_fabric
from flapcast.settings.policy import PolicySettings


@dataclass(frozen=True)
class Impact:
    cut_off: list[Unit]
    """The units that leave service."""
    slowed: list[Unit]
    """The units that go on with fewer paths."""
    gpus: int
    """The GPUs that lose service or bandwidth."""
    share_left: float
    """The share of its paths that the worst hit of the slowed units keeps."""

    @property
    def idle_gpus(self) -> float:
        """The loss as a number of GPUs that do nothing."""
        return self.gpus * (1 - self.share_left if self.slowed and not self.cut_off else 1)


class Network:
    """Links that are down or quarantined are out from the start."""

    def __init__(self, history: History, policy: PolicySettings) -> None:
        links = _cabled(history)
        self.units, fabric = units_and_fabric(links, policy)
        self._links = {link.link_id: link for link in links}
        self._routes: defaultdict[str, list[tuple[Unit, Route]]] = defaultdict(list)
        for unit in self.units:
            for route in unit.routes:
                for link_id in frozenset.union(*route):
                    self._routes[link_id].append((unit, route))
        self._fabric: defaultdict[str, set[str]] = defaultdict(set)
        for link in fabric:
            self._fabric[link.a_device].add(link.link_id)
            self._fabric[link.z_device].add(link.link_id)
        self._gpus_behind = self._gpus_by_switch()
        self.quarantined = set(history.links.filter("quarantined")["link_id"])
        self.reset(sorted(self.quarantined.union(history.links.filter("down")["link_id"])))

    def reset(self, out: Iterable[str]) -> None:
        self.out: set[str] = set()
        self.units_out: dict[Unit, str] = {}
        """Each with the link that cut it off."""
        self.take_out(out)

    def take_out(self, link_ids: Iterable[str]) -> None:
        for link_id in link_ids:
            for unit in self.impact([link_id]).cut_off:
                self.units_out.setdefault(unit, link_id)
            self.out.add(link_id)

    def impact(self, link_ids: Collection[str]) -> Impact:
        """What it costs to be without these links, given the others that are out."""
        shares: dict[Unit, float] = {}
        users: dict[Unit, int] = {}
        for link_id in link_ids:
            for unit, route in self._routes.get(link_id, ()):
                whole = (path for path in route if path.isdisjoint(self.out))
                left = sum(path.isdisjoint(link_ids) for path in whole)
                shares[unit] = min(shares.get(unit, 1), left / len(route))
                users[unit] = 0 if unit.spare_paths else self._links[link_id].gpus or 1
        cut_off = [unit for unit, share in shares.items() if share == 0]
        slowed = [unit for unit, share in shares.items() if share > 0]
        gpus = sum(unit.gpus for unit in cut_off) + sum(users[unit] for unit in slowed)
        gpus += sum(map(self._gpus_carried, link_ids))
        return Impact(cut_off, slowed, gpus, min((shares[unit] for unit in slowed), default=1))

    def capacity(self, link_id: str) -> list[tuple[str, int, int]]:
        """For each switch of a fabric link: how many such links would stay, and of how many."""
        return [
            (switch, len(self._fabric[switch] - self.out - {link_id}), len(self._fabric[switch]))
            for switch in self._switches(link_id)
        ]

    def _switches(self, link_id: str) -> list[str]:
        link = self._links.get(link_id)
        is_fabric = link and link_id not in self._routes
        return list(dict.fromkeys([link.a_device, link.z_device])) if link and is_fabric else []

    def _gpus_carried(self, link_id: str) -> int:
        """A fabric link carries its share of the traffic of the GPUs behind its switches."""
        shares = (
            self._links[link_id].gpus or ceil(self._gpus_behind[switch] / len(self._fabric[switch]))
            for switch in self._switches(link_id)
        )
        return max(shares, default=0)

    def _gpus_by_switch(self) -> defaultdict[str, float]:
        gpus: defaultdict[str, float] = defaultdict(float)
        for link_id, served in self._routes.items():
            for unit, route in served:
                ways = len(unit.routes) * sum(map(len, route))
                gpus[self._links[link_id].z_device] += unit.gpus / ways
        return gpus


def _cabled(history: History) -> list[Link]:
    serials = history.ends.filter(side="a").select("link_id", a_serial="serial")
    return as_links(history.links.join(serials, on="link_id", how="left"))


def impact_findings(
    alone: Impact, repair: Impact, siblings: list[str], policy: PolicySettings
) -> list[Finding]:
    """`repair` includes the `siblings`, which go dark when their module is unplugged."""
    findings = [Cost.LINK_IMPACT(effect=_effect(alone, policy))]
    if siblings:
        findings.append(Cost.REPAIR_IMPACT(links=siblings, effect=_effect(repair, policy)))
    return findings


def _effect(impact: Impact, policy: PolicySettings) -> Finding:
    units = [unit.name for unit in impact.cut_off or impact.slowed]
    if impact.cut_off:
        return Cost.DRAINS(units=units, gpus=sum(unit.gpus for unit in impact.cut_off))
    if not impact.slowed:
        return Cost.FABRIC(gpus=impact.gpus) if impact.gpus else Cost.NONE()
    if not impact.gpus:
        return Cost.BACKUP(units=units)
    kind = Cost.MIGRATE if impact.share_left < policy.job_service_level else Cost.SLOWS
    return kind(gpus=impact.gpus, units=units, share=impact.share_left)

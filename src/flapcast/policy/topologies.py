"""How GPUs depend on links in each kind of topology."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import polars as pl

from flapcast.settings.policy import PolicySettings

_CUBE_GPUS = 64
_MAX_PLANES = 4

K = TypeVar("K", bound=Hashable)


class Link(NamedTuple):
    link_id: str
    a_device: str
    z_device: str
    role: str | None
    pod: str | None
    plane: str | None
    rack: str | None
    gpus: int | None
    a_serial: str | None


Path = frozenset[str]
"""Links that are all needed: the path breaks with any of them."""
Route = list[Path]
"""Paths that stand in for each other."""


@dataclass(frozen=True, eq=False)
class Unit:
    """GPUs that leave service together, which they do when any one route has no path left."""

    name: str
    gpus: int
    hosts: list[str]
    routes: list[Route]
    spare_paths: bool = False
    """A route's other paths are idle backups, so losing one costs no bandwidth."""


def as_links(rows: pl.DataFrame) -> list[Link]:
    """Those with two ends."""
    cabled = rows.drop_nulls("z_device").sort("link_id")
    return list(map(Link._make, cabled.select(Link._fields).iter_rows()))


def units_and_fabric(links: list[Link], policy: PolicySettings) -> tuple[list[Unit], list[Link]]:
    """The units that links serve directly, and the remaining links, which join switches."""
    kinds = grouped(links, lambda link: policy.pod_topologies.get(link.pod or "", policy.topology))
    units = [*_cubes(kinds.pop("torus", [])), *_ring_nodes(kinds.pop("ring", []), policy)]
    for kind, members in kinds.items():
        to_hosts = (link for link in members if link.role == "host")
        for name, own in grouped(to_hosts, lambda link: link.a_device).items():
            units.append(_host(name, own, kind, policy))
    return units, [link for members in kinds.values() for link in members if link.role != "host"]


def grouped(links: Iterable[Link], key: Callable[[Link], K]) -> dict[K, list[Link]]:
    groups = defaultdict(list)
    for link in links:
        groups[key(link)].append(link)
    return dict(groups)


def _host(name: str, links: list[Link], kind: str, policy: PolicySettings) -> Unit:
    if kind == "switched_pod":
        return Unit(name, _stated_gpus(links) or 1, [name], [_in_parallel(links)])
    planes = grouped(links, lambda link: link.plane)
    if kind == "multi_plane" or (kind == "auto" and _are_planes(list(planes))):
        # No inventory says which ports are one GPU's, so a loss in each plane may cut one off.
        routes = [[frozenset(link.link_id for link in plane) for plane in planes.values()]]
        ports = max(map(len, planes.values()))
    else:
        # A port run as 4×200G is four links from one module to one switch.
        rails = grouped(links, lambda link: (link.a_serial or link.link_id, link.z_device))
        routes = [_in_parallel(rail) for rail in rails.values()]
        ports = len(rails)
    stated = _stated_gpus(links)
    gpus = policy.gpus_per_host if stated is None else ports if stated == 1 else stated
    return Unit(name, gpus, [name], routes)


def _are_planes(names: list[str | None]) -> bool:
    """The `plane` column also names rails, which do not back each other up."""
    plain = all(name and "rail" not in name.casefold() for name in names)
    return plain and 2 <= len(names) <= _MAX_PLANES


def _cubes(links: list[Link]) -> Iterator[Unit]:
    """A circuit switch routes around a whole rack, so a cube needs every one of its links."""
    for rack, own in grouped(links, lambda link: link.rack or link.a_device).items():
        hosts = sorted({link.a_device for link in own})
        routes = [_in_parallel([link]) for link in own]
        yield Unit(rack, _stated_gpus(own) or _CUBE_GPUS, hosts, routes)


def _ring_nodes(links: list[Link], policy: PolicySettings) -> Iterator[Unit]:
    """Links run from A to Z one way round the ring, and a node needs a hop to each side."""
    ahead = grouped(links, lambda link: link.a_device)
    behind = grouped(links, lambda link: link.z_device)
    for node in sorted(ahead.keys() | behind.keys()):
        sides = [side[node] for side in (ahead, behind) if node in side]
        gpus = _stated_gpus(sides[0]) or policy.gpus_per_host
        yield Unit(node, gpus, [node], [_in_parallel(side) for side in sides], spare_paths=True)


def _in_parallel(links: list[Link]) -> Route:
    return [frozenset([link.link_id]) for link in links]


def _stated_gpus(links: list[Link]) -> int | None:
    return max((link.gpus for link in links if link.gpus is not None), default=None)

"""`ibnetdiscover`: its topology file, and its list of ports (`-p`)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flapcast.sources.parsing.screens import Screen
from flapcast.sources.parsing.tools import Tool
from flapcast.sources.reader import Item, Record, Unread
from flapcast.sources.topology.infiniband import Fabric, Node, Place, guid
from flapcast.sources.topology.records import alias, link

_HEX = "[0-9a-fA-F]{1,16}"
_NODE = re.compile(rf'(?:Switch|Ca|Hca|Rt)\s+(\d+)\s+"([SHR])-({_HEX})"(?:\s*#\s*"(.*)")?')
_PORT = rf"\[(\d+)\](?:\s*\[ext \d+\])?(?:\s*\(({_HEX})\))?"
_CABLE = re.compile(rf'{_PORT}\s*"([SHR])-({_HEX})"{_PORT}(?:\s*#[^"]*"(.*)")?')
_END = rf"(CA|SW|RT)\s+\d+\s+(\d+)\s+0x({_HEX})"
_LISTED = re.compile(rf"{_END}\s.*?-\s+{_END}\s+\(\s*'(.*)'\s+-\s+'(.*)'\s*\)")
_LOOKS_LIKE_A_CABLE = re.compile(rf"\[\d+\]|{_END}\s.*-\s+(?:CA|SW|RT)\b")
_STARTS_A_NODE = re.compile(r"(?:Switch|Ca|Hca|Rt)\s|(?:vendid|switchguid|caguid)=")


class End(NamedTuple):
    node: Node
    number: int
    port_guid: str | None = None


class Cable(NamedTuple):
    line: int
    near: End
    far: End


def _read(screen: Screen) -> Iterator[Item]:
    found = list(_cables(screen))
    yield from (item for item in found if isinstance(item, Unread))
    yield from _records([item for item in found if isinstance(item, Cable)])


def _cables(screen: Screen) -> Iterator[Cable | Unread]:
    node = None
    for number, line in screen.lines():
        if head := _NODE.match(line):
            node = _node(head[2], head[3], head[4], int(head[1]))
        elif _STARTS_A_NODE.match(line):
            node = None
        elif node and (cable := _CABLE.match(line)):
            near = End(node, int(cable[1]), cable[2] and guid(cable[2]))
            peer = _node(cable[3], cable[4], cable[7])
            yield Cable(number, near, End(peer, int(cable[5]), cable[6] and guid(cable[6])))
        elif listed := _LISTED.match(line):
            near = End(_node(listed[1], listed[3], listed[7]), int(listed[2]))
            yield Cable(number, near, End(_node(listed[4], listed[6], listed[8]), int(listed[5])))
        elif _LOOKS_LIKE_A_CABLE.match(line):
            yield Unread(number, line, "expected a port and its peer, under a Switch or Ca line")


def _node(kind: str, digits: str, description: str | None, ports: int | None = None) -> Node:
    return Node(guid(digits), kind.startswith("S"), (description or "").strip(), ports)


def _records(cables: list[Cable]) -> Iterator[Record]:
    """Each cable is listed from both ends, and a node's own entry says most about it."""
    nodes = {cable.far.node.guid: cable.far.node for cable in cables}
    nodes |= {cable.near.node.guid: cable.near.node for cable in cables}
    fabric = Fabric(nodes.values())
    links: dict[frozenset[Place], Record] = {}
    aliases: dict[Place, Record] = {}
    for line, near, far in cables:
        ends = [end._replace(node=nodes[end.node.guid]) for end in (near, far)]
        if any(end.node.is_aggregation_node for end in ends):
            continue
        ends.sort(key=lambda end: end.node.is_switch)
        a, z = (fabric.place(end.node, end.number) for end in ends)
        role = "fabric" if ends[0].node.is_switch else "host"
        links.setdefault(frozenset((a, z)), link(line, a, z, role=role))
        for end in ends:
            for other, meant in fabric.aliases(*end).items():
                aliases.setdefault(other, alias(line, other, meant))
    yield from links.values()
    yield from aliases.values()


IBNETDISCOVER = Tool(
    "ibnetdiscover",
    "ibnetdiscover's topology file, or its list of ports (-p)",
    re.compile(rf'(?m)^ *(?:(?:Switch|Ca|Hca|Rt)\s+\d+\s+"[SHR]-|{_END}\s|# Topology file: gen)'),
    _read,
    "it lists no port with a cable to another node",
)

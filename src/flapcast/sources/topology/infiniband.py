"""The names of InfiniBand ports, and the other names that tools give them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from flapcast.sources.parsing.names import adapter_port

# MLNX-OS writes MF0;leaf1:MQM9700/U1, and on a director MF0;core1:CS8500/L01/U1.
_MANAGED = re.compile(r"MF\d+;(?P<name>[^:]+):[^/]*(?P<chip>/.*)?")
_FACTORY = re.compile(r"(?i)mellanox technologies|nvidia corporation|^$")
_ADAPTER = re.compile(r"(?P<host>\S+)(?: +(?P<adapter>\S+)(?: +\(.*\))?)?")
# Quantum-2, and Quantum when split, have two ports in each cage and one for the aggregation node.
_TWIN_PORT_SWITCHES = (65, 81)

Place = tuple[str, str | None]


@dataclass(frozen=True)
class Node:
    guid: str
    is_switch: bool
    description: str
    ports: int | None = None

    @property
    def is_aggregation_node(self) -> bool:
        """SHARP's endpoint is inside the switch chip, and has no cable."""
        return "Aggregation Node" in self.description

    @property
    def own_name(self) -> Place | None:
        """A switch's name, or an adapter's host and name, if someone has given it one."""
        if managed := _MANAGED.fullmatch(self.description):
            chip = managed["chip"] or ""
            return managed["name"] + ("" if chip == "/U1" else chip), None
        if _FACTORY.search(self.description):
            return None
        if self.is_switch:
            return self.description, None
        named = _ADAPTER.fullmatch(self.description)
        return (named["host"], named["adapter"]) if named else None


class Fabric:
    """The nodes of one subnet. A GUID stands in for a name that is missing or not unique."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        names = {node.guid: name for node in nodes if (name := node.own_name)}
        uses = Counter(str(name).casefold() for name in names.values())
        self._names = {g: name for g, name in names.items() if uses[str(name).casefold()] == 1}

    def place(self, node: Node, number: int) -> tuple[str, str]:
        device, adapter = self._names.get(node.guid, (node.guid, None))
        return device, adapter_port(adapter, number) if adapter else str(number)

    def aliases(self, node: Node, number: int, port_guid: str | None) -> dict[Place, Place]:
        """Other names of a port and its node, each with the name that it stands for."""
        place = self.place(node, number)
        device = place[0]
        others = [node.guid, *([node.description] if node.guid in self._names else [])]
        found: dict[Place, Place]
        if node.is_switch:
            found = {(other, None): (device, None) for other in others}
            found |= {(device, label): place for label in _labels(node, number)}
        else:
            found = {(other, str(number)): place for other in (*others, port_guid) if other}
        return {alias: meant for alias, meant in found.items() if alias != meant}


def _labels(switch: Node, number: int) -> Iterator[str]:
    """Port 6 of a twin-port switch is 3/2 to mlxlink and amBER, and 1/3/2 on the front panel."""
    if switch.ports in _TWIN_PORT_SWITCHES:
        cage, half = divmod(number + 1, 2)
        yield f"{cage}/{half + 1}"
        yield f"1/{cage}/{half + 1}"


def guid(digits: str) -> str:
    """Some lines drop a GUID's leading zeros."""
    return f"0x{digits.lower():0>16}"

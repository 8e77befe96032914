"""Links from LLDP neighbor records."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from flapcast.sources.parsing.names import NOT_CABLED, is_cabled
from flapcast.sources.reader import Item, Unread, alias_record, link_record

_NULL_TEXTS = ("", "-", "null", "not advertised")
_MAC = re.compile(r"(?i)[0-9a-f]{4}(?:\.[0-9a-f]{4}){2}|[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}")
_HOST_PORT = re.compile(r"eth\d+|en[ospP]\d\w*|ib[sp]\d\w*|p\d+p\d+|vmnic\d+")
_SWITCH_PORT = re.compile(
    r"Ethernet\d[\d/]*|[A-Za-z]+\d+(?:/\d+)+|[a-z]{2,3}-\d+/\d+/[\d:]+|swp\d+(?:s\d+)?|Et\d+"
)


@dataclass
class Neighbor:
    line: int | None = None
    local_port: str = ""
    chassis_id: str = ""
    name: str = ""
    port_id: str = ""
    port_description: str = ""

    @property
    def port(self) -> str:
        """Linux sends a MAC address and Junos an index; the name is then in the description."""
        port_id, description = _physical(self.port_id), _physical(self.port_description)
        is_not_a_name = not port_id or port_id.isdecimal() or _MAC.fullmatch(port_id)
        named = _HOST_PORT.fullmatch(description) or _SWITCH_PORT.fullmatch(description)
        return description if is_not_a_name and named else port_id

    @property
    def device(self) -> str:
        return _clean(self.name) or _clean(self.chassis_id)


def neighbor_links(device: str, neighbors: Iterable[Neighbor]) -> Iterator[Item]:
    by_port = defaultdict(list)
    for neighbor in neighbors:
        if is_cabled(port := _physical(neighbor.local_port)):
            by_port[port].append(neighbor)
        else:
            yield NOT_CABLED
    for port, seen in by_port.items():
        # An adapter's firmware may send LLDP too, without a name, in addition to its host.
        named = [peer for peer in seen if peer.device and not _MAC.fullmatch(peer.device)] or seen
        peers = {(neighbor.device, neighbor.port): neighbor for neighbor in named}
        if len(peers) == 1:
            yield from _link((device, port), named[0])
        else:
            text = f"{port}: {', '.join(map(' '.join, peers))}"
            reason = "the port has several neighbors; say in a links table which one is cabled"
            yield Unread(seen[0].line, text, reason)


def _link(near: tuple[str, str], neighbor: Neighbor) -> Iterator[Item]:
    line, far = neighbor.line, (neighbor.device, neighbor.port)
    if not all((*near, *far)):
        text = " ".join(filter(None, (near[1], *far, neighbor.port_description)))
        yield Unread(line, text, "expected a neighbor's name and port; collect the detail form")
        return
    if _HOST_PORT.fullmatch(neighbor.port):
        yield link_record(line, far, near, role="host")
    else:
        role = "fabric" if _SWITCH_PORT.fullmatch(far[1]) else None
        yield link_record(line, near, far, role=role)
    if (port_id := _physical(neighbor.port_id)) not in ("", neighbor.port):
        yield alias_record(line, (neighbor.device, port_id), far)


def _clean(text: str) -> str:
    text = text.strip().strip('"').strip()
    return "" if text in _NULL_TEXTS else text


def _physical(port: str) -> str:
    """Junos may name a port by its first unit, xe-0/0/1.0."""
    return re.sub(r"(?<=\d)\.0$", "", _clean(port))

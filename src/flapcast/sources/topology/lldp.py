"""`show lldp neighbors` of EOS, NX-OS and Junos: brief or detail, as text, JSON or XML."""

import re
from collections.abc import Iterator
from typing import Any

from flapcast.sources.parsing.commands import Screen, Tool
from flapcast.sources.parsing.documents import documents, entries, find, objects
from flapcast.sources.parsing.junos_replies import elements, leaf
from flapcast.sources.reader import Item, Unread
from flapcast.sources.topology.neighbors import Neighbor, links_of

_KEYS = {
    "local_port": ("port", "l_port_id"),
    "chassis_id": ("chassisId", "chassis_id"),
    "name": ("neighborDevice", "systemName", "sys_name"),
    "port_id": ("neighborPort", "interfaceId", "port_id"),
    "port_description": ("interfaceDescription", "port_desc"),
}
# A brief table's heading, and its rows. Names and descriptions may hold spaces.
_TABLES = {
    r"Port\s+Neighbor Device ID\s": (
        r"(?P<local_port>\S+\d)\s+(?P<name>.*?)\s*(?P<port_id>\S+)\s+\d+"
    ),
    r"Device ID\s+Local Intf\s": (
        r"(?P<name>.*?)\s*(?P<local_port>(?:Eth|mgmt)[a-z]*\d[\d/]*)\s+\d+\s+"
        r"(?:[RBTCWPSO][ ,RBTCWPSO]*\s)?\s*(?P<port_id>\S.*)"
    ),
    r"Local Interface\s+(?:Parent Interface\s+)?Chassis Id\s": (
        r"(?P<local_port>\S+)\s+(?:(?:-|ae[\d.]+)\s+)?(?P<chassis_id>\S+)\s+"
        r"(?P<port_id>\S.*?)(?:\s+(?P<name>\S+))?"
    ),
}
_NO_ROW = re.compile(r"[-\s]+$|Total entries|\{\w+(?::\d)?\}")
# The three systems differ in case, and Junos's "Local Port ID" is an index.
_LABELS = {
    **dict.fromkeys(("Chassis ID", "Chassis id"), "chassis_id"),
    **dict.fromkeys(("Port ID", "Port id"), "port_id"),
    **dict.fromkeys(("Port Description", "Port description"), "port_description"),
    **dict.fromkeys(("System Name", "System name"), "name"),
    "Local Port id": "local_port",
}
_LOCAL = re.compile(r"Interface (\S+) detected \d|Local Interface\s*: (\S+)")


def _read(screen: Screen) -> Iterator[Item]:
    replies = [*_in_json(screen), *_in_junos_reply(screen)]
    rows = [*(replies or _in_blocks(screen) or _in_table(screen))]
    yield from (row for row in rows if isinstance(row, Unread))
    if neighbors := [row for row in rows if isinstance(row, Neighbor)]:
        yield from links_of(screen.needed_device(), neighbors)


def _in_json(screen: Screen) -> Iterator[Neighbor]:
    replies = list(documents(screen))
    for key in ("lldpNeighbors", "ROW_nbor", "ROW_nbor_detail"):
        for found in find(replies, key):
            for row in _by_port(found) or objects(found):
                fields = row | entries(row.get("neighborInterfaceInfo"))
                said = {
                    name: next((str(fields[key]) for key in keys if fields.get(key)), "")
                    for name, keys in _KEYS.items()
                }
                if any(said.values()):
                    yield Neighbor(None, **said)


def _by_port(found: Any) -> list[dict[str, Any]]:
    """EOS's detail form lists neighbors under their local port."""
    return [
        row | {"port": port}
        for port, heard in entries(found).items()
        for row in objects(entries(heard).get("lldpNeighborInfo"))
    ]


def _in_junos_reply(screen: Screen) -> Iterator[Neighbor]:
    for row in elements(screen, "lldp-neighbor-information"):
        yield Neighbor(
            local_port=leaf(row, "lldp-local-interface") or leaf(row, "lldp-local-port-id"),
            chassis_id=leaf(row, "lldp-remote-chassis-id"),
            name=leaf(row, "lldp-remote-system-name"),
            port_id=leaf(row, "lldp-remote-port-id"),
            port_description=leaf(row, "lldp-remote-port-description"),
        )


def _in_blocks(screen: Screen) -> list[Neighbor]:
    """A block starts at its chassis id. EOS and Junos name the local port above it."""
    neighbors: list[Neighbor] = []
    local_port = ""
    for number, line in screen.lines():
        label, _, value = (part.strip("- ") for part in line.partition(":"))
        field = _LABELS.get(label)
        if local := _LOCAL.match(line):
            local_port = local[1] or local[2]
        elif field == "chassis_id":
            neighbors.append(Neighbor(number, local_port, value))
        elif field and neighbors and not getattr(neighbors[-1], field):
            setattr(neighbors[-1], field, value)
    return neighbors


def _in_table(screen: Screen) -> Iterator[Neighbor | Unread]:
    pattern, above = None, ""
    for number, line in screen.lines():
        if heading := next((heading for heading in _TABLES if re.match(heading, line)), None):
            pattern = re.compile(_TABLES[heading])
        elif pattern is None or _NO_ROW.match(line):
            continue
        elif row := pattern.fullmatch(f"{above} {line}".strip()):
            above = ""
            yield Neighbor(number, **row.groupdict(""))
        elif not above and " " not in line:
            above = line  # NX-OS gives a long name a line of its own
        else:
            yield Unread(number, line, "expected a local port, a neighbor and its port")


LLDP = Tool(
    name="lldp",
    marker=r'"(?:lldpNeighbors|TABLE_nbor(?:_detail)?)"\s*:|[<"]lldp-neighbors?-information'
    rf"|^ *(?:{'|'.join(_TABLES)}|Interface \S+ detected \d+ LLDP|Local Port id: "
    r"|LLDP Neighbor Information:)",
    read=_read,
    if_empty="it lists no neighbor, or only those of management ports",
)

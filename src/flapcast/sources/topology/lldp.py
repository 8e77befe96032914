"""`show lldp neighbors` of EOS, NX-OS and Junos: brief or detail, as text, JSON or XML."""

import re
from collections.abc import Iterator
from typing import Any

from flapcast.sources.parsing.command_formats import command_format
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.parsing.documents import as_dict, as_dicts, find, split_json
from flapcast.sources.parsing.junos_rpc import rpc_elements, rpc_text
from flapcast.sources.reader import Item, Unread
from flapcast.sources.topology.neighbors import Neighbor, neighbor_links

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
_NOT_A_ROW = re.compile(r"[-\s]+$|Total entries|\{\w+(?::\d)?\}")
# The three systems differ in case, and Junos's "Local Port ID" is an index.
_LABELS = {
    **dict.fromkeys(("Chassis ID", "Chassis id"), "chassis_id"),
    **dict.fromkeys(("Port ID", "Port id"), "port_id"),
    **dict.fromkeys(("Port Description", "Port description"), "port_description"),
    **dict.fromkeys(("System Name", "System name"), "name"),
    "Local Port id": "local_port",
}
_LOCAL = re.compile(r"Interface (\S+) detected \d|Local Interface\s*: (\S+)")


@command_format(
    marker=r'"(?:lldpNeighbors|TABLE_nbor(?:_detail)?)"\s*:|[<"]lldp-neighbors?-information'
    rf"|^ *(?:{'|'.join(_TABLES)}|Interface \S+ detected \d+ LLDP|Local Port id: "
    r"|LLDP Neighbor Information:)",
    empty_hint="it lists no neighbor, or only those of management ports",
)
def lldp(output: CommandOutput) -> Iterator[Item]:
    replies, text = split_json(output)
    rows = [
        *_from_json(replies),
        *_from_junos_rpc(output),
        *(_from_blocks(text) or _from_table(text)),
    ]
    yield from (row for row in rows if isinstance(row, Unread))
    if neighbors := [row for row in rows if isinstance(row, Neighbor)]:
        yield from neighbor_links(output.require_device(), neighbors)


def _from_json(replies: list[Any]) -> Iterator[Neighbor]:
    for key in ("lldpNeighbors", "ROW_nbor", "ROW_nbor_detail"):
        for found in find(replies, key):
            for row in _by_port(found) or as_dicts(found):
                fields = row | as_dict(row.get("neighborInterfaceInfo"))
                values = {
                    name: next((str(fields[key]) for key in keys if fields.get(key)), "")
                    for name, keys in _KEYS.items()
                }
                if any(values.values()):
                    yield Neighbor(None, **values)


def _by_port(found: Any) -> list[dict[str, Any]]:
    """EOS's detail form lists neighbors under their local port."""
    return [
        row | {"port": port}
        for port, details in as_dict(found).items()
        for row in as_dicts(as_dict(details).get("lldpNeighborInfo"))
    ]


def _from_junos_rpc(output: CommandOutput) -> Iterator[Neighbor]:
    for row in rpc_elements(output, "lldp-neighbor-information"):
        yield Neighbor(
            local_port=rpc_text(row, "lldp-local-interface") or rpc_text(row, "lldp-local-port-id"),
            chassis_id=rpc_text(row, "lldp-remote-chassis-id"),
            name=rpc_text(row, "lldp-remote-system-name"),
            port_id=rpc_text(row, "lldp-remote-port-id"),
            port_description=rpc_text(row, "lldp-remote-port-description"),
        )


def _from_blocks(output: CommandOutput) -> list[Neighbor]:
    """A block starts at its chassis id. EOS and Junos name the local port above it."""
    neighbors: list[Neighbor] = []
    local_port = ""
    for number, line in output.lines():
        label, _, value = (part.strip("- ") for part in line.partition(":"))
        field = _LABELS.get(label)
        if local := _LOCAL.match(line):
            local_port = local[1] or local[2]
        elif field == "chassis_id":
            neighbors.append(Neighbor(number, local_port, value))
        elif field and neighbors and not getattr(neighbors[-1], field):
            setattr(neighbors[-1], field, value)
    return neighbors


def _from_table(output: CommandOutput) -> Iterator[Neighbor | Unread]:
    pattern, above = None, ""
    for number, line in output.lines():
        if heading := next((heading for heading in _TABLES if re.match(heading, line)), None):
            pattern = re.compile(_TABLES[heading])
        elif pattern is None or _NOT_A_ROW.match(line):
            continue
        elif row := pattern.fullmatch(f"{above} {line}".strip()):
            above = ""
            yield Neighbor(number, **row.groupdict(""))
        elif not above and " " not in line:
            above = line  # NX-OS gives a long name a line of its own
        else:
            yield Unread(number, line, "expected a local port, a neighbor and its port")

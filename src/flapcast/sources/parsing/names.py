"""The names of ports and devices."""

import re
from typing import Any

from flapcast.sources.reader import Unused

NOT_CABLED = Unused("management and logical ports")

_MANAGEMENT = r"(?:re\d:)?(?:mgmt|management|ma(?=\d)|me(?=\d)|fxp|vme|mgmteth|mg(?=\d))"
_LOGICAL = (
    r"(?:vlan|vl|loopback|lo|port-?channel|po|bundle-ether|bond|ae|irb|nve|vxlan|tunnel|tun|tap"
    r"|null|docker|virbr|br|dummy)(?:[\d.-]|$)|veth|cali|lxc|cilium|cni|flannel"
)
_NOT_CABLED_NAME = re.compile(f"{_MANAGEMENT}|{_LOGICAL}", re.IGNORECASE)


def is_cabled(port: str) -> bool:
    """False for management ports and for interfaces that exist only in software."""
    return not _NOT_CABLED_NAME.match(port)


def host_name(address: Any) -> str | None:
    """A collector's target without its TCP port."""
    return re.sub(r"^\[(.*)\](?::\d+)?$|^([^:]*):\d+$", r"\1\2", str(address)) if address else None


def adapter_port(adapter: str, number: int | str) -> str:
    """An InfiniBand adapter's name stands for its first port, which is usually its only one."""
    return adapter if str(number) == "1" else f"{adapter}/{number}"


def format_guid(digits: str) -> str:
    """Some tools drop a GUID's leading zeros."""
    return f"0x{digits.lower():0>16}"

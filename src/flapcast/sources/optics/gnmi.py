"""OpenConfig's transceivers and interfaces, over gNMI."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from flapcast.sources.optics.gnmi_leaves import Leaf, leaves_of
from flapcast.sources.optics.quantities import lane_number
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.commands import Screen, Tool
from flapcast.sources.parsing.documents import Object, documents
from flapcast.sources.parsing.names import is_cabled
from flapcast.sources.reader import Item, Record
from flapcast.sources.timestamps import epoch_time
from flapcast.tables.inputs import EVENTS

_FLOOR_DBM = -30.0
_OPTICS = {
    "input-power/instant": "rx_power_dbm",
    "output-power/instant": "tx_power_dbm",
    "laser-bias-current/instant": "bias_ma",
    "pre-fec-ber/instant": "pre_fec_ber",
    "supply-voltage/instant": "voltage_v",
    "serial-no": "serial",
    "vendor": "vendor",
    "vendor-part": "part_number",
    "fec-uncorrectable-blocks": "fec_uncorrectable",
}
_COMPONENT = {"temperature/instant": "temperature_c", "firmware-version": "firmware"}
_MEDIUM = ("connector-type", "ethernet-pmd", "vendor-part")
_FEC = {"fec-corrected-blocks": "fec_corrected", "fec-uncorrectable-blocks": "fec_uncorrectable"}

Component = tuple[str | None, str]


def _read(screen: Screen) -> Iterator[Item]:
    leaves = [leaf for document in documents(screen) for leaf in leaves_of(document)]
    interfaces = [
        (port, leaf)
        for leaf in leaves
        if (port := str(leaf.keys.get("interface_name", "")))
        and is_cabled(port)
        and "subinterface" not in leaf.path
    ]
    samples = Samples(_FLOOR_DBM)
    _take_transceivers(samples, leaves, _ports_served(interfaces))
    for port, leaf in interfaces:
        name = leaf.path.rpartition("/state/counters/")[2]
        if name == "carrier-transitions":
            samples.of(leaf.device, port, leaf.ts).set_transitions(leaf.value)
        elif name in _FEC:
            samples.of(leaf.device, port, leaf.ts).set(_FEC[name], leaf.value)
    yield from samples.all_items()
    yield from _events(interfaces)


def _ports_served(interfaces: list[tuple[str, Leaf]]) -> dict[Component, str]:
    """Only an interface says which component is its module, such as FPC0:PIC0:PORT1:Xcvr0."""
    served = defaultdict(set)
    for port, leaf in interfaces:
        if leaf.path.endswith("/state/transceiver"):
            served[leaf.device, str(leaf.value)].add(port)
    return {module: ports.pop() for module, ports in served.items() if len(ports) == 1}


def _take_transceivers(samples: Samples, leaves: list[Leaf], ports: dict[Component, str]) -> None:
    """Power supplies have `input-power` too, so only leaves below `transceiver` count."""
    modules = {_component(leaf) for leaf in leaves if "/transceiver/" in leaf.path}
    for leaf in leaves:
        above, _, name = leaf.path.rpartition("/state/")
        module = _component(leaf)
        if module not in modules or "threshold" in above:
            continue
        port = ports.get(module) or re.sub(r"(?i)[ _-]?(?:transceiver|xcvr)$", "", module[1])
        sample = samples.of(leaf.device, port, leaf.ts)
        if name in _MEDIUM:
            sample.set_medium(str(leaf.value).replace("_", " "))
        if column := (_OPTICS if "/transceiver" in above else _COMPONENT).get(name):
            sample.set(column, leaf.value, lane_number(leaf.keys.get("channel_index")))


def _component(leaf: Leaf) -> Component:
    return leaf.device, str(leaf.keys.get("component_name", ""))


def _events(interfaces: list[tuple[str, Leaf]]) -> Iterator[Record]:
    """A state is an event at its `last-change`, or else when it differs from the one before."""
    reports: dict[tuple[str | None, str, datetime | None], Object] = {}
    for port, leaf in interfaces:
        name = leaf.path.rpartition("/state/")[2]
        if name in ("oper-status", "admin-status", "last-change"):
            reports.setdefault((leaf.device, port, leaf.ts), {})[name] = leaf.value
    known: dict[tuple[str | None, str], Object] = {}
    seen = set()
    for (device, port, ts), report in reports.items():
        before = known.get((device, port), {})
        now = known[device, port] = before | report
        state = _state(now)
        changed = _state(before) not in (None, state)
        at = epoch_time(report.get("last-change")) or (ts if changed else None)
        if state and at and (device, port, at) not in seen:
            seen.add((device, port, at))
            values = {"ts": at, "device": device or None, "port": port, "state": state}
            yield Record(EVENTS, None, values | {"reason": "gNMI oper-status"})


def _state(status: Object) -> str | None:
    oper, admin = (str(status.get(key)).split(":")[-1] for key in ("oper-status", "admin-status"))
    if oper == "UP":
        return "up"
    if oper not in ("DOWN", "LOWER_LAYER_DOWN", "NOT_PRESENT"):
        return None
    if admin == "DOWN":
        return "admin_down"
    return "module_removed" if oper == "NOT_PRESENT" else "down"


GNMI = Tool(
    name="gnmi",
    marker=r'"updates"\s*:\s*\[|"subscription-name"\s*:|"elem"\s*:\s*\['
    r'|"values"\s*:\s*\{\s*"[\w:/-]*(?:components|interfaces)/',
    read=_read,
    if_empty="it has no readings under /components/component/transceiver, "
    "and no changes under /interfaces/interface/state",
)

"""OpenConfig's transceivers and interfaces, over gNMI."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from flapcast.sources.optics.gnmi_leaves import Leaf, flatten_message
from flapcast.sources.optics.quantities import lane_number
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.commands import CommandOutput, command_format
from flapcast.sources.parsing.documents import JsonDict, parse_json
from flapcast.sources.parsing.names import is_cabled
from flapcast.sources.reader import Item, Record
from flapcast.sources.timestamps import parse_epoch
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
_MEDIA_TYPE = ("connector-type", "ethernet-pmd", "vendor-part")
_FEC = {"fec-corrected-blocks": "fec_corrected", "fec-uncorrectable-blocks": "fec_uncorrectable"}

Component = tuple[str | None, str]


@command_format(
    marker=r'"updates"\s*:\s*\[|"subscription-name"\s*:|"elem"\s*:\s*\['
    r'|"values"\s*:\s*\{\s*"[\w:/-]*(?:components|interfaces)/',
    empty_hint="it has no readings under /components/component/transceiver, "
    "and no changes under /interfaces/interface/state",
)
def gnmi(output: CommandOutput) -> Iterator[Item]:
    leaves = [leaf for document in parse_json(output) for leaf in flatten_message(document)]
    interfaces = [
        (port, leaf)
        for leaf in leaves
        if (port := str(leaf.keys.get("interface_name", "")))
        and is_cabled(port)
        and "subinterface" not in leaf.path
    ]
    samples = Samples(_FLOOR_DBM)
    _read_transceivers(samples, leaves, _ports_by_module(interfaces))
    for port, leaf in interfaces:
        name = leaf.path.rpartition("/state/counters/")[2]
        if name == "carrier-transitions":
            samples.get_or_add(leaf.device, port, leaf.ts).set_transitions(leaf.value)
        elif name in _FEC:
            samples.get_or_add(leaf.device, port, leaf.ts).set(_FEC[name], leaf.value)
    yield from samples.to_items()
    yield from _events(interfaces)


def _ports_by_module(interfaces: list[tuple[str, Leaf]]) -> dict[Component, str]:
    """Only an interface reports which component is its module, such as FPC0:PIC0:PORT1:Xcvr0."""
    ports_of = defaultdict(set)
    for port, leaf in interfaces:
        if leaf.path.endswith("/state/transceiver"):
            ports_of[leaf.device, str(leaf.value)].add(port)
    return {module: ports.pop() for module, ports in ports_of.items() if len(ports) == 1}


def _read_transceivers(samples: Samples, leaves: list[Leaf], ports: dict[Component, str]) -> None:
    """Power supplies have `input-power` too, so only leaves below `transceiver` count."""
    modules = {_component(leaf) for leaf in leaves if "/transceiver/" in leaf.path}
    for leaf in leaves:
        parent, _, name = leaf.path.rpartition("/state/")
        module = _component(leaf)
        if module not in modules or "threshold" in parent:
            continue
        port = ports.get(module) or re.sub(r"(?i)[ _-]?(?:transceiver|xcvr)$", "", module[1])
        sample = samples.get_or_add(leaf.device, port, leaf.ts)
        if name in _MEDIA_TYPE:
            sample.set_media_type(str(leaf.value).replace("_", " "))
        if column := (_OPTICS if "/transceiver" in parent else _COMPONENT).get(name):
            sample.set(column, leaf.value, lane_number(leaf.keys.get("channel_index")))


def _component(leaf: Leaf) -> Component:
    return leaf.device, str(leaf.keys.get("component_name", ""))


def _events(interfaces: list[tuple[str, Leaf]]) -> Iterator[Record]:
    """A state is an event at its `last-change`, or else when it differs from the one before."""
    reports: dict[tuple[str | None, str, datetime | None], JsonDict] = {}
    for port, leaf in interfaces:
        name = leaf.path.rpartition("/state/")[2]
        if name in ("oper-status", "admin-status", "last-change"):
            reports.setdefault((leaf.device, port, leaf.ts), {})[name] = leaf.value
    last_status: dict[tuple[str | None, str], JsonDict] = {}
    seen = set()
    for (device, port, ts), report in reports.items():
        before = last_status.get((device, port), {})
        now = last_status[device, port] = before | report
        state = _state(now)
        changed = _state(before) not in (None, state)
        at = parse_epoch(report.get("last-change")) or (ts if changed else None)
        if state and at and (device, port, at) not in seen:
            seen.add((device, port, at))
            values = {"ts": at, "device": device or None, "port": port, "state": state}
            yield Record(EVENTS, None, values | {"reason": "gNMI oper-status"})


def _state(status: JsonDict) -> str | None:
    oper, admin = (str(status.get(key)).split(":")[-1] for key in ("oper-status", "admin-status"))
    if oper == "UP":
        return "up"
    if oper not in ("DOWN", "LOWER_LAYER_DOWN", "NOT_PRESENT"):
        return None
    if admin == "DOWN":
        return "admin_down"
    return "module_removed" if oper == "NOT_PRESENT" else "down"

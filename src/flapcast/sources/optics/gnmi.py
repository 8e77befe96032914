"""OpenConfig's transceivers and interfaces, over gNMI."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from flapcast.sources.optics.alarms import Side
from flapcast.sources.optics.gnmi_leaves import Leaf, flatten_message
from flapcast.sources.optics.quantities import lane_number
from flapcast.sources.optics.sample import (
    COUNTS,
    TRANSITIONS,
    Lanes,
    Sample,
)
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.command_formats import command_format
from flapcast.sources.parsing.commands import CommandOutput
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
    "date-code": "date_code",
    "vendor": "vendor",
    "vendor-part": "part_number",
    "fec-corrected-blocks": "fec_corrected",
    "fec-uncorrectable-blocks": "fec_uncorrectable",
}
_THRESHOLDS = {
    "input-power": "rx_power_dbm",
    "output-power": "tx_power_dbm",
    "laser-bias-current": "bias_ma",
    "module-temperature": "temperature_c",
}
_COMPONENT = {"temperature/instant": "temperature_c", "firmware-version": "firmware"}
_MEDIA_TYPE = ("connector-type", "ethernet-pmd", "vendor-part")
# Of several for one column the first is read. Hold time does not filter link-transitions.
_COUNTERS = {
    "counters/carrier-transitions": "link_downs",
    "counters/interface-transitions": "link_downs",
    "counters/link-transitions": "link_downs",
    "counters/fec-corrected-blocks": "fec_corrected",
    "counters/fec-uncorrectable-blocks": "fec_uncorrectable",
}

Component = tuple[str | None, str]
Ports = dict[str, list[int | None]]
"""The ports that a module serves, each with its channels if it names them."""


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
    samples = Samples(output, floor_dbm=_FLOOR_DBM)
    _read_transceivers(samples, leaves, _ports_by_module(interfaces))
    for port, leaf in interfaces:
        _read_interface(samples, port, leaf)
    yield from samples.to_items()
    yield from _events(interfaces)


def _read_interface(samples: Samples, port: str, leaf: Leaf) -> None:
    name = leaf.path.rpartition("/state/")[2]
    if name in _COUNTERS:
        column, rank = _COUNTERS[name], list(_COUNTERS).index(name)
        unit = TRANSITIONS if column == "link_downs" else ""
        sample = samples.of(port, leaf.ts, device=leaf.device)
        samples.offer_count(sample, column, leaf.value, name, rank, unit)
    elif name == "pre-fec-ber/instant":
        samples.of(port, leaf.ts, device=leaf.device).set("pre_fec_ber", leaf.value)
    elif name != "last-change":
        samples.skip(name, leaf.value)


def _ports_by_module(interfaces: list[tuple[str, Leaf]]) -> dict[Component, Ports]:
    """Only an interface reports which component is its module, such as FPC0:PIC0:PORT1:Xcvr0."""
    channels = {
        (leaf.device, port): [lane_number(channel) for channel in leaf.value]
        for port, leaf in interfaces
        if leaf.path.endswith("/state/physical-channel") and isinstance(leaf.value, list)
    }
    ports: defaultdict[Component, Ports] = defaultdict(dict)
    for port, leaf in interfaces:
        if leaf.path.endswith("/state/transceiver"):
            ports[leaf.device, str(leaf.value)][port] = channels.get((leaf.device, port), [])
    return ports


def _read_transceivers(samples: Samples, leaves: list[Leaf], ports: dict[Component, Ports]) -> None:
    """Power supplies have `input-power` too, so only leaves below `transceiver` count."""
    modules = {_component(leaf) for leaf in leaves if "/transceiver/" in leaf.path}
    for leaf in leaves:
        if (module := _component(leaf)) not in modules:
            if module[1]:
                samples.skip("components that are no transceivers")
            continue
        served = ports.get(module) or {
            re.sub(r"(?i)[ _-]?(?:transceiver|xcvr)$", "", module[1]): []
        }
        lane = lane_number(leaf.keys.get("channel_index"))
        if lane is None and "channel_index" in leaf.keys:
            samples.skip("channels whose index is no lane number")
            continue
        for port, channels in served.items():
            sample = samples.of(port, leaf.ts, device=leaf.device)
            if len(served) == 1 or not channels:
                if len(served) > 1:
                    sample.cage, sample.lists = module[1], Lanes.MODULE
                _read_leaf(samples, sample, leaf, lane)
            elif lane is None or lane in channels:
                sample.lists = Lanes.OWN
                _read_leaf(
                    samples, sample, leaf, lane if lane is None else channels.index(lane) + 1
                )


def _read_leaf(samples: Samples, sample: Sample, leaf: Leaf, lane: int | None) -> None:
    parent, _, name = leaf.path.rpartition("/state/")
    if name in _MEDIA_TYPE:
        sample.set_media_type(str(leaf.value).replace("_", " "))
    column = (_OPTICS if "/transceiver" in parent else _COMPONENT).get(name)
    if "threshold" in parent:
        reading, _, bound = name.rpartition("-")
        if reading in _THRESHOLDS and str(leaf.keys.get("threshold_severity")).endswith("CRITICAL"):
            side: Side = "low" if bound == "lower" else "high"
            sample.set_threshold((_THRESHOLDS[reading], side), leaf.value)
    elif column in COUNTS and lane is None:
        samples.offer_count(sample, column, leaf.value, f"transceiver/{name}", len(_COUNTERS))
    elif column and column not in COUNTS:
        sample.set(column, leaf.value, lane)
    elif name != "index":
        samples.skip(name, leaf.value)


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

"""OpenConfig over gNMI: gnmic's `json`, `event` and `protojson` output, and plain path and value."""

import base64
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from flapcast.errors import RefusedError
from flapcast.sources.optics.documents import Object, dig, documents, entries, epoch_time, objects
from flapcast.sources.optics.ports import host_of, is_cabled
from flapcast.sources.optics.samples import Samples
from flapcast.sources.optics.terminal import Screen, Tool
from flapcast.sources.reader import Item, Record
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
_ELEMENT = re.compile(r"(?:[\w-]+:)?([\w-]+)((?:\[[^\]]*\])*)")
_KEY = re.compile(r"\[([\w-]+)=([^\]]*)\]")


class Leaf(NamedTuple):
    device: str | None
    ts: datetime | None
    path: str
    keys: Object
    """The keys of the lists along the path, under gnmic's names for them: `component_name`."""
    value: Any


def _read(screen: Screen) -> Iterator[Item]:
    try:
        leaves = [leaf for document in documents(screen) for leaf in _leaves(document)]
    except RecursionError as error:
        raise RefusedError("its values nest too deeply") from error
    samples = Samples()
    _take_transceivers(samples, leaves)
    interfaces = [
        (port, leaf)
        for leaf in leaves
        if (port := str(leaf.keys.get("interface_name", "")))
        and is_cabled(port)
        and "subinterface" not in leaf.path
    ]
    for port, leaf in interfaces:
        if leaf.path.endswith("state/counters/carrier-transitions"):
            samples.of(leaf.device, port, leaf.ts).set_transitions(leaf.value)
    yield from samples.all_items()
    yield from _events(interfaces)


def _leaves(document: Any) -> Iterator[Leaf]:
    for message in objects(document):
        body = message["update"] if isinstance(message.get("update"), dict) else message
        tags = entries(body.get("tags"))
        device = host_of(body.get("source") or tags.get("source") or dig(body, "prefix", "target"))
        ts = epoch_time(body.get("timestamp"))
        # The leaves of one sample are stamped a moment apart.
        root = Leaf(device, ts and ts.replace(microsecond=0), "", tags, None)
        root = _descend(root, body.get("prefix"))
        for path, value in entries(body.get("values")).items():
            yield from _flatten(_descend(root, path), value)
        for update in objects(body.get("updates") or body.get("update")):
            place = _descend(root, update.get("Path") or update.get("path"))
            for value in entries(update.get("values")).values() or [_value(update)]:
                yield from _flatten(place, value)


def _value(update: Object) -> Any:
    for kind, value in entries(update.get("val")).items():
        if kind not in ("jsonVal", "jsonIetfVal"):
            return value
        try:
            return json.loads(base64.b64decode(str(value)))
        except ValueError as error:
            raise RefusedError(f"a {kind} holds no JSON in base64; collect it again") from error
    return update.get("value")


def _descend(place: Leaf, path: Any) -> Leaf:
    if isinstance(path, str):
        steps = [(name, dict(_KEY.findall(keys))) for name, keys in _ELEMENT.findall(path)]
    else:
        elements = objects(dig(path, "elem"))
        steps = [(str(one.get("name")).split(":")[-1], entries(one.get("key"))) for one in elements]
    keys = {f"{name}_{key}": value for name, named in steps for key, value in named.items()}
    below = "".join(f"/{name}" for name, _ in steps)
    return place._replace(path=place.path + below, keys=place.keys | keys)


def _flatten(place: Leaf, value: Any) -> Iterator[Leaf]:
    if isinstance(value, list):
        name = place.path.rpartition("/")[2]
        for member in objects(value):
            keys = {f"{name}_{key}": member[key] for key in ("name", "index") if key in member}
            yield from _flatten(place._replace(keys=place.keys | keys), member)
    elif isinstance(value, dict) and "digits" in value:  # a Decimal64
        yield place._replace(value=f"{value['digits']}e-{value.get('precision', 0)}")
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten(_descend(place, key), member)
    else:
        yield place._replace(value=value)


def _take_transceivers(samples: Samples, leaves: list[Leaf]) -> None:
    """Power supplies have `input-power` too, so only leaves below `transceiver` count."""

    def component(leaf: Leaf) -> tuple[str | None, str]:
        return leaf.device, str(leaf.keys.get("component_name", ""))

    modules = {component(leaf) for leaf in leaves if "/transceiver/" in leaf.path}
    for leaf in leaves:
        above, _, name = leaf.path.rpartition("/state/")
        if component(leaf) not in modules or "threshold" in above:
            continue
        port = re.sub(r"(?i)[ _-]?(?:transceiver|xcvr)$", "", component(leaf)[1])
        sample = samples.of(leaf.device, port, leaf.ts)
        sample.floor_dbm = _FLOOR_DBM
        if name in _MEDIUM:
            sample.set_medium(str(leaf.value).replace("_", " "))
        if column := (_OPTICS if "/transceiver" in above else _COMPONENT).get(name):
            index = str(leaf.keys.get("channel_index"))
            sample.set(column, leaf.value, int(index) if re.fullmatch(r"\d\d?", index) else None)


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
            values = {"ts": at, "port": port, "state": state, "reason": "gNMI oper-status"}
            yield Record(EVENTS, None, values | ({"device": device} if device else {}))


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
    "gnmi",
    "OpenConfig over gNMI, as gnmic writes it",
    re.compile(
        r'"updates"\s*:\s*\[|"subscription-name"\s*:|"elem"\s*:\s*\['
        r'|"values"\s*:\s*\{\s*"[\w:/-]*(?:components|interfaces)/'
    ),
    _read,
    "it has no readings under /components/component/transceiver, "
    "and no changes under /interfaces/interface/state",
)

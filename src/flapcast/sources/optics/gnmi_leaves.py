"""gNMI messages as flat leaves: gnmic's `json`, `event` and `protojson`, and plain updates."""

import base64
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from flapcast.errors import RefusedError
from flapcast.sources.parsing.documents import Object, dig, entries, objects
from flapcast.sources.parsing.names import host_of
from flapcast.sources.timestamps import epoch_time

_ELEMENT = re.compile(r"(?:[\w-]+:)?([\w-]+)((?:\[[^\]]*\])*)")
_KEY = re.compile(r"\[([\w-]+)=([^\]]*)\]")


class Leaf(NamedTuple):
    device: str | None
    ts: datetime | None
    path: str
    keys: Object
    """The keys of the lists along the path, under gnmic's names for them: `component_name`."""
    value: Any


def leaves_of(document: Any) -> Iterator[Leaf]:
    for message in objects(document):
        body = message["update"] if isinstance(message.get("update"), dict) else message
        tags = {key.split(":")[-1]: tag for key, tag in entries(body.get("tags")).items()}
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

"""gNMI messages as flat leaves: gnmic's `json`, `event` and `protojson`, and plain updates."""

import base64
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from flapcast.errors import RefusedError
from flapcast.sources.parsing.documents import JsonDict, as_dict, as_dicts, dig
from flapcast.sources.parsing.names import host_name
from flapcast.sources.timestamps import parse_epoch

_ELEMENT = re.compile(r"(?:[\w-]+:)?([\w-]+)((?:\[[^\]]*\])*)")
_LIST_KEYS = ("name", "index", "severity")
_KEY = re.compile(r"\[([\w-]+)=([^\]]*)\]")


class Leaf(NamedTuple):
    device: str | None
    ts: datetime | None
    path: str
    keys: JsonDict
    """The keys of the lists along the path, under gnmic's names for them: `component_name`."""
    value: Any


def flatten_message(document: Any) -> Iterator[Leaf]:
    for message in as_dicts(document):
        body = message["update"] if isinstance(message.get("update"), dict) else message
        tags = {key.split(":")[-1]: tag for key, tag in as_dict(body.get("tags")).items()}
        target = body.get("source") or tags.get("source") or dig(body, "prefix", "target")
        ts = parse_epoch(body.get("timestamp"))
        # The leaves of one sample have slightly different timestamps.
        root = Leaf(host_name(target), ts and ts.replace(microsecond=0), "", tags, None)
        root = _descend(root, body.get("prefix"))
        for path, value in as_dict(body.get("values")).items():
            yield from _flatten(_descend(root, path), value)
        for update in as_dicts(body.get("updates") or body.get("update")):
            node = _descend(root, update.get("Path") or update.get("path"))
            for value in as_dict(update.get("values")).values() or [_value(update)]:
                yield from _flatten(node, value)


def _value(update: JsonDict) -> Any:
    for kind, value in as_dict(update.get("val")).items():
        if kind not in ("jsonVal", "jsonIetfVal"):
            return value
        try:
            return json.loads(base64.b64decode(str(value)))
        except ValueError as error:
            raise RefusedError(f"a {kind} holds no JSON in base64; collect it again") from error
    return update.get("value")


def _descend(node: Leaf, path: Any) -> Leaf:
    if isinstance(path, str):
        steps = [(name, dict(_KEY.findall(keys))) for name, keys in _ELEMENT.findall(path)]
    else:
        elements = as_dicts(dig(path, "elem"))
        steps = [
            (str(elem.get("name")).split(":")[-1], as_dict(elem.get("key"))) for elem in elements
        ]
    keys = {f"{name}_{key}": value for name, step_keys in steps for key, value in step_keys.items()}
    suffix = "".join(f"/{name}" for name, _ in steps)
    return node._replace(path=node.path + suffix, keys=node.keys | keys)


def _flatten(node: Leaf, value: Any) -> Iterator[Leaf]:
    if isinstance(value, list) and as_dicts(value):
        name = node.path.rpartition("/")[2]
        for member in as_dicts(value):
            keys = {f"{name}_{key}": member[key] for key in _LIST_KEYS if key in member}
            yield from _flatten(node._replace(keys=node.keys | keys), member)
    elif isinstance(value, dict) and "digits" in value:  # a Decimal64
        yield node._replace(value=f"{value['digits']}e-{value.get('precision', 0)}")
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten(_descend(node, key), member)
    else:
        yield node._replace(value=value)

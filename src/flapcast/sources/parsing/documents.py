"""JSON inside a command's output, and ways into it that survive another version's shape."""

import json
import re
from collections.abc import Iterator
from typing import Any

from flapcast.errors import RefusedError
from flapcast.sources.parsing.commands import Screen, screens
from flapcast.sources.reader import Source

Object = dict[str, Any]

_OPENING = r'[ \t]*(\{(?=\s*["}])|\[(?=\s*[{\]]))'
_ADJOINING = re.compile(_OPENING)
_ON_ITS_LINE = re.compile("^" + _OPENING, re.MULTILINE)
_DECODER = json.JSONDecoder()


def documents(screen: Screen, decoder: json.JSONDecoder = _DECODER) -> Iterator[Any]:
    """Every JSON document on the screen; text around them is passed over."""
    text, end = screen.text, 0
    while opening := _ADJOINING.match(text, end) or _ON_ITS_LINE.search(text, end):
        try:
            document, end = decoder.raw_decode(text, opening.start(1))
        except json.JSONDecodeError as error:
            raise RefusedError(
                f"line {screen.first_line + error.lineno - 1}: the JSON is damaged or cut short "
                f"({error.msg.lower()}); collect it again"
            ) from error
        except (RecursionError, ValueError) as error:
            raise RefusedError("its JSON nests too deeply or holds too long a number") from error
        yield document


def dig(node: Any, *keys: str) -> Any:
    """The value under these keys, or None."""
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def entries(node: Any) -> Object:
    return node if isinstance(node, dict) else {}


def objects(node: Any) -> list[Object]:
    """A list's objects. Several vendors leave the brackets off a list of one."""
    listed = node if isinstance(node, list) else [node]
    return [member for member in listed if isinstance(member, dict)]


def find(document: Any, key: str) -> Iterator[Any]:
    """The outermost values of a key, in order, whichever API's envelope is around them."""
    stack = [document]
    while stack:
        node = stack.pop()
        if isinstance(node, dict) and key in node:
            yield node[key]
        elif isinstance(node, dict | list):
            stack.extend(reversed(node.values() if isinstance(node, dict) else node))


def find_objects(document: Any, key: str) -> list[Object]:
    return [member for found in find(document, key) for member in objects(found)]


def all_documents(source: Source) -> Iterator[Any]:
    return (document for screen in screens(source) for document in documents(screen))

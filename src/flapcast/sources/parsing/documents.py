"""JSON inside a command's output, and accessors that tolerate other versions' layouts."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from flapcast.errors import RefusedError
from flapcast.sources.parsing.commands import CommandOutput, split_commands
from flapcast.sources.reader import Source

JsonDict = dict[str, Any]

_OPENING = r'[ \t]*(\{(?=\s*["}])|\[(?=\s*[{\]]))'
_OPENING_HERE = re.compile(_OPENING)
_OPENING_AT_LINE_START = re.compile("^" + _OPENING, re.MULTILINE)
_DECODER = json.JSONDecoder()


def split_json(
    output: CommandOutput, decoder: json.JSONDecoder = _DECODER
) -> tuple[list[Any], CommandOutput]:
    """Every JSON document in the output, and the text around them on its own line numbers."""
    text, end = output.text, 0
    documents, around = [], []
    while opening := _OPENING_HERE.match(text, end) or _OPENING_AT_LINE_START.search(text, end):
        around.append(text[end : opening.start()])
        try:
            document, end = decoder.raw_decode(text, opening.start(1))
        except json.JSONDecodeError as error:
            raise RefusedError(
                f"line {output.first_line + error.lineno - 1}: the JSON is damaged or cut short "
                f"({error.msg.lower()}); collect it again"
            ) from error
        except (RecursionError, ValueError) as error:
            raise RefusedError("its JSON nests too deeply or holds too long a number") from error
        documents.append(document)
        around.append("\n" * text.count("\n", opening.start(), end))
    return documents, replace(output, text="".join(around) + text[end:])


def parse_json(output: CommandOutput) -> list[Any]:
    return split_json(output)[0]


def dig(node: Any, *keys: str) -> Any:
    """The value under these keys, or None."""
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def as_dict(node: Any) -> JsonDict:
    return node if isinstance(node, dict) else {}


def as_dicts(node: Any) -> list[JsonDict]:
    """A list's objects. Several vendors leave the brackets off a list of one."""
    members = node if isinstance(node, list) else [node]
    return [member for member in members if isinstance(member, dict)]


def find(document: Any, key: str) -> Iterator[Any]:
    """The outermost values of a key, in order, whichever API's envelope is around them."""
    stack = [document]
    while stack:
        node = stack.pop()
        if isinstance(node, dict) and key in node:
            yield node[key]
        elif isinstance(node, dict | list):
            stack.extend(reversed(node.values() if isinstance(node, dict) else node))


def find_dicts(document: Any, key: str) -> list[JsonDict]:
    return [member for found in find(document, key) for member in as_dicts(found)]


def parse_json_file(source: Source) -> Iterator[Any]:
    return (document for output in split_commands(source) for document in parse_json(output))

"""Junos RPC replies. XML is converted to the layout of `| display json`."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from flapcast.errors import RefusedError
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.parsing.documents import JsonDict, as_dicts, find_dicts, parse_json

_ROOT = re.compile(r"^[ \t]*(?:<\?xml[^>]*>[ \t]*)?(<([\w:-]+)[\s>])", re.MULTILINE)
# A reply cut from its envelope has lost the declaration of this prefix.
_PREFIX = re.compile(r"(\s)junos:(?=[\w-]+=)")


def rpc_elements(output: CommandOutput, tag: str) -> list[JsonDict]:
    return find_dicts([*parse_json(output), *_xml_replies(output.text)], tag)


def rpc_text(element: JsonDict, tag: str) -> str:
    return "".join(str(child.get("data", "")) for child in as_dicts(element.get(tag))[:1]).strip()


def _xml_replies(text: str) -> Iterator[JsonDict]:
    end = 0
    while root := _ROOT.search(text, end):
        closing = f"</{root[2]}>"
        end = text.find(closing, root.end())
        end = len(text) if end < 0 else end + len(closing)
        try:
            element = ElementTree.fromstring(_PREFIX.sub(r"\1", text[root.start(1) : end]))
        except (ParseError, DefusedXmlException) as error:
            raise RefusedError(
                f"its XML is damaged or cut short ({error}); collect it again"
            ) from error
        yield {_name(element): [_as_json(element)]}


def _as_json(element: Element) -> JsonDict:
    node: JsonDict = {} if len(element) else {"data": element.text or ""}
    for child in element:
        node.setdefault(_name(child), []).append(_as_json(child))
    return node


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]

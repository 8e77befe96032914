"""Junos's structured replies. XML is given the shape that `| display json` has."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from flapcast.errors import RefusedError
from flapcast.sources.parsing.commands import Screen
from flapcast.sources.parsing.documents import Object, documents, find_objects, objects

_ROOT = re.compile(r"^[ \t]*(?:<\?xml[^>]*>[ \t]*)?(<([\w:-]+)[\s>])", re.MULTILINE)
# A reply cut from its envelope has lost the declaration of this prefix.
_PREFIX = re.compile(r"(\s)junos:(?=[\w-]+=)")


def elements(screen: Screen, tag: str) -> list[Object]:
    return find_objects([*documents(screen), *_xml_replies(screen.text)], tag)


def leaf(element: Object, tag: str) -> str:
    return "".join(str(child.get("data", "")) for child in objects(element.get(tag))[:1]).strip()


def _xml_replies(text: str) -> Iterator[Object]:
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


def _as_json(element: Element) -> Object:
    node: Object = {} if len(element) else {"data": element.text or ""}
    for child in element:
        node.setdefault(_name(child), []).append(_as_json(child))
    return node


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]

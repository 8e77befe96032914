"""Junos `show interfaces diagnostics optics`, as text, XML or JSON."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from flapcast.errors import RefusedError
from flapcast.sources.optics.documents import Object, documents, find, objects
from flapcast.sources.optics.samples import NO_DIAGNOSTICS, Sample
from flapcast.sources.optics.terminal import Screen, Tool
from flapcast.sources.reader import Item

_LABELS = {
    "Module temperature": "temperature_c",
    "Module voltage": "voltage_v",
    "Laser bias current": "bias_ma",
    "Laser output power": "tx_power_dbm",
    "Tx power": "tx_power_dbm",
    "Laser receiver power": "rx_power_dbm",
    "Laser rx power": "rx_power_dbm",
    "Receiver signal average optical power": "rx_power_dbm",
    "Rx power (total)": "rx_power_dbm",
}
_TAGS = {
    "module-temperature": "temperature_c",
    "module-voltage": "voltage_v",
    "laser-bias-current": "bias_ma",
    "laser-output-power-dbm": "tx_power_dbm",
    "laser-rx-optical-power-dbm": "rx_power_dbm",
    "rx-signal-avg-optical-power-dbm": "rx_power_dbm",
}
_LANE = re.compile(r"Lane +(\d{1,2})")
_ROOT = re.compile(r"^\s*(<([\w:-]+)[\s>])", re.MULTILINE)


def replies(screen: Screen) -> Iterator[Any]:
    """The screen's JSON, and its XML in the shape that `| display json` would have given."""
    yield from documents(screen)
    text, end = screen.text, 0
    while root := _ROOT.search(text, end):
        closing = f"</{root[2]}>"
        end = text.find(closing, root.end())
        end = len(text) if end < 0 else end + len(closing)
        try:
            element = ElementTree.fromstring(_PREFIX.sub(r"\1", text[root.start(1) : end]))
            reply = {element.tag.rpartition("}")[2]: [_as_json(element)]}
        except (ParseError, DefusedXmlException, RecursionError) as error:
            raise RefusedError(
                f"its XML is damaged or cut short ({error}); collect it again"
            ) from error
        yield reply


# A reply cut from its envelope has lost the declaration of this prefix.
_PREFIX = re.compile(r"(\s)junos:(?=[\w-]+=)")


def _as_json(element: Element) -> Object:
    node: Object = {} if len(element) else {"data": element.text or ""}
    for child in element:
        siblings = node.setdefault(child.tag.rpartition("}")[2], [])
        siblings.append(_as_json(child))
    return node


def leaf(node: Object, tag: str) -> str:
    return "".join(str(child.get("data", "")) for child in objects(node.get(tag))[:1]).strip()


def _read(screen: Screen) -> Iterator[Item]:
    samples = [
        _reply_sample(screen, interface)
        for found in find(list(replies(screen)), "physical-interface")
        for interface in objects(found)
    ]
    for sample in samples or _text_samples(screen):
        yield from sample.items(first_lane=0)


def _reply_sample(screen: Screen, interface: Object) -> Sample:
    sample = Sample(screen.device, leaf(interface, "name"))
    for module in objects(interface.get("optics-diagnostics")):
        for node in (module, *objects(module.get("optics-diagnostics-lane-values"))):
            index = leaf(node, "lane-index")
            for tag, column in _TAGS.items():
                sample.set(column, leaf(node, tag), int(index) if index.isdecimal() else None)
    return sample


def _text_samples(screen: Screen) -> list[Sample]:
    samples: list[Sample] = []
    lane = None
    for number, line in screen.lines():
        label, _, value = (part.strip() for part in line.partition(":"))
        if label == "Physical interface":
            samples.append(Sample(screen.device, value.partition(",")[0], line=number))
            lane = None
        elif found := _LANE.fullmatch(line):
            lane = int(found[1])
        elif samples and label in _LABELS:
            samples[-1].set(_LABELS[label], value, lane)
    return samples


JUNOS = Tool(
    "junos",
    "Junos show interfaces diagnostics optics, text, XML or JSON",
    re.compile(r'[<"]optics-diagnostics[\s>"]|Physical interface: \S+\s*\n'),
    _read,
    NO_DIAGNOSTICS,
)

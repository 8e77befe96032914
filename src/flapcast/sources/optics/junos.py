"""Junos `show interfaces diagnostics optics`, as text, XML or JSON."""

import re
from collections.abc import Iterator

from flapcast.sources.optics.samples import NO_DIAGNOSTICS, Sample
from flapcast.sources.parsing.commands import CommandOutput, command_format
from flapcast.sources.parsing.documents import JsonDict, as_dicts
from flapcast.sources.parsing.junos_rpc import rpc_elements, rpc_text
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


@command_format(
    marker=r'<optics-diagnostics[\s>]|"optics-diagnostics" *:|^ *Physical interface: \S+\s*$',
    empty_hint=NO_DIAGNOSTICS,
    once_per_run=r"Physical interface: \S+|<name>[^<]+</name>\s*<optics-diagnostics",
)
def junos(output: CommandOutput) -> Iterator[Item]:
    samples = [_reply_sample(output, port) for port in rpc_elements(output, "physical-interface")]
    for sample in samples or _text_samples(output):
        yield from sample.to_items(first_lane=0)


def _reply_sample(output: CommandOutput, interface: JsonDict) -> Sample:
    sample = Sample(output.device, rpc_text(interface, "name"))
    for module in as_dicts(interface.get("optics-diagnostics")):
        for node in (module, *as_dicts(module.get("optics-diagnostics-lane-values"))):
            index = rpc_text(node, "lane-index")
            for tag, column in _TAGS.items():
                sample.set(column, rpc_text(node, tag), int(index) if index.isdecimal() else None)
    return sample


def _text_samples(output: CommandOutput) -> list[Sample]:
    samples: list[Sample] = []
    lane = None
    for number, line in output.lines():
        label, _, value = (part.strip() for part in line.partition(":"))
        if label == "Physical interface":
            samples.append(Sample(output.device, value.partition(",")[0], line=number))
            lane = None
        elif found := _LANE.fullmatch(line):
            lane = int(found[1])
        elif samples and label in _LABELS:
            samples[-1].set(_LABELS[label], value, lane)
    return samples

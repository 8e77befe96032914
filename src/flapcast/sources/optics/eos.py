"""Arista EOS: `show interfaces transceiver` in its forms, `phy detail` and link changes."""

import re
from collections.abc import Iterator

from flapcast.sources.optics.quantities import lane_number, link_profile
from flapcast.sources.optics.samples import NO_DIAGNOSTICS, Sample, Samples
from flapcast.sources.parsing.commands import CommandOutput, command_format
from flapcast.sources.parsing.documents import JsonDict, as_dict, as_dicts, dig, find, parse_json
from flapcast.sources.parsing.names import is_cabled
from flapcast.sources.reader import Item, Unread
from flapcast.sources.timestamps import parse_epoch

_FLOOR_DBM = -30.0
_JSON_KEYS = {
    "temperature": "temperature_c",
    "voltage": "voltage_v",
    "txBias": "bias_ma",
    "txPower": "tx_power_dbm",
    "rxPower": "rx_power_dbm",
    "preFecBERCurr": "pre_fec_ber",
    "snr": "snr_db",
}
_SUMMARY = ("temperature_c", "voltage_v", "bias_ma", "tx_power_dbm", "rx_power_dbm")
_TITLES = dict(
    zip(("temperature", "voltage", "current", "tx power", "rx power"), _SUMMARY, strict=True)
)
_DETAIL_TITLE = re.compile(r"(\w[\w ]*?)\s+Threshold\s+Threshold")
_ROW = re.compile(r"(Et\w*?\d[\d/]*)\s+(.*)")
_FLAGS = {"++", "+", "-", "--"}

_BLOCK = re.compile(r"(Ethernet[\d/]+)|Port (\d[\d/]*)")
_LABELS = {
    "Temperature": "temperature_c",
    "Voltage": "voltage_v",
    "TX bias current": "bias_ma",
    "Optical TX power": "tx_power_dbm",
    "Optical RX power": "rx_power_dbm",
    "FEC corrected codewords": "fec_corrected",
    "FEC uncorrected codewords": "fec_uncorrectable",
    "Pre-FEC bit error rate": "pre_fec_ber",
}
_LABELLED = re.compile(rf"({'|'.join(_LABELS)})(?:\s+(\S+).*)?")
_CHANNEL = re.compile(r"Channel\s+(\d{1,2})\s+(\S+)")


@command_format(
    marker=r'"(?:vendorSn|interfacePhyStatuses|linkStatusChanges)"\s*:'
    r'|"interfaces"\s*:\s*\{\s*"(?:Ethernet|Management)'
    r"|^ *Port +\(Celsius\) +\((?:Volts|Celsius)\)"
    r"|^ +(?:Optical RX power|FEC corrected codewords)(?:\s|$)",
    empty_hint=NO_DIAGNOSTICS,
    once_per_run=r"^Et\S+(?= .* ago *$)",
)
def eos(output: CommandOutput) -> Iterator[Item]:
    samples = Samples(_FLOOR_DBM)
    replies = list(parse_json(output))
    for key, read in (("interfaces", _read_interface), ("interfacePhyStatuses", _read_phy)):
        for ports in find(replies, key):
            for port, fields in as_dict(ports).items():
                if is_cabled(port):
                    ts = parse_epoch(dig(fields, "updateTime"))
                    read(samples.get_or_add(output.device, port, ts), as_dict(fields))
    if not replies:
        yield from _read_tables(samples, output)
        _read_blocks(samples, output)
    yield from samples.to_items()


def _read_interface(sample: Sample, fields: JsonDict) -> None:
    sample.set_media_type(fields.get("mediaType"))
    sample.set("serial", fields.get("vendorSn"))
    sample.set_transitions(dig(fields, "interfaceCounters", "linkStatusChanges"))
    for key, column in _JSON_KEYS.items():
        sample.set(column, fields.get(key))
        for channel, raw in as_dict(dig(fields, "parameters", key, "channels")).items():
            sample.set(column, raw, lane_number(channel))


def _read_phy(sample: Sample, fields: JsonDict) -> None:
    sample.set_transitions(dig(fields, "interfaceState", "changes"))
    for phy in as_dicts(fields.get("phyStatuses")):
        if dig(phy, "description", "location") == "system":  # a gearbox's side towards the chip
            continue
        sample.set("pre_fec_ber", dig(phy, "preFecBer", "value"))
        sample.set("fec_corrected", dig(phy, "fec", "correctedCodewords", "value"))
        sample.set("fec_uncorrectable", dig(phy, "fec", "uncorrectedCodewords", "value"))
        sample.set("profile", link_profile(phy.get("operSpeed"), dig(phy, "fec", "codewordSize")))


def _read_tables(samples: Samples, output: CommandOutput) -> Iterator[Unread]:
    """The summary has a column for each quantity; `detail` has a table for each."""
    columns: tuple[str, ...] = ()
    for number, line in output.lines():
        if re.match(r"Port\s+\(Celsius\)\s+\(Volts\)", line):
            columns = _SUMMARY
        elif title := _DETAIL_TITLE.match(line):
            column = _TITLES.get(title[1].lower())
            columns = (column,) if column else ()
        elif columns and (row := _ROW.fullmatch(line)):
            cells = [cell for cell in row[2].split() if cell not in _FLAGS]
            if len(cells) < len(columns):
                yield Unread(number, line, f"expected {len(columns)} readings")
                continue
            sample = samples.get_or_add(output.device, row[1], None, number)
            for column, cell in zip(columns, cells, strict=False):
                sample.set(column, cell)


def _read_blocks(samples: Samples, output: CommandOutput) -> None:
    """`dom` and `phy detail` print a block for each port, with channels under their label."""
    sample, column = None, None
    for number, line in output.lines():
        if block := _BLOCK.fullmatch(line):
            port = block[1] or f"Ethernet{block[2]}"
            sample = samples.get_or_add(output.device, port, None, number)
        elif channel := _CHANNEL.match(line):
            if sample and column:
                sample.set(column, channel[2], int(channel[1]))
        elif labelled := _LABELLED.fullmatch(line):
            column = _LABELS[labelled[1]]
            if sample:
                sample.set(column, labelled[2])
        else:
            column = None

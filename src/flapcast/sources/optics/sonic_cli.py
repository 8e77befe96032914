"""SONiC's `show interfaces`: `transceiver eeprom --dom`, `counters fec-*` and `flap`."""

import re
from collections.abc import Iterator

from flapcast.sources.optics.sample import (
    NO_DIAGNOSTICS,
    TRANSITIONS,
    Lanes,
    Sample,
)
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.command_formats import command_format
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.reader import Item, Unread
from flapcast.tables.inputs import FEC_BINS

_PORT = re.compile(r"(\S+): SFP EEPROM")
_LABELS = {
    "Vendor Name": "vendor",
    "Vendor PN": "part_number",
    "Vendor SN": "serial",
    "Vendor Date Code(YYYY-MM-DD Lot)": "date_code",
    "Active Firmware": "firmware",
    "Active Firmware Version": "firmware",
    "Temperature": "temperature_c",
    "Vcc": "voltage_v",
}
_MEDIA_TYPE = ("Connector", "Identifier", "Media Interface Technology", "Specification compliance")
_PER_LANE = {"rxpower": "rx_power_dbm", "txpower": "tx_power_dbm", "txbias": "bias_ma"}
_LANE_LABEL = re.compile(r"(?:TX|RX(?!\d*Bias))(\d{0,2})(?:Power|Bias)", re.IGNORECASE)

_BINS = {f"BIN{errors}": name for errors, name in enumerate(FEC_BINS)}
_HEADINGS = {
    "FEC_CORR": "fec_corrected",
    "FEC_UNCORR": "fec_uncorrectable",
    "FEC_SYMBOL_ERR": "symbol_errors",
    "FEC_PRE_BER": "pre_fec_ber",
    **_BINS,
}
_HEADER = re.compile(r"IFACE\s|Interface\s+Flap Count")
_BIN_ROW = re.compile(r"(BIN\d+):?\s+(\S+)")
_ROW = re.compile(r"Ethernet\S+\s")


@command_format(
    marker=r"^ *(?:[\w/-]+: SFP EEPROM|IFACE +(?:STATE +)?(?:FEC_CORR|BIN0)"
    r"|Symbol Errors Per Codeword|Interface +Flap Count)",
    empty_hint=f"{NO_DIAGNOSTICS}, or the platform keeps no FEC counters",
    once_per_run=r"^[\w/-]+: SFP EEPROM|IFACE .*",
)
def sonic_cli(output: CommandOutput) -> Iterator[Item]:
    samples = Samples(output, Lanes.MODULE)
    _read_eeprom(samples, output)
    yield from _read_tables(samples, output)
    yield from samples.to_items()


def _read_eeprom(samples: Samples, output: CommandOutput) -> None:
    sample = None
    for number, line in output.lines():
        label, _, value = (part.strip() for part in line.partition(":"))
        if port := _PORT.match(line):
            sample = samples.of(port[1], line=number)
        elif sample is None:
            continue
        elif label in _LABELS:
            sample.set(_LABELS[label], value)
        elif label in _MEDIA_TYPE:
            sample.set_media_type(value)
        elif label == "Media Lane Count":
            sample.set_lane_count(value)
        elif lane := _LANE_LABEL.fullmatch(label):
            # A lane without light may be left out, so its number comes from the label.
            sample.set(_PER_LANE[re.sub(r"\d", "", label).lower()], value, int(lane[1] or 1))
        else:
            samples.set_other(sample, label, value)


def _read_tables(samples: Samples, output: CommandOutput) -> Iterator[Unread]:
    """Releases add columns, so cells are found by their heading."""
    headings: list[str] = []
    above = ""
    for number, line in output.lines():
        if _HEADER.match(line):
            headings = line.replace("Flap Count", "FLAPS").split()
        elif line.startswith("---") and not _HEADER.match(above):  # another command's table
            headings = []
        elif (row := _BIN_ROW.fullmatch(line)) and row[1] in _BINS:
            port = output.argument(r"(Ethernet\S+)")
            samples.of(port, line=number).set(_BINS[row[1]], row[2])
        elif headings and _ROW.match(line):
            cells = dict(zip(headings, line.split(), strict=False))
            if missing := [name for name in headings if name in _HEADINGS and name not in cells]:
                yield Unread(number, line, f"expected a value under {missing[0]}")
            else:
                _read_row(samples, samples.of(cells[headings[0]], line=number), cells)
        above = line


def _read_row(samples: Samples, sample: Sample, cells: dict[str, str]) -> None:
    for heading, column in _HEADINGS.items():
        sample.set(column, cells.get(heading))
    if cells.get("FLAPS", "Never") != "Never":
        sample.set("link_downs", cells["FLAPS"], unit=TRANSITIONS)
    for heading in cells.keys() - _HEADINGS.keys():
        if heading.isupper() and heading != "FLAPS":
            samples.skip(heading, cells[heading])

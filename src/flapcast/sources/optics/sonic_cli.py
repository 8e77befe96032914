"""SONiC's `show interfaces`: `transceiver eeprom --dom`, `counters fec-*` and `flap`."""

import re
from collections.abc import Iterator

from flapcast.sources.optics.samples import NO_DIAGNOSTICS, Sample, Samples
from flapcast.sources.parsing.commands import CommandOutput, command_format
from flapcast.sources.reader import Item, Unread
from flapcast.tables.inputs import FEC_BINS

_PORT = re.compile(r"(\S+): SFP EEPROM")
_LABELS = {
    "Vendor Name": "vendor",
    "Vendor PN": "part_number",
    "Vendor SN": "serial",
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
_BIN_ROW = re.compile(r"(BIN\d+):?\s+(\S+)")
_ROW = re.compile(r"Ethernet\S+\s")


@command_format(
    marker=r"^ *(?:[\w/-]+: SFP EEPROM|IFACE +(?:STATE +)?(?:FEC_CORR|BIN0)"
    r"|Symbol Errors Per Codeword|Interface +Flap Count)",
    empty_hint=f"{NO_DIAGNOSTICS}, or the platform keeps no FEC counters",
    once_per_run=r"^[\w/-]+: SFP EEPROM|IFACE .*",
)
def sonic_cli(output: CommandOutput) -> Iterator[Item]:
    samples = Samples()
    _read_eeprom(samples, output)
    yield from _read_tables(samples, output)
    yield from samples.to_items()


def _read_eeprom(samples: Samples, output: CommandOutput) -> None:
    sample = None
    for number, line in output.lines():
        label, _, value = (part.strip() for part in line.partition(":"))
        if port := _PORT.match(line):
            sample = samples.get_or_add(output.device, port[1], None, number)
        elif sample is None:
            continue
        elif label in _LABELS:
            sample.set(_LABELS[label], value)
        elif label in _MEDIA_TYPE:
            sample.set_media_type(value)
        elif lane := _LANE_LABEL.fullmatch(label):
            # A lane without light may be left out, so its number comes from the label.
            sample.set(_PER_LANE[re.sub(r"\d", "", label).lower()], value, int(lane[1] or 1))


def _read_tables(samples: Samples, output: CommandOutput) -> Iterator[Unread]:
    """Releases add columns, so cells are found by their heading."""
    headings: list[str] = []
    for number, line in output.lines():
        if re.match(r"IFACE\s|Interface\s+Flap Count", line):
            headings = line.replace("Flap Count", "FLAPS").split()
        elif (row := _BIN_ROW.fullmatch(line)) and row[1] in _BINS:
            port = output.argument(r"(Ethernet\S+)")
            samples.get_or_add(output.device, port, None, number).set(_BINS[row[1]], row[2])
        elif headings and _ROW.match(line):
            cells = dict(zip(headings, line.split(), strict=False))
            if missing := [name for name in headings if name in _HEADINGS and name not in cells]:
                yield Unread(number, line, f"expected a value under {missing[0]}")
            else:
                sample = samples.get_or_add(output.device, cells[headings[0]], None, number)
                _read_row(sample, cells)


def _read_row(sample: Sample, cells: dict[str, str]) -> None:
    for heading, column in _HEADINGS.items():
        sample.set(column, cells.get(heading))
    if cells.get("FLAPS", "Never") != "Never":
        sample.set_transitions(cells["FLAPS"])

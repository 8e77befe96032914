"""Dumps of SONiC's STATE_DB, APPL_DB and COUNTERS_DB, flat or as redis-dump writes them."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from flapcast.sources.optics.samples import NO_DIAGNOSTICS, Sample, Samples
from flapcast.sources.parsing.commands import CommandOutput, command_format
from flapcast.sources.parsing.documents import JsonDict, as_dict, parse_json
from flapcast.sources.reader import Item, alias_record
from flapcast.tables.inputs import FEC_BINS

log = logging.getLogger(__name__)

Tables = defaultdict[str, defaultdict[str, JsonDict]]

_INFO = {"manufacturer": "vendor", "model": "part_number", "serial": "serial"}
_INFO |= {"manufacturename": "vendor", "modelname": "part_number", "serialnum": "serial"}
_INFO |= {"active_firmware": "firmware"}
_MEDIA_TYPE = ("type", "connector", "media_interface_technology", "specification_compliance")
_MODULE = {"temperature": "temperature_c", "voltage": "voltage_v"}
_PER_LANE = {
    "rx_power_dbm": re.compile(r"rx(\d{1,2})power"),
    "tx_power_dbm": re.compile(r"tx(\d{1,2})power"),
    "bias_ma": re.compile(r"tx(\d{1,2})bias"),
    "pre_fec_ber": re.compile(r"prefec_ber_curr_media_input(\d{1,2})"),
    "snr_db": re.compile(r"esnr_media_input(\d{1,2})"),
}
_STAT = "SAI_PORT_STAT_IF_IN_FEC_"
_COUNTERS = {
    f"{_STAT}CORRECTABLE_FRAMES": "fec_corrected",
    f"{_STAT}NOT_CORRECTABLE_FRAMES": "fec_uncorrectable",
    f"{_STAT}SYMBOL_ERRORS": "symbol_errors",
    "SAI_PORT_STAT_LLR_TX_REPLAY": "retries",
    "FEC_PRE_BER": "pre_fec_ber",
    **{f"{_STAT}CODEWORD_ERRORS_S{errors}": name for errors, name in enumerate(FEC_BINS)},
}
_NAME_MAP = "COUNTERS_PORT_NAME_MAP"


@command_format(
    marker=r'\{\s*"(?:[A-Z][A-Z_]+[|:][^"\n]*|COUNTERS_\w+_MAP)"\s*:\s*\{'
    r'|"TRANSCEIVER_\w+\||"expireat"\s*:',
    empty_hint=f"{NO_DIAGNOSTICS}, "
    "or the dump has no TRANSCEIVER_DOM_SENSOR, PORT_TABLE or COUNTERS keys",
    once_per_run=r'"(?:TRANSCEIVER_DOM_SENSOR\||COUNTERS:oid)[^"]+"(?=\s*:)',
)
def sonic_db(output: CommandOutput) -> Iterator[Item]:
    tables = _tables(output)
    for sample in _modules(output, tables):
        yield from sample.to_items()
    yield from _counters(output, tables).to_items()
    if not (tables["COUNTERS"] or tables["RATES"]):
        for port, oid in tables[_NAME_MAP][""].items():
            device = output.require_device()
            yield alias_record(None, (device, str(oid)), (device, port))


def _tables(output: CommandOutput) -> Tables:
    """Several databases may follow each other in one file; a table's rows are merged."""
    tables: Tables = defaultdict(lambda: defaultdict(dict))
    for document in parse_json(output):
        for key, entry in as_dict(document).items():
            table, _, name = key.replace("|", ":", 1).partition(":")
            fields = as_dict(entry)
            tables[table][name] |= as_dict(fields.get("value")) or fields
    return tables


def _modules(output: CommandOutput, tables: Tables) -> Iterator[Sample]:
    names = ("INFO", "FIRMWARE_INFO", "VDM_REAL_VALUE", "DOM_SENSOR")
    modules: defaultdict[str, JsonDict] = defaultdict(dict)
    for name in names:
        for port, fields in tables[f"TRANSCEIVER_{name}"].items():
            modules[port] |= fields
    siblings = _breakouts(tables["PORT_TABLE"])
    for port in dict.fromkeys([*modules, *siblings]):
        # Only the first port of a breakout holds the readings, and it holds every lane.
        widths = siblings.get(port, {port: 1})
        fields = modules.get(next(iter(widths)), {}) | modules.get(port, {})
        sample = _module(output, port, fields)
        if len(widths) > 1:
            _keep_own_lanes(sample, port, widths, fields)
        yield sample


def _module(output: CommandOutput, port: str, fields: JsonDict) -> Sample:
    sample = Sample(output.device, port, _time(fields.get("last_update_time")))
    for key in _MEDIA_TYPE:
        sample.set_media_type(fields.get(key))
    for key, column in (_INFO | _MODULE).items():
        sample.set(column, fields.get(key))
    for key, raw in fields.items():
        for column, pattern in _PER_LANE.items():
            if lane := pattern.fullmatch(key):
                sample.set(column, raw, int(lane[1]))
    return sample


def _time(text: Any) -> datetime | None:
    try:
        return datetime.strptime(str(text), "%a %b %d %X %Y").replace(tzinfo=UTC)
    except ValueError:
        return None


def _breakouts(ports: dict[str, JsonDict]) -> dict[str, dict[str, int]]:
    """For each port of a shared cage, the cage's ports in lane order, with their lane counts."""
    cages = defaultdict(list)
    for port, fields in ports.items():
        lanes = [int(lane) for lane in re.findall(r"\d{1,6}", str(fields.get("lanes")))]
        if lanes and "index" in fields:
            cages[str(fields["index"])].append((min(lanes), port, len(lanes)))
    shared = [{port: width for _, port, width in sorted(cage)} for cage in cages.values()]
    return {port: widths for widths in shared if len(widths) > 1 for port in widths}


def _keep_own_lanes(sample: Sample, port: str, widths: dict[str, int], fields: JsonDict) -> None:
    """Ports take optical lanes in proportion to their electrical lanes, which may be unequal."""
    media, host = (str(fields.get(f"{side}_lane_count")) for side in ("media", "host"))
    if not (re.fullmatch("[1-9]", media) and re.fullmatch("[1-9]", host)):
        media, host = str(max(sample.lanes, default=0)), str(sum(widths.values()))
    before = sum(list(widths.values())[: list(widths).index(port)])
    start, stop = (lanes * int(media) // int(host) for lanes in (before, before + widths[port]))
    sample.lanes = {
        lane - start: values
        for lane, values in sample.lanes.items()
        if start < lane <= max(stop, start + 1)
    }


def _counters(output: CommandOutput, tables: Tables) -> Samples:
    samples = Samples()
    ports = {str(oid): port for port, oid in tables[_NAME_MAP][""].items()}
    for oid, fields in (*tables["COUNTERS"].items(), *tables["RATES"].items()):
        # Beside a map, an id that it leaves out is a queue, or a port inside the chassis.
        port = ports.get(oid) if ports else oid
        for key, column in _COUNTERS.items():
            if port and key in fields:
                samples.get_or_add(output.device, port, None).set(column, fields[key])
    if samples and not ports:
        advice = f"read a dump of {_NAME_MAP} from the same switch to join them"
        log.warning("%s names its ports by object id; %s", output.source.path, advice)
    for port, fields in tables["TRANSCEIVER_PM"].items():
        sample = samples.get_or_add(output.device, port, None)
        sample.set("pre_fec_ber", fields.get("prefec_ber_avg"))
        sample.set("profile", "coherent")
    for port, fields in tables["PORT_TABLE"].items():
        sample = samples.get_or_add(output.device, port, None)
        sample.set_transitions(fields.get("flap_count"))
        if "profile" not in sample.counters:
            sample.set("profile", _profile(fields))
    return samples


def _profile(fields: JsonDict) -> str | None:
    """`rs` is RS(528,514) on 25G lanes, and RS(544,514) on the faster PAM4 ones."""
    speed_mbps, lanes = str(fields.get("speed")), str(fields.get("lanes", ""))
    if fields.get("fec") != "rs" or not lanes or not re.fullmatch(r"\d{1,9}", speed_mbps):
        return None
    return "rs528" if int(speed_mbps) / len(lanes.split(",")) <= 25_000 else "rs544"

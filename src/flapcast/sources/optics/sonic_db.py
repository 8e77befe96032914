"""Dumps of SONiC's STATE_DB, APPL_DB and COUNTERS_DB, flat or as redis-dump writes them."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any, NamedTuple

from flapcast.sources.optics.padding import last_lane_in_use, power_of_two
from flapcast.sources.optics.quantities import is_missing, lane_number
from flapcast.sources.optics.sample import (
    NO_DIAGNOSTICS,
    TRANSITIONS,
    Lanes,
    Sample,
)
from flapcast.sources.optics.samples import Samples
from flapcast.sources.parsing.command_formats import command_format
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.parsing.documents import JsonDict, as_dict, parse_json
from flapcast.sources.parsing.redis_cli import BARE_READINGS, HGETALL
from flapcast.sources.reader import Item, Unused, alias_record
from flapcast.tables.inputs import FEC_BINS

log = logging.getLogger(__name__)

Tables = defaultdict[str, defaultdict[str, JsonDict]]

_MODULE_TABLES = [
    f"TRANSCEIVER_{name}"
    for name in ("INFO", "FIRMWARE_INFO", "VDM_REAL_VALUE", "DOM_THRESHOLD", "DOM_SENSOR")
]
_NAME_MAP = "COUNTERS_PORT_NAME_MAP"
_TABLES = {*_MODULE_TABLES, _NAME_MAP, "TRANSCEIVER_PM", "PORT_TABLE", "COUNTERS", "RATES"}
_PER_MODULE = {
    "manufacturer": "vendor",
    "model": "part_number",
    "serial": "serial",
    "manufacturename": "vendor",
    "modelname": "part_number",
    "serialnum": "serial",
    "vendor_date": "date_code",
    "active_firmware": "firmware",
    "temperature": "temperature_c",
    "voltage": "voltage_v",
}
_MEDIA_TYPE = ("type", "connector", "media_interface_technology", "specification_compliance")
_PER_LANE = {
    "rx{}power": "rx_power_dbm",
    "tx{}power": "tx_power_dbm",
    "tx{}bias": "bias_ma",
    "prefec_ber_curr_media_input{}": "pre_fec_ber",
    "esnr_media_input{}": "snr_db",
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


class Subport(NamedTuple):
    first_host_lane: int
    port: str
    host_lanes: int
    enabled: bool


@command_format(
    marker=r'\{\s*"(?:[A-Z][A-Z_]+[|:][^"\n]*|COUNTERS_\w+_MAP)"\s*:\s*\{'
    r'|"TRANSCEIVER_\w+\||"expireat"\s*:'
    rf"|^\S*[#$>] .*{HGETALL}|{BARE_READINGS}",
    empty_hint=f"{NO_DIAGNOSTICS}, "
    "or the dump has no TRANSCEIVER_DOM_SENSOR, PORT_TABLE or COUNTERS keys",
    once_per_run=r'"(?:TRANSCEIVER_DOM_SENSOR\||COUNTERS:oid)[^"]+"(?=\s*:)',
)
def sonic_db(output: CommandOutput) -> Iterator[Item]:
    tables = _tables(output)
    samples = Samples(output, Lanes.OWN)
    _read_modules(samples, tables)
    _read_counters(samples, tables, output)
    yield from samples.to_items()
    yield from (Unused(name) for name in tables.keys() - _TABLES)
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


def _read_modules(samples: Samples, tables: Tables) -> None:
    modules: defaultdict[str, JsonDict] = defaultdict(dict)
    for name in _MODULE_TABLES:
        for port, fields in tables[name].items():
            modules[port] |= fields
    cages = _breakouts(tables["PORT_TABLE"])
    for port in dict.fromkeys([*modules, *cages]):
        # Only the first port of a breakout holds the readings, and it holds every lane.
        cage = cages.get(port, [])
        fields = modules.get(cage[0].port if cage else port, {}) | modules.get(port, {})
        sample = samples.of(port, _time(fields.get("last_update_time")))
        _read_module(samples, sample, fields)
        if cage:
            _keep_own_lanes(sample, cage, fields)
        else:
            sample.set_lane_count(fields.get("media_lane_count"))
            sample.lists = Lanes.MODULE


def _read_module(samples: Samples, sample: Sample, fields: JsonDict) -> None:
    for key in _MEDIA_TYPE:
        sample.set_media_type(fields.get(key))
    for key, raw in fields.items():
        stem, lane = re.sub(r"\d{1,2}", "{}", key), re.search(r"\d{1,2}", key)
        if key in _PER_MODULE:
            sample.set(_PER_MODULE[key], raw)
        elif lane and stem in _PER_LANE:
            sample.set(_PER_LANE[stem], raw, int(lane[0]))
        elif not key.endswith("_lane_count"):
            samples.set_other(sample, key, raw)


def _time(text: Any) -> datetime | None:
    try:
        return datetime.strptime(str(text), "%a %b %d %X %Y").replace(tzinfo=UTC)
    except ValueError:
        return None


def _breakouts(ports: dict[str, JsonDict]) -> dict[str, list[Subport]]:
    """For each port of a shared cage, the cage's ports in lane order."""
    cages = defaultdict(list)
    for port, fields in ports.items():
        lanes = [int(lane) for lane in re.findall(r"\d{1,6}", str(fields.get("lanes")))]
        if lanes and "index" in fields:
            enabled = fields.get("admin_status") != "down"
            cages[str(fields["index"])].append(Subport(min(lanes), port, len(lanes), enabled))
    return {each.port: sorted(cage) for cage in cages.values() if len(cage) > 1 for each in cage}


def _keep_own_lanes(sample: Sample, cage: list[Subport], fields: JsonDict) -> None:
    """Ports take optical lanes in proportion to their electrical lanes, which may be unequal."""
    ends = list(accumulate(subport.host_lanes for subport in cage))
    media, host = (lane_number(fields.get(f"{side}_lane_count")) for side in ("media", "host"))
    if not (media and host):
        # The lanes in use are those of the enabled ports, since a shut port's lasers are off.
        host = ends[-1]
        enabled = [end for end, subport in zip(ends, cage, strict=True) if subport.enabled]
        in_use = last_lane_in_use([sample]) * host // max(enabled, default=host)
        media = min(power_of_two(max(in_use, len(cage))), max(sample.lanes, default=0))
    position = [subport.port for subport in cage].index(str(sample.port))
    start, stop = (lanes * media // host for lanes in [0, *ends][position : position + 2])
    sample.keep_lanes(start, max(stop - start, 1))


def _read_counters(samples: Samples, tables: Tables, output: CommandOutput) -> None:
    ports = {str(oid): port for port, oid in tables[_NAME_MAP][""].items()}
    by_object_id = False
    for oid, fields in (*tables["COUNTERS"].items(), *tables["RATES"].items()):
        # Beside a map, an id that it leaves out is a queue, or a port inside the chassis.
        port = ports.get(oid) if ports else oid
        for key, raw in fields.items() if port else ():
            if key in _COUNTERS:
                samples.of(port).set(_COUNTERS[key], raw)
                by_object_id = not ports
            else:
                samples.skip(key)
    if by_object_id:
        advice = f"read a dump of {_NAME_MAP} from the same switch to join them"
        log.warning("%s names its ports by object id; %s", output.source.path, advice)
    for port, fields in tables["PORT_TABLE"].items():
        samples.of(port).set("link_downs", fields.get("flap_count"), unit=TRANSITIONS)
        samples.of(port).set("profile", _profile(fields))
    for port, fields in tables["TRANSCEIVER_PM"].items():
        if not is_missing(ber := fields.get("prefec_ber_avg")):
            # This is the optical side's BER. The host side's must not stand in for it.
            samples.of(port).counters.pop("pre_fec_ber", None)
            samples.of(port).set("pre_fec_ber", ber)
            samples.of(port).set("profile", "coherent")


def _profile(fields: JsonDict) -> str | None:
    """`rs` is RS(528,514) on 25G lanes, and RS(544,514) on the faster PAM4 ones."""
    speed_mbps, lanes = str(fields.get("speed")), str(fields.get("lanes", ""))
    if fields.get("fec") != "rs" or not lanes or not re.fullmatch(r"\d{1,9}", speed_mbps):
        return None
    return "rs528" if int(speed_mbps) / len(lanes.split(",")) <= 25_000 else "rs544"

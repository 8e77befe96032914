"""Match a file's header to canonical columns, and those to input tables."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from flapcast.errors import RefusedError, UsageError
from flapcast.settings.sources import MappingSettings, SourceSettings
from flapcast.sources.defaults import fillable
from flapcast.tables.inputs import COUNTERS, INPUTS, JOBS, NETWORK, OPTICS, SIGNALS, WORKLOAD
from flapcast.tables.schema import Table

log = logging.getLogger(__name__)

HEADER_ROWS = 50
LANE_FIELD = "{lane}"
COLUMNS = {column.name: column for table in INPUTS.values() for column in table.columns}
_NETWORK_COLUMNS = {name for table in NETWORK for name in table.names}
_SYNONYMS = {
    "timestamp": "ts",
    "datetime": "ts",
    "time": "ts",
    "host": "device",
    "hostname": "device",
    "interface": "port",
}
_INDEX = re.compile(
    r"unnamed\d+|(?:index)?level\d+|index|idx|row(?:nr|num|number)?|(?:row|file)?id|"
)
_READINGS = {
    column.name
    for column in (*OPTICS.columns, *COUNTERS.columns)
    if column.dtype.is_numeric() and column.name not in OPTICS.key
}


def normalize_name(name: str) -> str:
    """A name without case, spaces or punctuation: "Rx Power (dBm)" matches rx_power_dbm."""
    return re.sub(r"[\W_]+", "", name.lower())


_CANONICAL = {normalize_name(name): name for name in COLUMNS}


def lane_pattern(name: str) -> str:
    """Matches normalized names, and captures the lane if the name has a placeholder for it."""
    return "^" + r"(\d{1,2})".join(map(normalize_name, name.split(LANE_FIELD))) + "$"


@dataclass(frozen=True)
class Header:
    """Canonical column names, with the positions of the file's columns that hold them."""

    mapping: MappingSettings | None
    plain: dict[str, int]
    by_lane: dict[str, dict[int, int]]
    metrics: dict[str, str]
    """With one reading a row: the metrics' names, read from the metric and value positions."""
    metric_and_value: tuple[int, ...] = ()

    @property
    def names(self) -> set[str]:
        has_lanes = self.by_lane or any(LANE_FIELD in metric for metric in self.metrics.values())
        return {*self.plain, *self.by_lane, *self.metrics, *(["lane"] if has_lanes else [])}


def read_header(
    cells: Sequence[str], settings: SourceSettings, wanted: str | None = None
) -> Header:
    """By the mapping that matches the most cells, else by the canonical column names."""
    keys = [normalize_name(cell) for cell in cells]
    direct = {_SYNONYMS[key]: i for i, key in enumerate(keys) if key in _SYNONYMS}
    direct |= {_CANONICAL[key]: i for i, key in enumerate(keys) if key in _CANONICAL}
    mapped = (_by_mapping(keys, direct, mapping) for mapping in settings.mappings.values())
    headers = [*filter(None, mapped)] or [Header(None, direct, {}, {})]
    return max((_of_one_kind(each, wanted) for each in headers), key=lambda each: len(each.names))


def _of_one_kind(header: Header, wanted: str | None) -> Header:
    """Outside a table of jobs, a column such as `user` or `kind` is one like any other."""
    if INPUTS.get(wanted or "") in WORKLOAD or _is_of_jobs(header.names):
        return header
    return replace(header, plain={n: i for n, i in header.plain.items() if n in _NETWORK_COLUMNS})


def _is_of_jobs(names: set[str]) -> bool:
    if "job_id" not in names:
        return False
    if names >= set(JOBS.required) or ("device" not in names and names & {"start_ts", "nodes"}):
        return True
    return "kind" in names and all(_missing(table, names) for table in NETWORK)


def _candidates(names: set[str]) -> tuple[Table, ...]:
    return WORKLOAD if names - _NETWORK_COLUMNS else NETWORK


def _by_mapping(keys: list[str], direct: dict[str, int], mapping: MappingSettings) -> Header | None:
    long = [normalize_name(name) for name in (mapping.metric, mapping.value) if name]
    if not set(long) <= set(keys):
        return None
    plain, by_lane, metrics = {}, {}, {}
    for name, heading in mapping.columns.items():
        pattern = re.compile(lane_pattern(heading))
        found = {i: match for i, key in enumerate(keys) if (match := pattern.match(key))}
        if found and LANE_FIELD in heading:
            by_lane[name] = {int(match[1]): i for i, match in found.items()}
        elif found:
            plain[name] = min(found)
        elif long:
            metrics[name] = heading
        else:
            return None
    positions = tuple(map(keys.index, long))
    taken = {*plain.values(), *positions}
    unmapped = {n: i for n, i in direct.items() if i not in taken and n not in mapping.columns}
    return Header(mapping, unmapped | plain, by_lane, metrics, positions)


def header_score(cells: Sequence[str], settings: SourceSettings) -> int:
    """How many canonical columns these cells name; a single match may be chance, and scores 0."""
    count = len(read_header(cells, settings).names) if len(cells) > 1 else 0
    return count if count > 1 else 0


def match_tables(header: Header, cells: Sequence[str], wanted: str | None) -> dict[str, list[str]]:
    """The input tables that a header makes, each with the columns that go to it."""
    names = header.names
    if wanted and wanted not in INPUTS:
        raise UsageError(f"there is no table {wanted!r}; tables: {', '.join(INPUTS)}")
    if wanted == SIGNALS.name and names & _READINGS:  # Its further columns are meant.
        wanted = None
    best = max(_candidates(names), key=lambda table: _table_score(table, names))
    table = INPUTS[wanted] if wanted else best
    if missing := _missing(table, names):
        raise RefusedError(
            f"has no {' and no '.join(missing)}, which the {table.name} table needs; its columns "
            f"are {', '.join(filter(None, cells))[:300]}. Rename them, or describe them under "
            "[sources.mappings] in flapcast.toml"
        )
    tables = {table.name: [name for name in table.names if name in names]}
    if not wanted and table in (OPTICS, COUNTERS):
        return _split_optics_and_counters(names) or tables
    return tables


def _table_score(table: Table, names: set[str]) -> tuple[bool, int, bool]:
    tie_break = table is (OPTICS if "lane" in names else COUNTERS)
    shared = len(names.intersection(table.names))
    fits = not _missing(table, names) and not (table is SIGNALS and names & _READINGS)
    return fits, shared, tie_break


def _missing(table: Table, names: set[str]) -> list[str]:
    if table in (OPTICS, COUNTERS) and not names.intersection(table.names) - set(OPTICS.key):
        return ["column of readings, such as rx_power_dbm, pre_fec_ber or link_downs"]
    return [f"column {n}" for n in table.required if n not in names and n not in fillable(table)]


def _split_optics_and_counters(names: set[str]) -> dict[str, list[str]]:
    optics, counters = names.intersection(OPTICS.names), names.intersection(COUNTERS.names)
    if optics <= counters or counters <= optics:
        return {}
    ber = {"pre_fec_ber", "ber_window_s"}
    optics, counters = (optics, counters - ber) if "lane" in names else (optics - ber, counters)
    both = ((OPTICS, optics), (COUNTERS, counters))
    return {t.name: [n for n in t.names if n in cols] for t, cols in both if not _missing(t, cols)}


def other_columns(header: Header, cells: Sequence[str], tables: Collection[str]) -> dict[int, str]:
    """Those that are not read, by position."""
    ours = {*_READINGS, "lane", *(name for table in tables for name in INPUTS[table].names)}
    plain = (i for name, i in header.plain.items() if name in ours)
    read = {*plain, *header.metric_and_value}
    read.update(i for lanes in header.by_lane.values() for i in lanes.values())
    keys = {normalize_name(cells[i]) for i in read}
    others = {i: cell for i, cell in enumerate(cells) if i not in read}
    if twice := [cell for cell in others.values() if normalize_name(cell) in keys]:
        raise RefusedError(f"has the column {twice[0]!r} twice; remove or rename one")
    return {i: cell for i, cell in others.items() if cell}


def may_be_signal(cell: str) -> bool:
    """A second name for the key is none, nor is the index that a data frame or a database wrote."""
    return normalize_name(cell) not in _SYNONYMS and not _INDEX.fullmatch(normalize_name(cell))


def warn_if_misspelled(header: Header, cell: str, path: Path, fate: str) -> None:
    ours = {name for table in _candidates(header.names) for name in table.names}
    absent = sorted(ours - {*header.names, "name", "value"})
    close = get_close_matches(cell.lower(), absent, n=1, cutoff=0.75)
    if close and _CANONICAL.get(normalize_name(cell)) not in ours:
        advice = f"if it is {close[0]}, rename it or map it in flapcast.toml"
        log.warning("%s: column %r %s; %s", path, cell, fate, advice)

"""Which of a table's columns are which of ours, and which input tables they make."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from flapcast.errors import RefusedError, UsageError
from flapcast.settings.sources import MappingSettings, SourceSettings
from flapcast.sources.identity import fillable
from flapcast.tables.inputs import COUNTERS, INPUTS, OPTICS
from flapcast.tables.schema import Table

log = logging.getLogger(__name__)

HEADER_ROWS = 50
LANE_MARK = "{lane}"
COLUMNS = {column.name: column for table in INPUTS.values() for column in table.columns}
_SYNONYMS = {
    "timestamp": "ts",
    "datetime": "ts",
    "time": "ts",
    "host": "device",
    "hostname": "device",
    "interface": "port",
}


def squashed(name: str) -> str:
    """A name without case, spaces or punctuation: "Rx Power (dBm)" is rx_power_dbm."""
    return re.sub(r"[\W_]+", "", name.lower())


_OURS = {squashed(name): name for name in COLUMNS}


def lane_pattern(name: str) -> str:
    """Matches squashed names, and captures the lane if the name has a mark for it."""
    return "^" + r"(\d{1,2})".join(map(squashed, name.split(LANE_MARK))) + "$"


@dataclass(frozen=True)
class Header:
    """Our column names, with the positions of the file's columns that hold them."""

    mapping: MappingSettings | None
    plain: dict[str, int]
    by_lane: dict[str, dict[int, int]]
    metrics: dict[str, str]
    """With one reading a row: the metrics' names, read from the metric and value positions."""
    metric_and_value: tuple[int, ...] = ()

    @property
    def names(self) -> set[str]:
        laned = self.by_lane or any(LANE_MARK in metric for metric in self.metrics.values())
        return {*self.plain, *self.by_lane, *self.metrics, *(["lane"] if laned else [])}


def read_header(cells: Sequence[str], settings: SourceSettings) -> Header:
    """By the mapping that explains most of the cells, else by our own column names."""
    keys = [squashed(cell) for cell in cells]
    ours = {_SYNONYMS[key]: at for at, key in enumerate(keys) if key in _SYNONYMS}
    ours |= {_OURS[key]: at for at, key in enumerate(keys) if key in _OURS}
    mapped = filter(None, (_mapped(keys, ours, mapping) for mapping in settings.mappings.values()))
    return max(mapped, key=lambda header: len(header.names), default=Header(None, ours, {}, {}))


def _mapped(keys: list[str], ours: dict[str, int], mapping: MappingSettings) -> Header | None:
    long = [squashed(name) for name in (mapping.metric, mapping.value) if name]
    if not set(long) <= set(keys):
        return None
    plain, by_lane, metrics = {}, {}, {}
    for name, theirs in mapping.columns.items():
        pattern = re.compile(lane_pattern(theirs))
        found = {at: match for at, key in enumerate(keys) if (match := pattern.match(key))}
        if found and LANE_MARK in theirs:
            by_lane[name] = {int(match[1]): at for at, match in found.items()}
        elif found:
            plain[name] = min(found)
        elif long:
            metrics[name] = theirs
        else:
            return None
    positions = tuple(map(keys.index, long))
    taken = {*plain.values(), *positions}
    unmapped = {n: at for n, at in ours.items() if at not in taken and n not in mapping.columns}
    return Header(mapping, unmapped | plain, by_lane, metrics, positions)


def likeness(cells: Sequence[str], settings: SourceSettings) -> int:
    """How many of our columns these cells name; one alone is chance, and counts as none."""
    count = len(read_header(cells, settings).names) if len(cells) > 1 else 0
    return count if count > 1 else 0


def tables_of(header: Header, cells: Sequence[str], wanted: str | None) -> dict[str, list[str]]:
    """The input tables that a header makes, each with the columns that go to it."""
    names = header.names
    if wanted and wanted not in INPUTS:
        raise UsageError(f"there is no table {wanted!r}; tables: {', '.join(INPUTS)}")
    table = INPUTS[wanted] if wanted else max(INPUTS.values(), key=lambda t: _fit(t, names))
    if lacking := _lacking(table, names):
        raise RefusedError(
            f"has no {' and no '.join(lacking)}, which the {table.name} table needs; its columns "
            f"are {', '.join(filter(None, cells))[:300]}. Rename them, or describe them under "
            "[sources.mappings] in flapcast.toml"
        )
    tables = {table.name: [name for name in table.names if name in names]}
    if not wanted and table in (OPTICS, COUNTERS):
        return _with_both_kinds_of_sample(names) or tables
    return tables


def _fit(table: Table, names: set[str]) -> tuple[bool, int, bool]:
    lanes_decide = table is (OPTICS if "lane" in names else COUNTERS)
    shared = len(names.intersection(table.names))
    return not _lacking(table, names), shared, lanes_decide


def _lacking(table: Table, names: set[str]) -> list[str]:
    if table in (OPTICS, COUNTERS) and not names.intersection(table.names) - set(OPTICS.key):
        return ["column of readings, such as rx_power_dbm, pre_fec_ber or link_downs"]
    return [f"column {n}" for n in table.required if n not in names and n not in fillable(table)]


def _with_both_kinds_of_sample(names: set[str]) -> dict[str, list[str]]:
    optics, counters = names.intersection(OPTICS.names), names.intersection(COUNTERS.names)
    if optics <= counters or counters <= optics:
        return {}
    ber = {"pre_fec_ber", "ber_window_s"}
    optics, counters = (optics, counters - ber) if "lane" in names else (optics - ber, counters)
    both = ((OPTICS, optics), (COUNTERS, counters))
    return {t.name: [n for n in t.names if n in own] for t, own in both if not _lacking(t, own)}


def check_other_columns(header: Header, cells: Sequence[str], path: Path) -> None:
    read = {*header.plain.values(), *header.metric_and_value}
    read.update(at for lanes in header.by_lane.values() for at in lanes.values())
    keys = {squashed(cells[at]) for at in read}
    free = [name for name in COLUMNS if name not in header.names]
    for cell in (cell for at, cell in enumerate(cells) if at not in read):
        if squashed(cell) in keys:
            raise RefusedError(f"has the column {cell!r} twice; remove or rename one")
        if close := get_close_matches(cell.lower(), free, n=1, cutoff=0.75):
            log.warning(
                "%s: column %r is not read; if it is %s, rename it or map it in flapcast.toml",
                path,
                cell,
                close[0],
            )

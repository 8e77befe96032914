"""The cabling plan, and where the network is cabled otherwise."""

import sqlite3
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flapcast.links.collectors.inventory import claim_warnings
from flapcast.links.names import resolve_names
from flapcast.links.records import Records
from flapcast.links.topology import build_topology, ends_of, neighbors_of, pair_id
from flapcast.storage import ledger
from flapcast.tables.schema import PORT_KEY, TEXT, TIME

_WRITTEN_BY_PEOPLE = ("csv", "xlsx", "json", "jsonl", "parquet", "netbox")
_NO_PORTS = pl.DataFrame(schema={"device": TEXT, "port": TEXT, "last_ts": TIME})

col = pl.col


class Plan(NamedTuple):
    inventory: pl.DataFrame
    """The rows of the links that are planned now, or of those that were seen if none are."""
    seen: pl.DataFrame | None
    """Each planned `device` and `port` with a known neighbor: `seen_far`, whether that is
    `miscabled`, and whether the plan `names_far`. None without a plan or without a topology."""
    unplanned: int
    """The links that were seen between ports that the plan does not name."""
    warnings: pl.DataFrame


def plan_files(db: sqlite3.Connection, named: tuple[Path, ...]) -> list[int]:
    """The files named; else tables and NetBox, as LLDP and the fabric's tools say what is there."""
    if named:
        return [file_id for file in named for file_id in ledger.find(db, file, None)]
    ufm = db.execute("SELECT source FROM pulls WHERE kind = 'ufm'").fetchall()
    from_ufm = {file_id for (source,) in ufm for file_id in ledger.pulled_ids(db, source)}
    files = db.execute("SELECT file_id, format FROM files")
    return [id_ for id_, format in files if format in _WRITTEN_BY_PEOPLE and id_ not in from_ufm]


def compare_cabling(records: Records, plan_file_ids: list[int]) -> Plan:
    """A corrected plan holds for all the data, and a port's newest neighbor is the one it has."""
    names = resolve_names(ends_of(records.inventory), _NO_PORTS.select(PORT_KEY), records.aliases)
    rows = names.resolve(records.inventory, "a_device", "a_port")
    rows = names.resolve(rows, "z_device", "z_port").with_row_index("row")
    in_plan = col("file_id").is_in(plan_file_ids)
    planned, seen = _current(rows.filter(in_plan)), _current(rows.remove(in_plan))

    def as_given(resolved: pl.DataFrame) -> pl.DataFrame:
        return records.inventory[resolved["row"]].with_columns(valid_from=pl.lit(None, TIME))

    warnings = claim_warnings(rows.filter(in_plan))
    if planned.is_empty() or seen.is_empty():
        return Plan(as_given(pl.concat([planned, seen])), None, 0, warnings)
    planned_ends = neighbors_of(planned).unique()
    seen_ends = neighbors_of(seen).unique().rename({"far": "seen_far"})
    compared = planned_ends.join(seen_ends, on=PORT_KEY).select(
        *PORT_KEY,
        "seen_far",
        miscabled=col("seen_far") != col("far"),
        names_far=col("seen_far").is_in(planned_ends["far"].implode()),
    )
    ends = ends_of(seen.with_columns(pair=pair_id()), "pair")
    strangers = ends.join(ends.join(planned_ends, on=PORT_KEY), on="pair", how="anti")
    # Every spelling, since the plan alone may settle on another.
    spellings = names.table.rename({"device": "spelled_device", "port": "spelled_port"})
    respelled = spellings.join(
        compared, left_on=["canonical_device", "canonical_port"], right_on=PORT_KEY
    ).select(*compared.columns[2:], device="spelled_device", port="spelled_port")
    return Plan(as_given(planned), respelled, strangers["pair"].n_unique(), warnings)


def _current(rows: pl.DataFrame) -> pl.DataFrame:
    links, _ = build_topology(rows, _NO_PORTS, datetime.now(UTC))
    return rows.filter(pair_id().is_in(links.select(pair_id()).to_series().implode()))

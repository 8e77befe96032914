"""From records by port to links and their flaps."""

from dataclasses import dataclass
from datetime import date, datetime

import polars as pl

from flapcast.executor import Executor
from flapcast.links.breakouts import lanes_listed_as_ports
from flapcast.links.collectors.renames import (
    as_maintenance,
    as_recoveries,
    find_renames,
    rename_warnings,
)
from flapcast.links.collectors.skew import with_ends_aligned, without_mistimed
from flapcast.links.flaps import find_flaps
from flapcast.links.module_placements import no_placements, reporting_spans
from flapcast.links.names import Names, resolve_names
from flapcast.links.polled_states import as_events
from flapcast.links.port_map import PortMap
from flapcast.links.records import Records
from flapcast.links.topology import build_topology, ends_of
from flapcast.tables.inputs import ACTIONS
from flapcast.tables.schema import PORT_KEY, midnight


@dataclass(frozen=True)
class Cabling:
    """Which port is in which link."""

    names: Names
    inventory: pl.DataFrame
    port_map: PortMap
    links: pl.DataFrame


@dataclass(frozen=True)
class Resolved:
    """Every name is its link's spelling, and every row has its `link_id`."""

    spans: pl.DataFrame
    actions: pl.DataFrame
    events: pl.DataFrame
    flaps: pl.DataFrame
    restarts: pl.DataFrame
    warnings: list[pl.DataFrame]


def resolve_cabling(
    records: Records, seen: pl.DataFrame, modules: pl.DataFrame, as_of: date
) -> Cabling:
    """`seen` are the ports' `reporting_spans`, and `modules` their `module_placements`."""
    named = (seen, records.polls, records.actions, records.maintenance)
    ports = pl.concat(rows.select(PORT_KEY) for rows in named)
    names = resolve_names(ends_of(records.inventory), ports, records.aliases)
    inventory = names.resolve(records.inventory, "a_device", "a_port")
    inventory = names.resolve(inventory, "z_device", "z_port")
    links, port_map = _map_ports(inventory, names, seen, modules, midnight(as_of))
    return Cabling(names, inventory, port_map, links)


def resolve(
    records: Records,
    cabling: Cabling,
    seen: pl.DataFrame,
    modules: pl.DataFrame,
    executor: Executor = map,
) -> Resolved:
    names, inventory, port_map = cabling.names, cabling.inventory, cabling.port_map

    def with_link(rows: pl.DataFrame, ts: str) -> pl.DataFrame:
        return port_map.assign(rows.lazy(), ts).collect()

    actions = with_link(records.actions, "ts").sort("ts", *ACTIONS.key)
    renames = find_renames(
        names.resolve(seen),
        names.resolve(records.events),
        names.resolve(modules),
        ends_of(inventory),
    )
    events = with_link(pl.concat([records.events, as_recoveries(renames)], how="diagonal"), "ts")
    events, skew_warnings = with_ends_aligned(events, executor)
    steps = port_map.locate(records.steps.lazy(), "ts").collect()
    polls = as_events(with_link(records.polls, "ts"), steps, port_map)
    spans = with_link(seen, "last_ts")
    flaps, restarts = find_flaps(
        pl.concat([events, polls], how="diagonal"),
        without_mistimed(steps, records.file_warnings, spans.filter(source="counters")),
        pl.concat([names.resolve(records.maintenance), as_maintenance(renames)], how="diagonal"),
        actions,
        port_map.ports.select("link_id", device="canonical_device", port="canonical_port").unique(),
        executor,
    )
    warnings = [skew_warnings, rename_warnings(renames)]
    return Resolved(spans, actions, events, flaps, restarts, warnings)


def seen_without_samples(records: Records) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`seen` and `modules` without reading any sample: only the ports that fell, and no module."""
    none = no_placements()
    counted = records.steps.select(*PORT_KEY, first_ts="since_ts", last_ts="ts")
    counted = pl.concat([none, counted], how="diagonal")
    return reporting_spans(none, counted, records.events), none


def _map_ports(
    inventory: pl.DataFrame,
    names: Names,
    seen: pl.DataFrame,
    modules: pl.DataFrame,
    cutoff: datetime,
) -> tuple[pl.DataFrame, PortMap]:
    """The current links, and where each spelling of a port belongs."""
    seen = names.resolve(seen)
    lanes = lanes_listed_as_ports(names.resolve(modules), ends_of(inventory))
    lanes = lanes.join(seen.filter(pl.col("source") == "events"), on=PORT_KEY, how="anti")
    real_ports = seen.join(lanes, on=PORT_KEY, how="anti")
    last_seen = real_ports.group_by(PORT_KEY).agg(pl.col("last_ts").max())
    links, memberships = build_topology(inventory, last_seen, cutoff)
    canonical = {"device": "canonical_device", "port": "canonical_port"}
    own_names = memberships.select(*PORT_KEY, canonical_device="device", canonical_port="port")
    spellings = (
        pl.concat([names.table, own_names])
        .unique(PORT_KEY, keep="first", maintain_order=True)
        .join(lanes.rename(canonical), on=list(canonical.values()), how="left")
        .with_columns(
            pl.col("lane_offset").fill_null(0),
            canonical_port=pl.coalesce("parent", "canonical_port"),
        )
    )
    ports = spellings.join(memberships.rename(canonical), on=list(canonical.values()))
    return links, PortMap(ports)

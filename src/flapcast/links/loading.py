"""From the lake to the links' history as of a day."""

from datetime import UTC, date, datetime, timedelta

import polars as pl

from flapcast.errors import UsageError
from flapcast.executor import Executor
from flapcast.ingest.rollups import ROLLUPS
from flapcast.links.after_repairs import rolled_up_after_repairs
from flapcast.links.collectors.inventory import claim_warnings, name_warnings
from flapcast.links.collectors.samples import usable_samples
from flapcast.links.collectors.silence import reports_by_end, silence_warnings, with_unusable
from flapcast.links.collectors.summary import file_warnings, summarise_warnings
from flapcast.links.daily_rows import DailyRows
from flapcast.links.fleet import describe_fleet
from flapcast.links.history import History
from flapcast.links.module_placements import module_placements, reporting_spans
from flapcast.links.modules import module_history
from flapcast.links.quarantines import find_quarantines, retired_links
from flapcast.links.records import Records, read_records
from flapcast.links.repairs import find_repairs, with_repaired_ts
from flapcast.links.resolving import resolve, resolve_cabling
from flapcast.links.signals import signals_in_use
from flapcast.links.still_up import still_up_warnings
from flapcast.links.unlogged_repairs import light_came_back
from flapcast.storage.lake import Lake
from flapcast.storage.workspace import Workspace
from flapcast.tables.facts import LINK_PORTS
from flapcast.tables.inputs import EVENTS, JOBS, LINKS
from flapcast.tables.rollups import COUNTERS_DAILY, OPTICS_DAILY
from flapcast.tables.schema import PORT_KEY, Table, midnight


def observed_days(lake: Lake) -> list[date]:
    tables = (OPTICS_DAILY, COUNTERS_DAILY, EVENTS)
    return sorted({day for table in tables for day in lake.days(table)})


def holds_data(lake: Lake) -> bool:
    return bool(observed_days(lake) or lake.files(LINKS))


def default_as_of(workspace: Workspace) -> date:
    """The day after the newest observation; today, where there is only an inventory."""
    if days := observed_days(workspace.lake):
        return days[-1] + timedelta(days=1)
    if holds_data(workspace.lake):
        return datetime.now(UTC).date()
    held = "only jobs, and nothing about links" if workspace.lake.files(JOBS) else "no data yet"
    raise UsageError(
        f"{workspace.root} holds {held}. Name files or folders to read, "
        f"drop them into {workspace.inbox}, or try `flapcast demo`."
    )


def load_history(
    workspace: Workspace,
    as_of: date | None = None,
    records: Records | None = None,
    executor: Executor = map,
) -> History:
    """`records` stand in for the stored ones."""
    lake = workspace.lake
    as_of = as_of or default_as_of(workspace)
    cutoff = midnight(as_of)
    samples = usable_samples(lake, as_of, executor)
    records = records or read_records(workspace, before=as_of)
    placements = module_placements(lake, OPTICS_DAILY, as_of, workspace.cache, executor)
    polled = module_placements(lake, COUNTERS_DAILY, as_of, workspace.cache, executor)
    seen = with_unusable(reporting_spans(placements, polled, records.events), samples.unusable)
    cabling = resolve_cabling(records, seen, placements, as_of)
    resolved = resolve(records, cabling, seen, placements, executor)
    port_map, actions, flaps = cabling.port_map, resolved.actions, resolved.flaps

    def daily(rows: DailyRows, table: Table, source: str) -> DailyRows:
        return port_map.assign_daily(rows, table, seen.filter(pl.col("source") == source))

    optics = daily(samples.optics, OPTICS_DAILY, "optics")
    counters = daily(samples.counters, COUNTERS_DAILY, "counters")
    with_serials = placements.drop_nulls("serial").lazy()
    modules = module_history(port_map.assign(with_serials, "last_ts").collect())
    quarantines = find_quarantines(actions, cutoff)
    repairs = find_repairs(
        actions, resolved.events, modules, flaps, light_came_back(flaps, quarantines, optics)
    )
    links = cabling.links.join(retired_links(actions), on="link_id", how="anti")
    reports = reports_by_end(resolved.spans, cutoff)
    links = describe_fleet(links, reports, flaps, quarantines)
    signals = signals_in_use(lake, as_of, port_map, records.aliases, workspace.settings.signals)
    warnings = [
        signals.warnings,
        *samples.warnings,
        *silence_warnings(reports, links),
        *resolved.warnings,
        name_warnings(cabling.names),
        claim_warnings(cabling.inventory),
        file_warnings(records.file_warnings, as_of),
        still_up_warnings(links, actions, quarantines, flaps, repairs, optics, counters, as_of),
    ]
    last_seen = seen.group_by(PORT_KEY).agg(last_seen_ts=pl.col("last_ts").max())
    ports = LINK_PORTS.conform(port_map.ports.join(last_seen, on=PORT_KEY, how="left"))
    days = [day for day in observed_days(lake) if day < as_of]

    def after_repairs(source: str, usable: DailyRows) -> pl.DataFrame:
        return rolled_up_after_repairs(
            lake, ROLLUPS[source], usable, repairs, port_map, as_of, executor
        )

    return History(
        as_of=as_of,
        links=links,
        ports=ports.sort(LINK_PORTS.key),
        flaps=with_repaired_ts(flaps, repairs),
        actions=actions,
        modules=modules,
        repairs=repairs,
        quarantines=quarantines,
        restarts=resolved.restarts,
        daily_optics=optics,
        daily_counters=counters,
        signals=signals.daily,
        signal_names=signals.names,
        signal_ports=signals.ports,
        optics_after_repairs=after_repairs("optics", optics),
        counters_after_repairs=after_repairs("counters", counters),
        first_day=min(days, default=None),
        newest_day=max(days, default=None),
        warnings=summarise_warnings(warnings, cabling.names, reports, as_of),
    )

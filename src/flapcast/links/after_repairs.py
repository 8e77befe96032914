"""The day of a repair, or of any other start, rolled up again from only the later samples."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from flapcast.executor import Executor, run_jobs
from flapcast.ingest.rollups import Rollup
from flapcast.links.daily_rows import DailyRows
from flapcast.links.port_map import PortMap, near_ports
from flapcast.links.repairs import AROUND_REPAIR
from flapcast.storage.lake import Lake, in_batches, scan_files
from flapcast.tables.schema import Table

_DAYS = 2  # Older repairs are followed by whole days.


def rolled_up_after_repairs(
    lake: Lake,
    rollup: Rollup,
    usable: DailyRows,
    repairs: pl.DataFrame,
    port_map: PortMap,
    as_of: date,
    executor: Executor,
) -> pl.DataFrame:
    """Rows to stand in for those of `usable`, the daily rollup by link, on recent repairs' days."""
    starts = (
        repairs.filter(pl.col("ts").dt.date() >= as_of - timedelta(_DAYS))
        .group_by("link_id", day=pl.col("ts").dt.date())
        .agg(start_ts=pl.col("ts").max() + AROUND_REPAIR)
    )
    return rolled_up_since(lake, rollup, usable, starts, port_map, executor)


def rolled_up_since(
    lake: Lake,
    rollup: Rollup,
    usable: DailyRows,
    starts: pl.DataFrame,
    port_map: PortMap,
    executor: Executor = map,
) -> pl.DataFrame:
    """`starts` hold a `link_id`, a `day`, and the `start_ts` after which its samples count."""
    daily, parts = rollup.outputs[0], [usable.scan([]).collect()]
    for (day,), links in starts.partition_by("day", as_dict=True).items():
        samples = samples_of(lake, rollup.source, port_map, links, day, executor)
        if samples.is_empty():
            continue
        rows = daily.conform(_roll_up(rollup, samples, day))
        # What was left out of the whole day, such as a sick collector's values, stays out.
        whole = usable.scan([day]).join(
            rows.lazy(), on=daily.key, suffix="_after", maintain_order="left"
        )
        values = [name for name in daily.names if name not in daily.key]
        after = (pl.when(pl.col(n).is_not_null()).then(f"{n}_after").alias(n) for n in values)
        parts.append(whole.with_columns(after).select(parts[0].columns).collect())
    return pl.concat(parts)


def samples_of(
    lake: Lake,
    table: Table,
    port_map: PortMap,
    links: pl.DataFrame,
    day: date,
    executor: Executor = map,
) -> pl.DataFrame:
    """A day's raw samples of these links, joined to them."""
    ports = port_map.ports.join(links, on="link_id", how="semi")
    batches = in_batches(lake.files(table, day)) or [[]]
    found = run_jobs(executor, partial(_samples_in, table, ports), batches)
    return pl.concat(found).join(links, on="link_id")


def _samples_in(table: Table, ports: pl.DataFrame, files: list[Path]) -> pl.DataFrame:
    raw = scan_files(table, files).filter(near_ports(ports))
    return PortMap(ports).assign(raw, "ts").collect()


def _roll_up(rollup: Rollup, samples: pl.DataFrame, day: date) -> pl.DataFrame:
    """A new serial dates its repair only to the day, so the old module's samples go too."""
    key = rollup.source.key
    samples, after = samples.unique(key).sort(key), pl.col("ts") > pl.col("start_ts")
    if "serial" in samples:
        fitted = pl.col("serial").last(ignore_nulls=True).over(key[:-1])
        replaced_ts = pl.col("ts").filter(pl.col("serial") != fitted).max().over("link_id")
        after &= (pl.col("ts") > replaced_ts).fill_null(True)
    (daily, *_), _ = rollup.roll_up(day, samples.filter(after), samples.remove(after))
    return daily

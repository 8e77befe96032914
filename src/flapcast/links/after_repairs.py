"""The day of a repair, or of any other start, rolled up again from only the later samples."""

from datetime import date, timedelta

import polars as pl

from flapcast.ingest.rollups import Rollup
from flapcast.links.daily_rows import DailyRows
from flapcast.links.port_map import PortMap, near_ports
from flapcast.links.repairs import AROUND_REPAIR
from flapcast.storage.lake import Lake
from flapcast.tables.schema import Table

_DAYS = 2  # Older repairs are followed by whole days.


def rolled_up_after_repairs(
    lake: Lake,
    rollup: Rollup,
    usable: DailyRows,
    repairs: pl.DataFrame,
    port_map: PortMap,
    as_of: date,
) -> pl.DataFrame:
    """Rows to stand in for those of `usable`, the daily rollup by link, on recent repairs' days."""
    starts = (
        repairs.filter(pl.col("ts").dt.date() >= as_of - timedelta(_DAYS))
        .group_by("link_id", day=pl.col("ts").dt.date())
        .agg(start_ts=pl.col("ts").max() + AROUND_REPAIR)
    )
    return rolled_up_since(lake, rollup, usable, starts, port_map)


def rolled_up_since(
    lake: Lake, rollup: Rollup, usable: DailyRows, starts: pl.DataFrame, port_map: PortMap
) -> pl.DataFrame:
    """`starts` hold a `link_id`, a `day`, and the `start_ts` after which its samples count."""
    daily, parts = rollup.outputs[0], [usable.scan([]).collect()]
    for (day,), links in starts.partition_by("day", as_dict=True).items():
        samples = samples_of(lake, rollup.source, port_map, links, day)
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
    lake: Lake, table: Table, port_map: PortMap, links: pl.DataFrame, day: date
) -> pl.DataFrame:
    """A day's raw samples of these links, joined to them."""
    ports = port_map.ports.join(links, on="link_id", how="semi")
    raw = lake.scan(table, day, day + timedelta(1)).filter(near_ports(ports))
    return PortMap(ports).assign(raw, "ts").collect().join(links, on="link_id")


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

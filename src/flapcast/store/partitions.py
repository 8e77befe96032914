"""Rewriting the lake's partitions and the rollups that depend on them."""

import hashlib
import math
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from flapcast.quality.summaries import DAY_SUMMARIES, summarise
from flapcast.store.lake import UNDATED, WHOLE, Lake, Shard, scan_files
from flapcast.store.ledger import Partition
from flapcast.store.merge import STORED, merge
from flapcast.store.rollups import ROLLUPS, Rollup
from flapcast.tables.schema import Table

_SHARD_ROWS = 2_000_000


def rewrite(lake: Lake, staged: Mapping[Partition, list[Path]], leaving: Collection[int]) -> None:
    """Add each partition's staged rows, take out the leaving files', and redo the rollups."""
    for partition in sorted(staged):
        _rewrite_partition(lake, partition, staged[partition], leaving)
    for name, rollup in ROLLUPS.items():
        if days := {date.fromisoformat(p.name) for p in staged if p.table_name == name}:
            _redo_rollups(lake, rollup, days)


def _rewrite_partition(
    lake: Lake, partition: Partition, staged: list[Path], leaving: Collection[int]
) -> None:
    table = STORED[partition.table_name]
    incoming = table.frame().lazy()
    if staged:
        incoming = pl.scan_ipc(staged, glob=False, hive_partitioning=False)
    shards = lake.shards(table, partition.name) or _plan_shards(lake, table, partition, incoming)
    kept = 0
    for shard, rows in zip(shards, _split(incoming, shards), strict=True):
        merged = merge(table, lake.read(table, partition.name, shard), rows.collect(), leaving)
        lake.write(table, partition.name, merged, shard)
        kept += merged.height
    if not kept:
        lake.drop(table, partition.name)


def _plan_shards(
    lake: Lake, table: Table, partition: Partition, incoming: pl.LazyFrame
) -> list[Shard]:
    """A new day expects as many rows as the day before, since it may arrive in pieces."""
    if partition.name == UNDATED:
        return [WHOLE]
    eve = date.fromisoformat(partition.name) - timedelta(days=1)
    frames = (incoming, scan_files(table, lake.files(table, eve)))
    rows = max(frame.select(pl.len()).collect().item() for frame in frames)
    count = max(1, math.ceil(rows / _SHARD_ROWS))
    return [Shard(index, count) for index in range(count)]


def _split(rows: pl.LazyFrame, shards: list[Shard]) -> list[pl.LazyFrame]:
    if len(shards) == 1:
        return [rows]
    devices = rows.select(pl.col("device").unique()).collect()["device"].to_list()
    return [rows.filter(pl.col("device").is_in(shard.select(devices))) for shard in shards]


def _redo_rollups(lake: Lake, rollup: Rollup, changed: set[date]) -> None:
    """Redo the changed days, and each later day whose carried rows are no longer what it used.

    A day's carry is written last and names the carry it was built on, so a crash leaves a trace.
    """
    days = lake.days(rollup.source)
    for day in changed - set(days):
        for table in (*rollup.outputs, DAY_SUMMARIES[rollup.source.name], rollup.carry):
            lake.drop(table, day)
    for eve, day in zip([None, *days], days, strict=False):
        if day >= min(changed):
            built_on = _carry_marks(lake, rollup, eve).get("digest", "")
            if day in changed or _carry_marks(lake, rollup, day).get("built_on") != built_on:
                _roll_day(lake, rollup, day, eve, built_on)


def _roll_day(lake: Lake, rollup: Rollup, day: date, eve: date | None, built_on: str) -> None:
    carried = lake.read(rollup.carry, eve) if eve else rollup.carry.frame()
    shards = lake.shards(rollup.source, day)
    carries, dailies = [], []
    for shard, before in zip(shards, _split(carried.lazy(), shards), strict=True):
        samples = lake.read(rollup.source, day, shard)
        outputs, carry = rollup.roll(day, samples, before.collect())
        for table, rows in zip(rollup.outputs, outputs, strict=True):
            lake.write(table, day, rows, shard)
        carries.append(carry)
        dailies.append(rollup.outputs[0].conform(outputs[0]))
    summary = DAY_SUMMARIES[rollup.source.name]
    lake.write(summary, day, summarise(pl.concat(dailies)))
    carry = pl.concat(carries).sort(rollup.carry.key)
    digest = "" if carry.is_empty() else hashlib.sha256(carry.write_csv().encode()).hexdigest()
    lake.write(rollup.carry, day, carry, metadata={"digest": digest, "built_on": built_on})


def _carry_marks(lake: Lake, rollup: Rollup, day: date | None) -> dict[str, str]:
    files = lake.files(rollup.carry, day) if day else []
    return pl.read_parquet_metadata(files[0]) if files else {}

"""When each port reported, and which modules it held."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from flapcast.executor import Executor, run_jobs
from flapcast.storage.atomic import replacing
from flapcast.storage.lake import Lake, in_batches, scan_files
from flapcast.storage.shards import files_by_shard, shard_indexes
from flapcast.storage.sorting import in_key_order, run_of
from flapcast.tables.inputs import MODULE
from flapcast.tables.rollups import HAS_READING, OPTICS_DAILY
from flapcast.tables.schema import INT, PORT_KEY, TEXT, Table

_MODULE = [column.name for column in MODULE]
_COLUMNS = ["day", *PORT_KEY, "lane", "first_ts", "last_ts", "read_ts", *_MODULE]
_NO_SERIAL = r"(?i)^(0{4,}|f{4,}|n/?a|none|unknown|-+)$"
"""What a module that did not answer is listed with."""
_SPAN = (pl.col("first_ts").min(), pl.col("last_ts", "read_ts").max())
_CACHED_AFTER = timedelta(days=2)
_CACHED = 3
_JOINED_AFTER_GROWTH = 3


def module_placements(
    lake: Lake, rollup: Table, as_of: date, cache: Path, executor: Executor
) -> pl.DataFrame:
    """One row per port and unbroken run of a serial. Days without a serial continue the run.

    Those of days that late files seldom touch are cached under a digest of those days' files,
    so that a night reads only the last few days.
    """
    days = [day for day in lake.days(rollup) if day < as_of]
    placements, since = _daily_placements(rollup, []), 0
    entries = _cache_entries(lake, rollup, days, cache / rollup.name)
    if found := [number for number, entry in enumerate(entries, 1) if entry.exists()]:
        placements, since = pl.read_parquet(entries[found[-1] - 1], glob=False), found[-1]
    cacheable = max(since, sum(day < as_of - _CACHED_AFTER for day in days))
    placements = _extend(placements, lake, rollup, days[since:cacheable], executor)
    if cacheable > since:
        _write_cache(placements, entries[cacheable - 1])
    return _extend(placements, lake, rollup, days[cacheable:], executor)


def no_placements() -> pl.DataFrame:
    return _daily_placements(OPTICS_DAILY, [])


def reporting_spans(
    optics: pl.DataFrame, counters: pl.DataFrame, events: pl.DataFrame
) -> pl.DataFrame:
    """Each port's `first_ts`, `last_ts`, last reading's `read_ts` and `days`, by `source`."""
    sampled = (
        rows.group_by(PORT_KEY).agg(*_SPAN, pl.col("days").sum(), source=pl.lit(name))
        for name, rows in (("optics", optics), ("counters", counters))
    )
    logged = events.group_by(PORT_KEY).agg(
        first_ts=pl.col("ts").min(), last_ts=pl.col("ts").max(), source=pl.lit("events")
    )
    return pl.concat([*sampled, logged], how="diagonal")


def _cache_entries(lake: Lake, rollup: Table, days: list[date], folder: Path) -> list[Path]:
    digests = lake.digests([rollup], days, repr((_COLUMNS, _NO_SERIAL)))
    return [folder / f"{day}-{digest}.parquet" for day, digest in digests.items()]


def _write_cache(rows: pl.DataFrame, entry: Path) -> None:
    with replacing(entry) as draft:
        rows.write_parquet(draft)
    by_age = sorted(entry.parent.glob("*.parquet"), key=lambda file: file.stat().st_mtime_ns)
    for old in by_age[:-_CACHED]:
        old.unlink(missing_ok=True)


def _extend(
    placements: pl.DataFrame, lake: Lake, rollup: Table, days: list[date], executor: Executor
) -> pl.DataFrame:
    if not days:
        return placements
    shards = files_by_shard(lake.files_of_days(rollup, days))
    indexes = shard_indexes(placements["device"], len(shards))
    jobs = [(placements.filter(indexes == shard.index), files) for shard, files in shards.items()]
    return pl.concat(run_jobs(executor, partial(_extend_shard, rollup), jobs))


def _extend_shard(rollup: Table, job: tuple[pl.DataFrame, list[Path]]) -> pl.DataFrame:
    """Joining sorts all the shard's ports, so it waits until several days have been read."""
    placements, files = job
    parts = [placements]
    for batch in in_batches(files):
        if sum(map(len, parts)) > _JOINED_AFTER_GROWTH * len(parts[0]):
            parts = [_joined(pl.concat(parts))]
        parts.append(_daily_placements(rollup, batch))
    return _joined(pl.concat(parts))


def _daily_placements(rollup: Table, files: list[Path]) -> pl.DataFrame:
    """Each port's day as a placement of its own. A rollup lists a port's lanes in a row."""
    read_ts = pl.when(HAS_READING[rollup.name]).then("last_ts")
    daily = scan_files(rollup, files).with_columns(read_ts=read_ts)
    if "lane" not in rollup.names:
        daily = daily.with_columns(*(pl.lit(None, TEXT).alias(name) for name in _MODULE), lane=1)
    return (
        daily.select(_COLUMNS)
        .collect()
        .group_by(run_of("day", *PORT_KEY), maintain_order=True)
        .agg(
            pl.col(PORT_KEY).first(),
            *_SPAN,
            pl.col(_MODULE).last(ignore_nulls=True),
            days=pl.lit(1, INT),
            lanes=pl.col("lane").max(),
        )
        .drop("run")
        .with_columns(pl.when(~pl.col("serial").str.contains(_NO_SERIAL)).then("serial"))
    )


def _joined(parts: pl.DataFrame) -> pl.DataFrame:
    """Join each port's successive placements of one serial."""
    return (
        in_key_order(parts.with_columns(ts="first_ts"), [*PORT_KEY, "ts"])
        .with_columns(pl.col("serial").forward_fill().over(run_of(*PORT_KEY)))
        .group_by(run_of(*PORT_KEY, "serial"), maintain_order=True)
        .agg(
            pl.col(PORT_KEY).first(),
            *_SPAN,
            pl.col(_MODULE).last(ignore_nulls=True),
            pl.col("days").sum(),
            pl.col("lanes").max(),
        )
        .drop("run")
    )

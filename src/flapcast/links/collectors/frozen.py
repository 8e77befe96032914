"""Ports whose readings have stood still for days, as when a collector serves its last answer."""

from datetime import date
from functools import partial
from pathlib import Path

import polars as pl

from flapcast.executor import Executor, run_jobs
from flapcast.storage.lake import Lake, scan_files, thinned
from flapcast.storage.shards import files_by_shard
from flapcast.tables.inputs import CUMULATIVE
from flapcast.tables.rollups import COUNTERS_DAILY, OPTICS_DAILY
from flapcast.tables.schema import PORT_KEY, Table

_SCREENED_DAYS = 3
_RECENT_DAYS = 14
_OLDER_DAYS = 14
_LEAST_DAYS = 2
_LEAST_VALUES = 12
_LEAST_MOVES, _LEAST_MOVING_SHARE = 3, 0.75


def _flat(*spreads: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(spreads).fill_null(0) < 1e-6)


_NOTHING_COUNTED = pl.sum_horizontal(column.name for column in CUMULATIVE) == 0
# Each rollup's readings that never hold still, and whether they did so within a day.
_ANALOG = {
    OPTICS_DAILY.name: (
        ("rx_mean_dbm", "tx_mean_dbm", "bias_mean_ma", "temperature_mean_c", "ber_log_mean"),
        _flat("rx_sd_db", "temperature_sd_c", "ber_log_sd"),
    ),
    COUNTERS_DAILY.name: (("ber_log_mean",), (pl.col("ber_log_sd") < 1e-6) & _NOTHING_COUNTED),
}


def frozen_ports(lake: Lake, rollup: Table, as_of: date, executor: Executor) -> pl.DataFrame:
    """Each with the `frozen_ts` from which it stood still, and whether it `used_to_move`."""
    days = thinned([day for day in lake.days(rollup) if day < as_of], _RECENT_DAYS, _OLDER_DAYS)
    shards = files_by_shard(lake.files_of_days(rollup, days))
    screened = set(lake.files_of_days(rollup, days[-_SCREENED_DAYS:]))
    work = partial(_frozen_in_shard, rollup, screened)
    return pl.concat(run_jobs(executor, work, list(shards.values())))


def _frozen_in_shard(rollup: Table, screened: set[Path], files: list[Path]) -> pl.DataFrame:
    """The last few days name the suspects, and only theirs are read from earlier ones."""
    _, flat = _ANALOG[rollup.name]
    lately = scan_files(rollup, [file for file in files if file in screened])
    suspects = _standing_still(lately.filter(flat), rollup)
    daily = scan_files(rollup, files if len(suspects) else [])
    theirs = daily.join(suspects.lazy(), on=PORT_KEY, how="semi")
    moved = pl.col("moves") >= pl.max_horizontal(
        _LEAST_MOVES, _LEAST_MOVING_SHARE * pl.col("earlier")
    )
    return (
        _standing_still(theirs, rollup)
        .filter(pl.col("values") >= _LEAST_VALUES, moved | (pl.col("readings") > 1))
        .select(*PORT_KEY, "frozen_ts", used_to_move=moved)
    )


def without_frozen(daily: pl.LazyFrame, frozen: pl.DataFrame) -> pl.LazyFrame:
    """A port that never moved keeps its days, as its readings may only be coarse."""
    if (frozen := frozen.filter("used_to_move")).is_empty():
        return daily
    joined = daily.join(frozen.lazy().select(*PORT_KEY, "frozen_ts"), on=PORT_KEY, how="left")
    return joined.filter((pl.col("first_ts") <= pl.col("frozen_ts")).fill_null(True)).drop(
        "frozen_ts"
    )


def _standing_still(daily: pl.LazyFrame, rollup: Table) -> pl.DataFrame:
    names, flat = _ANALOG[rollup.name]
    readings = pl.sum_horizontal(pl.col(names).is_not_null())
    digest = pl.struct(pl.col(names).round(6)).hash()
    # A day on which anything moved equals no other.
    digest = pl.when(flat).then(digest).otherwise(pl.col("first_ts").hash())
    still = pl.col("digest").rle_id() == pl.col("digest").rle_id().last()
    return (
        daily.select("day", *PORT_KEY, "first_ts", "samples", digest=digest, readings=readings)
        .filter(pl.col("readings") > 0)
        .group_by("day", *PORT_KEY)
        .agg(pl.col("first_ts", "samples").min(), pl.col("digest", "readings").sum())
        .filter(pl.struct(*PORT_KEY, "digest").is_duplicated().any().over(PORT_KEY))
        .sort("day")
        .group_by(PORT_KEY)
        .agg(
            pl.col("readings").last(),
            frozen_ts=pl.col("first_ts").filter(still).min(),
            days=still.sum(),
            values=(pl.col("readings") * pl.col("samples")).filter(still).sum(),
            earlier=(~still).sum(),
            moves=pl.col("digest").rle_id().last(),
        )
        .filter(pl.col("days") >= _LEAST_DAYS)
        .collect()
    )

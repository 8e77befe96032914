"""What the gate judges: a row of measures for each recent day of each table."""

import sqlite3
from datetime import date, time, timedelta

import polars as pl

from flapcast.ingest.rollups import ROLLUPS
from flapcast.ingest.summaries import DAY_SUMMARIES, READINGS
from flapcast.storage.lake import UNDATED, Lake
from flapcast.tables.data_warnings import FILE_WARNINGS
from flapcast.tables.inputs import INPUTS
from flapcast.tables.schema import DATE, FLOAT, TEXT

_RECENT = timedelta(days=60)
_WEEK = 7
_FEW_REJECTS = 10
_FEW_SERIES = 8
_FLEET_SERIES = 32
_SMALL_HOURS = time(1)
_FILE = ["table_name", "file_id"]

# Rejected rows never reach the models, so a table's next delivery supersedes a bad one. Without
# new files the same delivery is judged again.
_LATEST_DELIVERY = f"""
WITH parts AS (
    SELECT table_name, file_id, read_ts, p.rows, p.rejects,
        iif(partition = '{UNDATED}', substr(read_ts, 1, 10), partition) AS day
    FROM file_partitions AS p JOIN files USING (file_id)
    WHERE status = 'stored' AND format != 'mark' AND (partition < ? OR partition = '{UNDATED}')
), newest AS (SELECT table_name, max(read_ts) AS newest_ts FROM parts GROUP BY table_name)
SELECT table_name, file_id, day, rows, rejects FROM parts JOIN newest USING (table_name)
WHERE read_ts > coalesce((
    SELECT max(finished_ts) FROM runs
    WHERE finished_ts < newest_ts AND run_id IN (SELECT run_id FROM quality_checks)
), '')
"""


def measure(lake: Lake, db: sqlite3.Connection, as_of: date) -> pl.DataFrame:
    """A measure is null on the days for which it means nothing."""
    days = pl.concat(_of_samples(lake, name, as_of) for name in DAY_SUMMARIES)
    key = ["table_name", "day"]
    return days.join(_of_rejects(lake, db, as_of), on=key, how="full", coalesce=True).sort(key)


def _of_rejects(lake: Lake, db: sqlite3.Connection, as_of: date) -> pl.DataFrame:
    found = db.execute(_LATEST_DELIVERY, (as_of.isoformat(),)).fetchall()
    schema = {
        "table_name": TEXT,
        "file_id": pl.Int64(),
        "day": TEXT,
        "rows": FLOAT,
        "rejects": FLOAT,
    }
    parts = pl.DataFrame(found, schema, orient="row")
    parts = parts.join(_of_few_devices(lake, parts), on=_FILE, how="left")
    rejects = (pl.col("rejects") - pl.col("excused").fill_null(0)).clip(0).sum()
    rows = pl.col("rows").sum()
    share = pl.when(rejects >= _FEW_REJECTS).then(rejects / (rejects + rows)).otherwise(0)
    by_day = parts.group_by("table_name", pl.col("day").str.to_date().cast(DATE))
    return by_day.agg(reject_share=share)


def _of_few_devices(lake: Lake, parts: pl.DataFrame) -> pl.DataFrame:
    """The rejects that a warning on their device accounts for, unless most devices have one."""
    warned = lake.scan(FILE_WARNINGS).drop_nulls("rejects").collect()
    warned = warned.join(parts, on=_FILE, how="semi")
    for name in warned["table_name"].unique():
        stored = ROLLUPS[name].outputs[0] if name in ROLLUPS else INPUTS[name]
        week = lake.scan(stored, since=lake.days(stored)[-_WEEK:][0])
        devices = set(week.select(pl.col("device").unique()).collect()["device"])
        sick = set(warned.filter(table_name=name)["device"])
        if len(sick) > len(devices - sick):
            warned = warned.remove(table_name=name)
    return warned.group_by(_FILE).agg(excused=pl.col("rejects").sum())


def _of_samples(lake: Lake, table_name: str, as_of: date) -> pl.DataFrame:
    summary = DAY_SUMMARIES[table_name]
    days = lake.scan(summary, since=as_of - _RECENT, before=as_of).sort("day").collect()
    null_shares = {f"{name}_null_rise": pl.col(f"{name}_null_share") for name in READINGS}
    many = pl.col("series") >= _FEW_SERIES
    return days.select(
        pl.lit(table_name).alias("table_name"),
        "day",
        *(pl.when(many).then(f"{name}_median") for name in READINGS),
        *(_mw_share(name).alias(f"{name}_mw_share") for name in ("rx_power_dbm", "tx_power_dbm")),
        **{name: _on_newest_day(share - _usual(share)) for name, share in null_shares.items()},
        coverage=_on_newest_day(pl.col("ports") / _usual(pl.col("ports"))),
    )


def _usual(value: pl.Expr) -> pl.Expr:
    """The median of the seven sampled days before; null until there are seven."""
    return value.shift().rolling_median(_WEEK)


def _on_newest_day(value: pl.Expr) -> pl.Expr:
    """A gap matters only on the newest day. A poll that ran past midnight begins no day."""
    ends = pl.col("last_ts").dt.time()
    spilled = (ends < _SMALL_HOURS) & (ends.shift() >= _SMALL_HOURS)
    newest = pl.col("day").filter(~spilled.fill_null(False)).max()
    return pl.when(pl.col("day") == newest).then(value)


def _mw_share(name: str) -> pl.Expr:
    """The share of lanes whose power looks like milliwatts, which are never negative.

    Against earlier days, those are the lanes that rose above zero. On the first day, a fleet that
    lies wholly between 0 and about 1 is in milliwatts: its dBm would straddle zero.
    """
    positive, mean = pl.col(f"{name}_positive_share"), pl.col(f"{name}_mean")
    week_before = positive.shift().rolling_max(_WEEK, min_samples=1)
    brighter = mean - mean.shift() > 0.2
    in_mw_range = (positive == 1) & (pl.col(f"{name}_median") < 1.2) & (pl.col(f"{name}_sd") > 0)
    return (
        pl.when(week_before.is_not_null() & (pl.col("series") >= _FEW_SERIES))
        .then(pl.when(brighter).then(positive - week_before).otherwise(0))
        .when((pl.col("series") >= _FLEET_SERIES) & pl.lit(name == "rx_power_dbm"))
        .then(in_mw_range.cast(FLOAT))
    )

"""What the gate judges: a row of measures for each recent day of each table."""

import sqlite3
from datetime import date, time, timedelta

import polars as pl

from flapcast.ingest.rollups import ROLLUPS
from flapcast.ingest.summaries import DAY_SUMMARIES, READINGS
from flapcast.storage.lake import UNDATED, Lake
from flapcast.tables.data_warnings import FILE_WARNINGS
from flapcast.tables.inputs import INPUTS, SIGNALS, WORKLOAD
from flapcast.tables.schema import DATE, FLOAT, TEXT

_RECENT = timedelta(days=60)
_WEEK = 7
_FEW_REJECTS = 10
_FEW_SERIES = 8
_FLEET_SERIES = 32
_SMALL_HOURS = time(1)
# Any column that is half numbers becomes a signal, and links are scored without jobs. So the bad
# rows of neither must stop a night.
_UNJUDGED = [table.name for table in (SIGNALS, *WORKLOAD)]
_FILE = ["table_name", "file_id"]

# Rejected rows never reach the models, so the next delivery supersedes a bad one. Without new
# files the same delivery is judged again.
_DELIVERY = f"""
WITH parts AS (
    SELECT table_name, file_id, path, read_ts, partition, p.rows, p.rejects,
        iif(partition = '{UNDATED}', substr(read_ts, 1, 10), partition) AS day
    FROM file_partitions AS p JOIN files USING (file_id)
    WHERE status = 'stored' AND format != 'mark' AND (partition < ? OR partition = '{UNDATED}')
), gates AS MATERIALIZED (
    SELECT finished_ts FROM runs WHERE run_id IN (SELECT run_id FROM quality_checks)
), newest AS (
    SELECT {{of}}, max(read_ts) AS newest_ts FROM parts GROUP BY {{of}}
), deliveries AS MATERIALIZED (
    SELECT *, (SELECT max(finished_ts) FROM gates WHERE finished_ts < newest_ts) AS since_ts
    FROM newest
), delivered AS (
    SELECT * FROM parts JOIN deliveries USING ({{of}}) WHERE read_ts > coalesce(since_ts, '')
)
SELECT table_name, file_id, day, rows, rejects FROM
"""
_LATEST_DELIVERY = _DELIVERY.format(of="table_name") + "delivered"
_EACH_DAYS_DELIVERY = (
    _DELIVERY.format(of="table_name, partition")
    + f"""(
    SELECT *, max(read_ts) OVER (PARTITION BY table_name, day, path) AS version_ts FROM delivered
) WHERE read_ts = version_ts AND partition != '{UNDATED}'
"""
)


def measure(
    lake: Lake, db: sqlite3.Connection, as_of: date, every_day: bool = False
) -> pl.DataFrame:
    """A measure is null on the days for which it means nothing.

    With `every_day`, each past day is measured as it would be if it were the newest.
    """
    days = pl.concat(_of_samples(lake, name, as_of, every_day) for name in DAY_SUMMARIES)
    rejects = _of_rejects(lake, db, as_of, _EACH_DAYS_DELIVERY if every_day else _LATEST_DELIVERY)
    key = ["table_name", "day"]
    return days.join(rejects, on=key, how="full", coalesce=True).sort(key)


def _of_rejects(lake: Lake, db: sqlite3.Connection, as_of: date, query: str) -> pl.DataFrame:
    found = db.execute(query, (as_of.isoformat(),)).fetchall()
    schema = {
        "table_name": TEXT,
        "file_id": pl.Int64(),
        "day": TEXT,
        "rows": FLOAT,
        "rejects": FLOAT,
    }
    parts = pl.DataFrame(found, schema, orient="row").remove(pl.col("table_name").is_in(_UNJUDGED))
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


def _of_samples(lake: Lake, table_name: str, as_of: date, every_day: bool) -> pl.DataFrame:
    summary = DAY_SUMMARIES[table_name]
    since = date.min if every_day else as_of - _RECENT
    days = lake.scan(summary, since, before=as_of).sort("day").collect()
    judged = pl.when(_gaps_matter(every_day))
    null_shares = {f"{name}_null_rise": pl.col(f"{name}_null_share") for name in READINGS}
    many = pl.col("series") >= _FEW_SERIES
    return days.select(
        pl.lit(table_name).alias("table_name"),
        "day",
        *(pl.when(many).then(f"{name}_median") for name in READINGS),
        *(_mw_share(name).alias(f"{name}_mw_share") for name in ("rx_power_dbm", "tx_power_dbm")),
        **{name: judged.then(share - _usual(share)) for name, share in null_shares.items()},
        coverage=judged.then(pl.col("ports") / _usual(pl.col("ports"))),
    )


def _usual(value: pl.Expr) -> pl.Expr:
    """The median of the seven sampled days before; null until there are seven."""
    return value.shift().rolling_median(_WEEK)


def _gaps_matter(every_day: bool) -> pl.Expr:
    """To a night, only on its newest day. A poll that ran past midnight begins no day."""
    ends = pl.col("last_ts").dt.time()
    spilled = (ends < _SMALL_HOURS) & (ends.shift() >= _SMALL_HOURS)
    begun = ~spilled.fill_null(False)
    return begun if every_day else pl.col("day") == pl.col("day").filter(begun).max()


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

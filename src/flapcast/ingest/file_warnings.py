"""The warnings that a file's rejects and times earn the devices in it."""

from datetime import timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.tables.data_warnings import FILE_WARNINGS

_LEAST_DEVICES = 5
_SAME_POLL = timedelta(minutes=30)
_MOST_AGREE = 0.7
_LEAST_OFFSET = timedelta(hours=1)
_FAR = timedelta(days=30)
_FILE = ("file_id", "table_name")

col = pl.col


def reject_warnings(rejects: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """`rejects` have a `kind`, `device`, `port` and `ts`. `spans` are of the kept rows."""
    clock = col("kind") == WarningKind.WRONG_CLOCK
    true_ts = spans.group_by("file_id").agg(true_ts=col("last_ts").max())
    found = (
        rejects.drop_nulls("kind")
        .sort("line")
        .group_by(*_FILE, "kind", "device", port=pl.when(~clock).then("port"))
        .agg(col("reason").first().str.split(";").list.first(), col("ts").max(), rejects=pl.len())
        .join(true_ts, on="file_id", how="left")
    )
    detail = (
        pl.when(clock)
        .then(pl.format("Its clock is wrong ({}), so such rows are in rejects.", "reason"))
        .otherwise(pl.format("It gives impossible values ({}). They are in rejects.", "reason"))
    )
    ts = pl.when(clock).then("true_ts").otherwise("ts")
    return FILE_WARNINGS.conform(found.with_columns(detail=detail, ts=ts))


def clock_warnings(spans: pl.DataFrame) -> pl.DataFrame:
    """Devices whose rows lie apart from the others' in a file. `spans` has a row for each."""
    first, last = (col(name).median().over(_FILE) for name in ("first_ts", "last_ts"))
    early, late = col("first_ts") - first, col("last_ts") - last
    # Where devices are polled together, one that starts and ends early has its clock behind.
    agree = ((early.abs() < _SAME_POLL) & (late.abs() < _SAME_POLL)).mean().over(_FILE)
    shifted = (agree >= _MOST_AGREE) & (early.abs() >= _LEAST_OFFSET)
    shifted &= ((early - late).abs() < _SAME_POLL) & (col("table_name") != "events")
    whole_span = col("last_ts").max().over(_FILE) - first
    far_behind = (-early > _FAR) & (-early > 10 * whole_span)
    apart = spans.with_columns(
        hours=early.dt.total_minutes() / 60, ts=last, devices=pl.len().over(_FILE)
    ).filter(col("devices") >= _LEAST_DEVICES, shifted | far_behind)
    detail = pl.format(
        "Its rows begin {} hours {} the other devices' in the same file. They are kept as they "
        "are stamped: check its clock and time zone.",
        col("hours").abs().round().cast(pl.Int64),
        pl.when(col("hours") < 0).then(pl.lit("before")).otherwise(pl.lit("after")),
    )
    return FILE_WARNINGS.conform(
        apart.with_columns(kind=pl.lit(WarningKind.WRONG_CLOCK), detail=detail)
    )

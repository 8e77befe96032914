"""The devices that restart too often, or stay down, and so need an engineer."""

from datetime import datetime, timedelta

import polars as pl

from flapcast.links.history import History
from flapcast.policy.condition import LASTING_OUTAGE, Restarts

_WEEK = timedelta(days=7)
TOO_OFTEN = 3

col = pl.col


def restarting_devices(history: History, now: datetime) -> pl.DataFrame:
    """`restarts` by link. A link between two such devices goes with the one that has fewer."""
    back_ts = pl.when("still_down").then(now).otherwise(col("up_ts").fill_null(col("ts")))
    devices = (
        history.restarts.filter(back_ts > now - _WEEK)
        .group_by("device")
        .agg(
            col("still_down").any(),
            times=pl.len(),
            last_ts=col("ts").max(),
            longest=(back_ts - col("ts")).max(),
        )
        .filter((col("times") >= TOO_OFTEN) | (col("longest") >= LASTING_OUTAGE))
    )
    return (
        history.ends.join(devices, on="device")
        .sort(pl.len().over("device"), "device")
        .group_by("link_id")
        .agg(restarts=pl.struct(Restarts._fields).first())
    )

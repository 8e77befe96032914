"""The current links, with their state."""

from datetime import datetime

import polars as pl

from flapcast.quality.freshness import STALE_AFTER
from flapcast.tables.facts import FLEET

_MISSED_SAMPLES = 2.5


def describe_fleet(
    links: pl.DataFrame,
    seen: pl.DataFrame,
    flaps: pl.DataFrame,
    quarantines: pl.DataFrame,
    cutoff: datetime,
) -> pl.DataFrame:
    """`seen` holds each port's reporting spans, with their `link_id`."""
    sampled = pl.col("source") != "events"
    # A port that is read once in ten days has not stopped after two.
    cadence = (pl.col("last_ts") - pl.col("first_ts")) / (pl.col("days") - 1).clip(lower_bound=1)
    fresh = cutoff - pl.col("last_ts") <= pl.max_horizontal(cadence * _MISSED_SAMPLES, STALE_AFTER)
    reports = seen.group_by("link_id").agg(
        first_seen_ts=pl.col("first_ts").min(),
        last_seen_ts=pl.col("last_ts").max(),
        sampled=sampled.any(),
        observed=(sampled & fresh).any() | ~sampled.any(),
    )
    logs_only = seen.filter(~sampled.any().over("device"))["device"].implode()
    device_logs = pl.any_horizontal(pl.col("a_device", "z_device").is_in(logs_only))
    current = quarantines.filter(pl.col("end_ts").is_null())
    return FLEET.conform(
        links.join(reports, on="link_id", how="left")
        .with_columns(
            sampled=pl.col("sampled").fill_null(False),
            observed=pl.coalesce("observed", device_logs, False),
            down=pl.col("link_id").is_in(flaps.filter("still_down")["link_id"].implode()),
            quarantined=pl.col("link_id").is_in(current["link_id"].implode()),
        )
        .sort("link_id")
    )

"""The standing links, with their state."""

from datetime import datetime, timedelta

import polars as pl

from flapcast.tables.facts import FLEET

_SILENCE = timedelta(days=2)
_MISSED_SAMPLES = 2.5


def describe_fleet(
    links: pl.DataFrame,
    seen: pl.DataFrame,
    flaps: pl.DataFrame,
    actions: pl.DataFrame,
    cutoff: datetime,
) -> pl.DataFrame:
    """`seen` holds sightings with their `link_id`. Retired links are left out."""
    sampled = pl.col("source") != "events"
    # A port that is read once in ten days has not stopped after two.
    cadence = (pl.col("last_ts") - pl.col("first_ts")) / (pl.col("days") - 1).clip(lower_bound=1)
    fresh = cutoff - pl.col("last_ts") <= pl.max_horizontal(cadence * _MISSED_SAMPLES, _SILENCE)
    reports = seen.group_by("link_id").agg(
        first_seen_ts=pl.col("first_ts").min(),
        last_seen_ts=pl.col("last_ts").max(),
        sampled=sampled.any(),
        observed=(sampled & fresh).any() | ~sampled.any(),
    )
    logs_only = seen.filter(~sampled.any().over("device"))["device"].implode()
    device_logs = pl.any_horizontal(pl.col("a_device", "z_device").is_in(logs_only))
    open_outages = flaps.filter(pl.col("source") == "log", pl.col("up_ts").is_null())
    last_word = (
        actions.filter(pl.col("action").is_in(["quarantine", "release", "retire"]))
        .sort("ts", "action")
        .unique("link_id", keep="last", maintain_order=True)
        .select("link_id", "action", "until_ts")
    )
    lapsed = (pl.col("until_ts") <= cutoff).fill_null(False)
    return FLEET.conform(
        links.join(reports, on="link_id", how="left")
        .join(last_word, on="link_id", how="left")
        .filter(pl.col("action").ne_missing("retire"))
        .with_columns(
            sampled=pl.col("sampled").fill_null(False),
            observed=pl.coalesce("observed", device_logs, False),
            down=pl.col("link_id").is_in(open_outages["link_id"].implode()),
            quarantined=pl.col("action").eq_missing("quarantine") & ~lapsed,
        )
        .sort("link_id")
    )

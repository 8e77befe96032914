"""The current links, with their state."""

import polars as pl

from flapcast.tables.facts import FLEET


def describe_fleet(
    links: pl.DataFrame, reports: pl.DataFrame, flaps: pl.DataFrame, quarantines: pl.DataFrame
) -> pl.DataFrame:
    """`reports` are those of `reports_by_end`. Rows that never held a reading are no samples."""
    logged, read_ts = pl.col("source") == "events", pl.col("read_ts")
    sampled = read_ts.is_not_null() | pl.col("unusable")
    by_link = (
        reports.filter(logged | sampled)
        .group_by("link_id")
        .agg(
            first_seen_ts=pl.col("first_ts").min(),
            last_seen_ts=pl.when(logged).then("last_ts").otherwise(read_ts).max(),
            sampled=sampled.any(),
            observed=pl.col("reading").any() | ~sampled.any(),
        )
    )
    logs_only = reports.filter(logged, ~sampled.any().over("device"))["device"].implode()
    device_logs = pl.any_horizontal(pl.col("a_device", "z_device").is_in(logs_only))
    current = quarantines.filter(pl.col("end_ts").is_null())
    return FLEET.conform(
        links.join(by_link, on="link_id", how="left")
        .with_columns(
            sampled=pl.col("sampled").fill_null(False),
            observed=pl.coalesce("observed", device_logs, False),
            down=pl.col("link_id").is_in(flaps.filter("still_down")["link_id"].implode()),
            quarantined=pl.col("link_id").is_in(current["link_id"].implode()),
        )
        .sort("link_id")
    )

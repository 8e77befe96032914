"""One row per outage of a link, from both ends' logs and counters.

Reports that overlap in time, give or take the skew between two clocks, form a cluster. Only the end
that reports the most outages in it is counted. So no outage counts twice, and outages milliseconds
apart still count singly.
"""

from datetime import timedelta

import polars as pl

from flapcast.storage.sorting import next_after, overlaps, previous_in

SKEW = timedelta(seconds=30)
DOWN_STATES = ("down", "admin_down", "module_removed")
FOREVER = pl.datetime(9000, 1, 1, time_zone="UTC")


def logged_outages(events: pl.DataFrame) -> pl.DataFrame:
    """`link_id`, `down_ts` and `up_ts`, from events with `link_id` and `side`."""
    end = ("link_id", "side")
    is_down = pl.col("is_down")
    changes = (
        events.filter(pl.col("state").is_in([*DOWN_STATES, "up"]))
        .with_columns(side=pl.col("side") == "z", is_down=pl.col("state") != "up")
        .select(*end, "ts", "turn", "is_down")
        .sort(*end, "ts", "turn", ~is_down)
        .filter(is_down != previous_in(is_down, *end).fill_null(False))
    )
    # An end's first change is a fall, so a rise that follows one is the same end's.
    up_ts = pl.when(~is_down).then("ts").shift(-1)
    reports = (
        changes.select(*end, "is_down", down_ts="ts", up_ts=up_ts)
        .filter("is_down")
        .pipe(_close_by_far_end, events)
    )
    clusters = _cluster(reports, pl.col("down_ts"), pl.col("up_ts").fill_null(FOREVER))
    best_reporters = (
        clusters.group_by("cluster", "side")
        .agg(outages=pl.len(), first=pl.col("down_ts").min())
        .sort("cluster", "outages", "first", "side", descending=[False, True, False, False])
        .unique("cluster", keep="first", maintain_order=True)
    )
    chosen = clusters.join(best_reporters, on=["cluster", "side"], how="semi")
    return chosen.select("link_id", "down_ts", "up_ts")


def outages_of_errors(errors: pl.DataFrame, logged: pl.DataFrame) -> pl.DataFrame:
    """`link_id` and `down_ts`, for the errors that no logged outage explains.

    One fall raises several errors, and nothing tells when it ended.
    """
    times = errors.select("link_id", start=pl.col("ts") - SKEW, end=pl.col("ts") + SKEW)
    outages = logged.select("link_id", start="down_ts", end=pl.col("up_ts").fill_null(FOREVER))
    bursts = _cluster(
        errors.remove(overlaps(times, outages, "link_id")), pl.col("ts"), pl.col("ts")
    )
    return bursts.filter(pl.col("cluster").is_first_distinct()).select("link_id", down_ts="ts")


def counted_outages(steps: pl.DataFrame, logged: pl.DataFrame) -> pl.DataFrame:
    """`link_id`, `since_ts`, `down_ts` and `alone`, for each count that no log explains."""
    steps = steps.filter(pl.col("link_downs") > 0).select(
        "link_id", "since_ts", "ts", "link_downs", reporter=pl.format("{}:{}", "device", "port")
    )
    falls = logged.select("link_id", since_ts="down_ts", ts="down_ts")
    clusters = _cluster(pl.concat([steps, falls], how="diagonal"), pl.col("since_ts"), pl.col("ts"))
    in_log = pl.col("reporter").is_null()
    best_reporters = (
        clusters.with_columns(logs=in_log.sum().over("cluster"))
        .filter(~in_log)
        .group_by("cluster", "reporter")
        .agg(excess=pl.col("link_downs").sum() - pl.col("logs").first(), first=pl.col("ts").min())
        .filter(pl.col("excess") > 0)
        .sort("cluster", "excess", "first", "reporter", descending=[False, True, False, False])
        .unique("cluster", keep="first", maintain_order=True)
    )
    chosen = clusters.join(best_reporters, on=["cluster", "reporter"]).sort("ts")
    logs = clusters.filter(in_log).sort("ts")
    next_count = next_after(logs, "ts", chosen, "ts", "cluster")
    explained = logs.with_columns(ts=next_count).group_by("cluster", "ts").len("explained")
    unexplained = pl.col("link_downs") - pl.col("explained").fill_null(0)
    return (
        chosen.join(explained, on=["cluster", "ts"], how="left")
        .filter(unexplained > 0)
        .with_columns(count=pl.int_ranges(unexplained))
        .explode("count")
        .sort("cluster", "ts", "count")
        .filter(pl.int_range(pl.len()).over("cluster") < pl.col("excess"))
        .select("link_id", "since_ts", down_ts="ts", alone=pl.col("link_downs") == 1)
    )


def _close_by_far_end(reports: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """An outage whose `up` line was lost ends with the far end's, if the last event is up."""
    is_up = pl.col("state") == "up"
    ends_up = pl.col("ts").filter(is_up).max() > pl.col("ts").filter(~is_up).max()
    recoveries = (
        events.join(reports.filter(pl.col("up_ts").is_null()), on="link_id", how="semi")
        .filter(pl.col("state") != "module_inserted")
        .filter(is_up & ends_up.over("link_id"))
    )
    reports = reports.sort("down_ts")
    far_up_ts = next_after(reports, "down_ts", recoveries, "ts", "link_id")
    return reports.with_columns(pl.col("up_ts").fill_null(far_up_ts))


def _cluster(rows: pl.DataFrame, start: pl.Expr, end: pl.Expr) -> pl.DataFrame:
    reach = previous_in(end.cum_max().over("link_id"), "link_id")
    begins = (start > reach + SKEW).fill_null(True)
    return rows.sort("link_id", start).with_columns(cluster=begins.cum_sum())

"""When devices restarted, and which of those restarts nothing explains."""

from datetime import timedelta

import polars as pl

from flapcast.executor import Executor, run_by_key
from flapcast.storage.sorting import next_after, overlaps, previous_in
from flapcast.tables.facts import RESTARTS

_MINUTE = timedelta(minutes=1)
_INSTANT = timedelta(microseconds=1)
_AROUND_BOOT = timedelta(minutes=15)
_RESTART_LINKS = 4
_RESTART_SHARE = 0.8

col = pl.col


def restart_windows(
    steps: pl.DataFrame, flaps: pl.DataFrame, ends: pl.DataFrame, executor: Executor
) -> pl.DataFrame:
    """Each `device` with a `start` and `end`, and its `boot_ts` where its uptime gave one.

    `ends` are those of the links that fell, with the number of `links` that their device has.
    """
    boot = col("boot_ts").dt.round("1m")
    boots = steps.drop_nulls("boot_ts").select(
        boot, device="canonical_device", start=boot - _AROUND_BOOT, end=boot + _AROUND_BOOT
    )
    # A counter that rose by several shows a flapping link, which a restart would not explain.
    falls = flaps.filter("alone").select("link_id", ts="down_ts")
    falls = falls.join(ends["link_id", "device", "links"], on="link_id")
    together = run_by_key(executor, _falls_together, "device", falls)
    return _merged(pl.concat([boots.unique(), together], how="diagonal"))


def unexplained_restarts(
    windows: pl.DataFrame, flaps: pl.DataFrame, ends: pl.DataFrame, maintenance: pl.DataFrame
) -> pl.DataFrame:
    """A fall counts for one device, so the hosts of a switch that restarted did not restart too."""
    announced = maintenance.filter(col("port").is_null())
    announced = announced.select("device", start="start_ts", end="end_ts")
    windows = windows.remove(overlaps(windows, announced, "device")).with_row_index("restart")
    # A counter shows the fall at its next sample, which may be hours after the boot.
    falls = (
        flaps.join(ends.join(windows, on="device", how="semi"), on="link_id")
        .sort("since_ts")
        .join_asof(
            windows.sort("end"),
            left_on="since_ts",
            right_on="end",
            by="device",
            strategy="forward",
            check_sortedness=False,
        )
        .filter(col("start") <= col("down_ts"))
        .sort(col("boot_ts").is_not_null(), "links", "device", descending=True)
        .with_columns(own=col("flap").is_first_distinct() & (col("planned_reason") == "restart"))
        .group_by("restart")
        .agg(
            col("own", "still_down").mean(),
            col("up_ts").median(),
            down_ts=col("down_ts").filter(source="log").min(),
        )
    )
    still_down = col("still_down").fill_null(0) > 0.5
    return RESTARTS.conform(
        windows.join(falls, on="restart", how="left")
        .filter((col("own") >= 0.5).fill_null(col("boot_ts").is_not_null()))
        .with_columns(
            ts=pl.coalesce("down_ts", "boot_ts", "end"),
            up_ts=pl.when(~still_down).then("up_ts"),
            still_down=still_down,
        )
        .sort(RESTARTS.key)
    )


def _merged(windows: pl.DataFrame) -> pl.DataFrame:
    reach = previous_in(col("end").cum_max().over("device"), "device")
    return (
        windows.sort("device", "start")
        .group_by("device", window=(col("start") > reach).fill_null(True).cum_sum())
        .agg(col("start", "boot_ts").min(), col("end").max())
        .drop("window")
    )


def _falls_together(falls: pl.DataFrame) -> pl.DataFrame:
    """When nearly all of a device's links fell within a minute."""
    falls = falls.sort("ts")
    ts, step = col("ts"), col("step")
    # A running sum counts the links: each is in it for a minute from its fall, or until its next.
    leaves = pl.min_horizontal(ts + _MINUTE + _INSTANT, ts.shift(-1).over("device", "link_id"))
    needed = pl.max_horizontal(_RESTART_LINKS, col("links") * _RESTART_SHARE)
    windows = (
        pl.concat([falls.with_columns(step=1), falls.with_columns(ts=leaves, step=-1)])
        .sort("device", "ts", "step")
        .filter(step > 0, step.cum_sum() >= needed)
        .select("device", start=ts - _MINUTE, end=ts)
    )
    apart = (col("start") > previous_in(col("end"), "device")).fill_null(True)
    return (
        windows.with_columns(start=next_after(windows, "start", falls, "ts", "device"))
        .group_by("device", window=apart.cum_sum())
        .agg(col("start").min(), col("end").max())
        .drop("window")
    )

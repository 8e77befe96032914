"""When each module left a port, where it went next, and how its link behaved until then."""

from datetime import timedelta

import polars as pl

from flapcast.enums import Repair
from flapcast.links.history import History
from flapcast.links.repairs import AROUND_SWAP, logged_repairs
from flapcast.tables.facts import REMOVAL_DAYS
from flapcast.tables.schema import END_KEY, PORT_KEY

_LOOK_BACK = timedelta(REMOVAL_DAYS)

col = pl.col


def with_removals(history: History) -> pl.DataFrame:
    """`history.modules`, numbered by `placement`, with `removed_ts` and `removal_note`.

    `last_episodes` are its link's until then. `next_placement` is the module's own, and
    `successor` the serial that took its port.
    """
    modules = history.modules.with_row_index("placement")
    left = _with_next_place(_with_successor(modules), modules, history.ports)
    pulled = history.flaps.filter(planned_reason="module_removed", still_down=True)
    pulled = pulled.group_by("link_id").agg(pulled_ts=col("down_ts").max())
    # A pull does not say which end lost its module, but that end's serial is read no more.
    last_read = col("last_ts").max().over("link_id")
    out_ts = pl.when("fitted", col("last_ts") < col("pulled_ts"), col("pulled_ts") < last_read)
    notes = logged_repairs(history.actions).filter(action=Repair.REPLACE_MODULE)
    logged = notes.group_by(END_KEY).agg(logged_ts=col("ts").max())
    unread_since_logged = pl.when("fitted", col("last_ts") <= col("logged_ts")).then("logged_ts")
    left = (
        left.join(pulled, on="link_id", how="left")
        .join(logged, on=END_KEY, how="left")
        .with_columns(
            gone_ts=pl.coalesce(
                "successor_ts", out_ts.then("pulled_ts"), unread_since_logged, "moved_ts"
            )
        )
    )
    removed = left.drop_nulls("gone_ts")
    swaps = history.repairs.filter(repair=Repair.REPLACE_MODULE).select(*END_KEY, "ts")
    removed = (
        removed.join(swaps, on=END_KEY, how="left")
        .with_columns(near=col("ts").is_between("last_ts", col("gone_ts") + AROUND_SWAP))
        .group_by("placement")
        .agg(
            col(*END_KEY, "first_ts", "successor", "next_placement").first(),
            removed_ts=pl.coalesce(col("ts").filter("near").min(), col("gone_ts").first()),
        )
        .join(
            notes.select(*END_KEY, removed_ts="ts", removal_note="note").unique(
                [*END_KEY, "removed_ts"]
            ),
            on=[*END_KEY, "removed_ts"],
            how="left",
        )
    )
    start = pl.max_horizontal("first_ts", col("removed_ts") - _LOOK_BACK)
    spans = removed.select("link_id", start=start, end="removed_ts")
    removed = removed.with_columns(last_episodes=episodes_in(spans, history.flaps))
    return modules.join(
        removed.drop(*END_KEY, "first_ts"), on="placement", how="left", maintain_order="left"
    )


def episodes_in(spans: pl.DataFrame, flaps: pl.DataFrame) -> pl.Series:
    """For each `link_id`, `start` and `end`, its episodes of unplanned flaps."""
    spans = spans.select("link_id", "start", "end").with_row_index()
    counts = (
        spans.join(flaps.filter(planned=False), on="link_id")
        .filter(col("down_ts").is_between("start", "end"))
        .group_by("index")
        .agg(episodes=col("episode_id").n_unique())
    )
    return spans.join(counts, "index", "left", maintain_order="left")["episodes"].fill_null(0)


def hours_in_service(placements: pl.DataFrame) -> pl.DataFrame:
    """By `serial`, with its labels. A breakout module's ports count once."""
    end = pl.coalesce("removed_ts", "last_ts")
    start = pl.max_horizontal("first_ts", end.cum_max().shift().over("serial"))
    return (
        placements.sort("first_ts")
        .with_columns(hours=((end - start) / timedelta(hours=1)).clip(0))
        .group_by("serial")
        .agg(
            col("vendor", "part_number", "firmware", "date_code").last(ignore_nulls=True),
            col("hours").sum(),
        )
    )


def _with_successor(modules: pl.DataFrame) -> pl.DataFrame:
    swapped = col("swapped_in").shift(-1).over(PORT_KEY)
    return modules.sort("first_ts", "serial").with_columns(
        successor=pl.when(swapped).then(col("serial").shift(-1).over(PORT_KEY)),
        successor_ts=pl.when(swapped).then(col("first_ts").shift(-1).over(PORT_KEY)),
    )


def _with_next_place(
    left: pl.DataFrame, modules: pl.DataFrame, ports: pl.DataFrame
) -> pl.DataFrame:
    """A port that falls silent as its module turns up on the same device may only be renamed."""
    later = modules.filter(col("serial").is_duplicated()).select(
        "serial",
        moved_ts="first_ts",
        next_placement="placement",
        to_device="device",
        to_port="port",
    )
    last_seen = ports.group_by(END_KEY).agg(col("last_seen_ts").max())
    moved = (col("to_device") != col("device")) | (
        (col("to_port") != col("port"))
        & (col("successor").is_not_null() | (col("last_seen_ts") >= col("moved_ts")))
    )
    return (
        left.sort("last_ts")
        .join_asof(
            later.sort("moved_ts", "next_placement"),
            left_on="last_ts",
            right_on="moved_ts",
            by="serial",
            strategy="forward",
            allow_exact_matches=False,
            check_sortedness=False,
        )
        .join(last_seen, on=END_KEY, how="left")
        .with_columns(pl.when(moved).then(col("moved_ts", "next_placement")))
    )

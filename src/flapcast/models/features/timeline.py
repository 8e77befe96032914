"""What happened to each link and when, with links as row numbers and times as days since 1970."""

from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from flapcast.links.history import History
from flapcast.tables.inputs import MODULE, REPAIRS

_EPOCH = date(1970, 1, 1)
_FLAPS_IN_PLAIN_EPISODE = 3

SIDE = (pl.col("side") == "z").cast(pl.Int8)
"""The A end is 0 and the Z end 1."""


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def day_of(number: int) -> date:
    return _EPOCH + timedelta(days=int(number))


def in_days(stamp: str) -> pl.Expr:
    return pl.col(stamp).dt.epoch("us") / 86_400e6


@dataclass(frozen=True)
class Timeline:
    links: pl.DataFrame
    """The fleet, numbered by `link`, with the day `since` which its flaps would have been seen."""
    ends: pl.DataFrame
    """`link`, `side`, `device` and `port`."""
    episodes: pl.DataFrame
    """A day's part of an unplanned episode: `link`, `start`, `time`, `flaps` and `weight`."""
    outages: pl.DataFrame
    """Every flap: `link`, `time`, `until` and `planned`."""
    module_placements: pl.DataFrame
    """A module at an end: `link`, `side`, `time`, `until`, `swap` and the module's names."""
    repairs: pl.DataFrame
    """`link` and `time` of each logged repair, module pull and change of serial."""
    quarantines: pl.DataFrame
    """`link`, `time` and `until`."""


def build_timeline(history: History) -> Timeline:
    links = history.links.with_row_index("link")
    numbers = links.select("link_id", "link")
    ends = pl.concat(
        links.select("link", side=pl.lit(n, pl.Int8), device=f"{s}_device", port=f"{s}_port")
        for n, s in enumerate("az")
    ).drop_nulls("device")
    flaps = history.flaps.join(numbers, on="link_id").with_columns(time=in_days("down_ts"))
    actions = history.actions.join(numbers, on="link_id").with_columns(time=in_days("ts"))
    module_placements = _module_placements(history.modules, ends)
    repairs = (
        actions.filter(pl.col("action").is_in(REPAIRS)),
        flaps.filter(pl.col("planned_reason") == "module_removed"),
        module_placements.filter("swap"),
    )
    still_down = pl.when(pl.col("source") == "log").then(float("inf")).otherwise("time")
    return Timeline(
        links=_with_since(links, ends),
        ends=ends,
        episodes=_episodes(flaps.filter(~pl.col("planned"))),
        outages=flaps.select(
            "link", "time", "planned", until=pl.coalesce(in_days("up_ts"), still_down)
        ),
        module_placements=module_placements,
        repairs=pl.concat(rows.select("link", "time") for rows in repairs),
        quarantines=_quarantines(actions),
    )


def _with_since(links: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    """A cabled link with only logs is watched from its devices' first line.

    A port that is known only from its own lines is not: its quiet days before them would teach
    that every quiet port is about to flap.
    """
    first = in_days("first_seen_ts")
    by_device = (
        ends.join(links.select("link", first=first), on="link")
        .select("link", pl.col("first").min().over("device"))
        .group_by("link")
        .min()
    )
    by_logs = ~pl.col("sampled") & pl.col("observed") & pl.col("z_device").is_not_null()
    return (
        links.join(by_device, on="link", how="left", maintain_order="left")
        .with_columns(since=pl.when(by_logs).then("first").otherwise(first))
        .drop("first")
    )


def _episodes(flaps: pl.DataFrame) -> pl.DataFrame:
    """A storm of flaps weighs more than a plain episode, but far less than its count."""
    return (
        flaps.group_by("link", "episode_id", pl.col("down_ts").dt.date())
        .agg(start=pl.col("time").min(), time=pl.col("time").max(), flaps=pl.len())
        .select("link", "start", "time", "flaps")
        .with_columns(weight=(pl.col("flaps") / _FLAPS_IN_PLAIN_EPISODE).sqrt().clip(1))
        .sort("link", "start")
    )


def _module_placements(modules: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    return (
        modules.join(ends, on=["device", "port"])
        .select(
            "link",
            "side",
            *(column.name for column in MODULE),
            time=in_days("first_ts"),
            until=in_days("last_ts"),
        )
        .sort("link", "side", "time", "serial")
        .with_columns(swap=~pl.struct("link", "side").is_first_distinct())
    )


def _quarantines(actions: pl.DataFrame) -> pl.DataFrame:
    overruled = pl.col("time").shift(-1).over("link")
    return (
        actions.filter(pl.col("action").is_in(["quarantine", "release"]))
        .sort("link", "time", "action")
        .with_columns(until=pl.min_horizontal(overruled, in_days("until_ts"), float("inf")))
        .filter(pl.col("action") == "quarantine")
        .select("link", "time", "until")
    )

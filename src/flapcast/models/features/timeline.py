"""The history in the models' terms: links as row numbers, and times as days since 1970."""

from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from flapcast.enums import Repair
from flapcast.links.history import History
from flapcast.models.features.lots import with_lots
from flapcast.tables.schema import PORT_KEY

_EPOCH = date(1970, 1, 1)

SIDE = (pl.col("side") == "z").cast(pl.Int8)
"""The A end is 0 and the Z end 1."""


def day_number(day: date) -> int:
    return (day - _EPOCH).days


def day_of(number: int) -> date:
    return _EPOCH + timedelta(days=int(number))


def in_days(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("us") / 86_400e6


@dataclass(frozen=True)
class Timeline:
    history: History
    links: pl.DataFrame
    """The fleet, numbered by `link`, with the day `since` which its flaps would have been seen."""
    ends: pl.DataFrame
    """`History.ends`, with `link`."""
    flaps: pl.DataFrame
    """`link`, `time`, `until`, `planned`, `episode_id`, and when it was `repaired`."""
    modules: pl.DataFrame
    """`link`, `side`, `time`, `until`, `swapped_in`, the module's names and its `lots`."""
    repairs: pl.DataFrame
    """`link`, `side`, `time`, `new_module`, and `read_after`: later days hold no earlier sample."""
    quarantines: pl.DataFrame
    """`link`, `time` and `until`."""

    @property
    def span(self) -> range:
        """The days from the first observation to the last."""
        first, last, as_of = self.history.first_day, self.history.newest_day, self.history.as_of
        return range(day_number(first or as_of), day_number(last or as_of) + 1)

    def fitted(self, cutoff: int) -> pl.DataFrame:
        """The `modules` that were in the ports at a cut-off."""
        earlier = self.modules.filter(pl.col("time") < cutoff)
        return earlier.filter(pl.struct("link", "side").is_last_distinct())

    def episodes(self, cutoff: int) -> pl.DataFrame:
        """The unplanned episodes as far as they had run: `start`, `flaps`, and their last flap."""
        return (
            self.flaps.filter(pl.col("time") < cutoff, planned=False)
            .group_by("link", "episode_id", maintain_order=True)
            .agg(pl.col("time", "repaired").last(), start=pl.col("time").first(), flaps=pl.len())
        )


def build_timeline(history: History) -> Timeline:
    links = history.links.with_row_index("link")

    def numbered(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(links["link_id", "link"], on="link_id", maintain_order="left")

    ends = numbered(history.ends).with_columns(SIDE)
    down, never = in_days("down_ts"), float("inf")
    return Timeline(
        history=history,
        links=_with_since(links, ends),
        ends=ends,
        flaps=numbered(history.flaps).select(
            "link",
            "planned",
            "episode_id",
            time=down,
            until=pl.when("still_down").then(never).otherwise(in_days("up_ts").fill_null(down)),
            repaired=in_days("repaired_ts").fill_null(never),
        ),
        modules=history.modules.drop("side")
        .join(ends["link", "side", "device", "port"], on=PORT_KEY)
        .with_columns(time=in_days("first_ts"), until=in_days("last_ts"))
        .sort("link", "side", "time", "serial")
        .pipe(with_lots),
        repairs=numbered(_with_own_day_read(history)).select(
            "link",
            SIDE,
            time=in_days("ts"),
            new_module=pl.col("repair") == Repair.REPLACE_MODULE,
            read_after=pl.when("own_day_read")
            .then(pl.col("day").cast(int) - 0.5)
            .otherwise(in_days("ts")),
        ),
        quarantines=numbered(history.quarantines).select(
            "link", time=in_days("start_ts"), until=in_days("end_ts").fill_null(never)
        ),
    )


def _with_own_day_read(history: History) -> pl.DataFrame:
    """Whether each repair's day has been rolled up again from the samples after it."""
    days = history.days_read_after_repairs
    return (
        history.repairs.with_columns(day=pl.col("ts").dt.date())
        .join(days.with_columns(own_day_read=True), on=["link_id", "day"], how="left")
        .sort("link_id", "ts")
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
    links = links.join(by_device, on="link", how="left", maintain_order="left")
    return links.with_columns(since=pl.when(by_logs).then("first").otherwise(first)).drop("first")

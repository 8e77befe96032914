"""Finding the links that may need attention, and gathering the condition of each."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from datetime import UTC, datetime, time, timedelta
from typing import Any

import polars as pl

from flapcast.links.history import History
from flapcast.links.modules import fitted_modules, with_sibling_links
from flapcast.policy.actions import quarantines, repairs_done, snoozes
from flapcast.policy.condition import RECENT, Condition, End, Repair
from flapcast.policy.dampening import penalties
from flapcast.settings.policy import PolicySettings
from flapcast.tables.scores import BER_FORECAST, LASER_FORECAST, RISK

_LASTING_OUTAGE = timedelta(hours=1)

Rows = list[dict[str, Any]]


def conditions(
    history: History,
    scores: Mapping[str, pl.DataFrame],
    policy: PolicySettings,
    also: Collection[str] = (),
) -> list[Condition]:
    """The links that may need attention, and those named, the worst first."""
    now = datetime.combine(history.as_of, time(), UTC)
    links = history.links.join(scores[RISK.name], on="link_id", suffix="_scored")
    for facts in (
        _days_left(scores),
        repairs_done(history, now),
        quarantines(history, now),
        snoozes(history, now),
    ):
        links = links.join(facts, on="link_id", how="left")
    links = links.join(_flapping(history, links, now, policy), on="link_id", how="left").filter(
        pl.col("status").is_in(["watch", "at_risk", "down"])
        | pl.col("quarantined")
        | pl.any_horizontal(pl.col("penalty", "days_left", "released_ts").is_not_null())
        | pl.col("link_id").is_in(list(also))
    )
    links = links.join(_ends(history, links), on="link_id").with_columns(
        pl.col("penalty", "flaps", "release_count").fill_null(0), now=pl.lit(now)
    )
    rows = links.sort("rank", "link_id").select(field.name for field in fields(Condition))
    return [_condition(**row) for row in rows.iter_rows(named=True)]


def _condition(ends: Rows, repairs: Rows | None, **facts: Any) -> Condition:
    done = [Repair(**repair) for repair in repairs or ()]
    return Condition(ends=[End(**end) for end in ends], repairs=done, **facts)


def _ends(history: History, links: pl.DataFrame) -> pl.DataFrame:
    ends = pl.concat(
        links.select(
            "link_id",
            "suspect_device",
            "suspect_port",
            pl.lit(side).alias("side"),
            device=f"{side}_device",
            port=f"{side}_port",
        )
        for side in "az"
    )
    suspect = pl.col("device").eq_missing(pl.col("suspect_device")).cast(pl.Int8) * (
        1 + pl.col("port").eq_missing(pl.col("suspect_port"))
    )
    return (
        ends.drop_nulls("device")
        .join(with_sibling_links(fitted_modules(history)), on=["link_id", "side"], how="left")
        .sort(-suspect, "side")
        .group_by("link_id")
        .agg(ends=pl.struct(End._fields))
    )


def _days_left(scores: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    drifting = scores[BER_FORECAST.name].filter("drifting").select("link_id", days="days_to_limit")
    aging = scores[LASER_FORECAST.name].filter("aging").select("link_id", days="days_to_eol")
    return pl.concat([drifting, aging]).group_by("link_id").agg(days_left=pl.col("days").min())


def _flapping(
    history: History, links: pl.DataFrame, now: datetime, policy: PolicySettings
) -> pl.DataFrame:
    down_ts = pl.col("down_ts")
    unplanned = history.flaps.filter(~pl.col("planned"))
    lasting = (pl.col("source") == "log") & pl.col("up_ts").is_null()
    last = unplanned.group_by("link_id").agg(
        flapped_ts=down_ts.max(),
        broken_ts=down_ts.filter(lasting, down_ts <= now - _LASTING_OUTAGE).max(),
    )
    reset_ts = pl.max_horizontal("repaired_ts", "released_ts", pl.lit(now - RECENT))
    counted = unplanned.join(links.select("link_id", since=reset_ts), on="link_id").filter(
        down_ts > pl.col("since")
    )
    return last.join(counted.group_by("link_id").len("flaps"), on="link_id", how="left").join(
        penalties(counted, now, policy.half_life_days), on="link_id", how="left"
    )

"""What the policy knows of one link: its scores, its flaps and what people have done to it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime, time, timedelta
from typing import Any, NamedTuple

import polars as pl

from flapcast.links.history import History
from flapcast.policy.dampening import penalties
from flapcast.policy.modules import fitted_modules, module_changes
from flapcast.settings.policy import PolicySettings
from flapcast.tables.inputs import REPAIRS
from flapcast.tables.scores import BER_FORECAST, LASER_FORECAST, RISK

RECENT = timedelta(days=30)
_OPEN_ENDED_SNOOZE = timedelta(days=30)
_REMEMBERED = timedelta(days=180)
_LASTING_OUTAGE = timedelta(hours=1)

Rows = list[dict[str, Any]]


class End(NamedTuple):
    side: str
    device: str
    port: str
    serial: str | None
    part_number: str | None
    mates: list[str] | None
    """The other links that its module carries."""

    def __str__(self) -> str:
        return f"{self.device}:{self.port}"


class Repair(NamedTuple):
    ts: datetime
    action: str
    side: str


@dataclass(frozen=True)
class Condition:
    now: datetime
    link_id: str
    ends: list[End]
    """The suspect end first."""
    profile: str | None
    pod: str | None
    rack: str | None
    sampled: bool
    down: bool
    quarantined: bool
    last_seen_ts: datetime | None
    rank: int
    status: str
    p_flap_7d: float
    cause: str | None
    suspect_lane: int | None
    reasons: str | None
    days_left: float | None
    """Until a drifting BER reaches its limit, or an aging laser its end of life."""
    penalty: float
    flaps: int
    """The recent unplanned flaps since the last repair or release, which the penalty counts."""
    flapped_ts: datetime | None
    broken_ts: datetime | None
    """The start of an unplanned outage that has lasted and is still open."""
    repairs: list[Repair]
    quarantined_ts: datetime | None
    released_ts: datetime | None
    comebacks: int
    """How often it has been released from quarantine lately."""
    snoozed_until: datetime | None

    @property
    def repaired_ts(self) -> datetime | None:
        """The last repair, unless the link has flapped since."""
        last = self.repairs[-1].ts if self.repairs else None
        return None if last and self.flapped_ts and self.flapped_ts > last else last

    @property
    def symptomatic(self) -> bool:
        """Its readings show something, whatever its flaps say."""
        return self.sampled and self.cause not in (None, "unknown")

    @property
    def ailing(self) -> bool:
        return self.broken_ts is not None or (self.symptomatic and self.status == "at_risk")

    def quiet_for(self, since: datetime | None = None) -> timedelta:
        """How long it has been seen to work, since its last flap or repair and since `since`."""
        if self.status == "unknown" or self.down or self.last_seen_ts is None:
            return timedelta(0)
        # Where a link only ever had logs, silence is health.
        seen_until = self.last_seen_ts if self.sampled else self.now
        marks = (self.flapped_ts, self.repaired_ts, since, self.now - _REMEMBERED)
        return seen_until - max(mark for mark in marks if mark)


def conditions(
    history: History,
    scores: Mapping[str, pl.DataFrame],
    policy: PolicySettings,
    also: Collection[str] = (),
) -> list[Condition]:
    """The links that may need attention, and those named, the worst first."""
    now = datetime.combine(history.as_of, time(), UTC)
    links = history.links.join(scores[RISK.name], on="link_id", suffix="_scored")
    for facts in (_days_left(scores), _repairs(history, now), _actions(history, now)):
        links = links.join(facts, on="link_id", how="left")
    links = links.join(_flapping(history, links, now, policy), on="link_id", how="left").filter(
        pl.col("status").is_in(["watch", "at_risk", "down"])
        | pl.col("quarantined")
        | pl.any_horizontal(pl.col("penalty", "days_left", "released_ts").is_not_null())
        | pl.col("link_id").is_in(list(also))
    )
    links = links.join(_ends(history, links), on="link_id").with_columns(
        pl.col("penalty", "flaps", "comebacks").fill_null(0), now=pl.lit(now)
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
        .join(fitted_modules(history), on=["link_id", "side"], how="left")
        .sort(-suspect, "side")
        .group_by("link_id")
        .agg(ends=pl.struct(End._fields))
    )


def _days_left(scores: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    drifting = scores[BER_FORECAST.name].filter("drifting").select("link_id", days="days_to_limit")
    aging = scores[LASER_FORECAST.name].filter("aging").select("link_id", days="days_to_eol")
    return pl.concat([drifting, aging]).group_by("link_id").agg(days_left=pl.col("days").min())


def _repairs(history: History, now: datetime) -> pl.DataFrame:
    """A changed serial is a replacement, even when nobody logged it."""
    logged = history.actions.filter(pl.col("action").is_in(REPAIRS))
    seen = module_changes(history).with_columns(action=pl.lit("replace_module"))
    return (
        pl.concat(rows.select("link_id", *Repair._fields) for rows in (logged, seen))
        .filter(pl.col("ts") >= now - _REMEMBERED)
        .sort(Repair._fields)
        .group_by("link_id")
        .agg(repairs=pl.struct(Repair._fields), repaired_ts=pl.col("ts").max())
    )


def _actions(history: History, now: datetime) -> pl.DataFrame:
    action, ts = pl.col("action"), pl.col("ts")
    changes = (
        history.actions.filter(action.is_in(["quarantine", "release"]))
        .sort("ts", "action")
        .filter(action != action.shift(fill_value="release").over("link_id"))
    )
    released = (action == "release") & (ts >= now - _REMEMBERED)
    stays = changes.group_by("link_id").agg(
        quarantined_ts=ts.filter(action == "quarantine").max(),
        released_ts=ts.filter(released).max(),
        comebacks=released.sum(),
    )
    snoozes = (
        history.actions.filter(action == "snooze")
        .group_by("link_id")
        .agg(snoozed_until=pl.coalesce("until_ts", ts + _OPEN_ENDED_SNOOZE).sort_by(ts).last())
        .filter(pl.col("snoozed_until") > now)
    )
    return stays.join(snoozes, on="link_id", how="full", coalesce=True)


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
    clean_slate = pl.max_horizontal("repaired_ts", "released_ts", pl.lit(now - RECENT))
    counted = unplanned.join(links.select("link_id", since=clean_slate), on="link_id").filter(
        down_ts > pl.col("since")
    )
    return last.join(counted.group_by("link_id").len("flaps"), on="link_id", how="left").join(
        penalties(counted, now, policy.half_life_days), on="link_id", how="left"
    )

"""Finding the links that may need attention, and gathering the condition of each."""

from collections.abc import Collection
from dataclasses import fields
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from flapcast.enums import Cause, Mark, Status, WarningKind
from flapcast.links.history import History
from flapcast.links.repairs import PastRepair
from flapcast.models.scoring import Scores
from flapcast.policy.condition import LASTING_OUTAGE, LOOKBACK, RECENT, Condition, End, Restarts
from flapcast.policy.dampening import penalties
from flapcast.policy.restarts import restarting_devices
from flapcast.settings.policy import PolicySettings
from flapcast.tables.schema import PORT_KEY, midnight
from flapcast.tables.scores import BER_FORECAST, LASER_FORECAST, RISK

_OPEN_ENDED_SNOOZE = timedelta(days=30)


def conditions(
    history: History, scores: Scores, policy: PolicySettings, also: Collection[str]
) -> list[Condition]:
    """The links that may need attention, and those named, the worst first."""
    now = midnight(history.as_of)
    links = history.links.join(scores.tables[RISK.name], on="link_id", suffix="_scored")
    repairs = history.repairs.group_by("link_id").agg(repairs=pl.struct(PastRepair._fields))
    shuts = history.flaps.filter(planned_reason="admin")
    for facts in (
        _days_left(scores),
        repairs,
        shuts.group_by("link_id").agg(enabled_ts=pl.col("up_ts").max()),
        restarting_devices(history, now),
        _quarantines(history, now),
        _snoozes(history, now),
        _still_up(history),
    ):
        links = links.join(facts, on="link_id", how="left")
    links = links.join(_flapping(history, links, now, policy), on="link_id", how="left").filter(
        pl.col("status").is_in([Status.WATCH, Status.AT_RISK, Status.DOWN])
        | pl.col("quarantined")
        | pl.any_horizontal(pl.col("penalty", "days_left", "released_ts", "restarts").is_not_null())
        | pl.col("link_id").is_in(list(also))
    )
    links = links.join(_ends(history, links), on="link_id").with_columns(
        pl.col("penalty", "flaps", "release_count").fill_null(0),
        pl.col("out_of_limits", "awaits_readings", "still_up").fill_null(False),
        now=pl.lit(now),
    )
    return [_condition(row, scores) for row in links.sort("rank", "link_id").iter_rows(named=True)]


def _condition(row: dict[str, Any], scores: Scores) -> Condition:
    row |= {
        "ends": [End(**end) for end in row["ends"]],
        "repairs": [PastRepair(**repair) for repair in row["repairs"] or ()],
        "restarts": row["restarts"] and Restarts(**row["restarts"]),
        "down": row["down"] or row["status"] == Status.DOWN,
        "status": Status(row["status"]),
        "cause": row["cause"] and Cause(row["cause"]),
        "inconclusive": row["link_id"] in scores.inconclusive,
        "evidence": scores.evidence.get(row["link_id"], []),
    }
    return Condition(**{field.name: row[field.name] for field in fields(Condition)})


def _ends(history: History, links: pl.DataFrame) -> pl.DataFrame:
    at_suspect = [pl.col(name).eq_missing(pl.col(f"suspect_{name}")) for name in PORT_KEY]
    return (
        history.ends.join(links["link_id", "suspect_device", "suspect_port"], on="link_id")
        .sort(~at_suspect[0], ~pl.all_horizontal(at_suspect), "side")
        .group_by("link_id")
        .agg(ends=pl.struct(End._fields))
    )


def _quarantines(history: History, now: datetime) -> pl.DataFrame:
    """A quarantine that ran out counts as a release."""
    releases = pl.col("end_ts").filter(pl.col("end_ts") >= now - LOOKBACK)
    return history.quarantines.group_by("link_id").agg(
        quarantined_ts=pl.col("start_ts").max(),
        released_ts=releases.max(),
        release_count=releases.len(),
    )


def _snoozes(history: History, now: datetime) -> pl.DataFrame:
    until = pl.coalesce("until_ts", pl.col("ts") + _OPEN_ENDED_SNOOZE)
    return (
        history.actions.filter(action=Mark.SNOOZE)
        .group_by("link_id")
        .agg(snoozed_until=until.sort_by("ts").last())
        .filter(pl.col("snoozed_until") > now)
    )


def _still_up(history: History) -> pl.DataFrame:
    warned = history.warnings.filter(kind=WarningKind.QUARANTINED_BUT_UP)
    links = history.links.rename({"a_device": "device", "a_port": "port"})
    return links.join(warned, on=PORT_KEY, how="semi").select("link_id", still_up=True)


def _days_left(scores: Scores) -> pl.DataFrame:
    ber, lasers = scores.forecasts[BER_FORECAST.name], scores.forecasts[LASER_FORECAST.name]
    drifting = ber.filter("drifting").select("link_id", days="days_to_limit")
    aging = lasers.filter("aging").select("link_id", days="days_to_eol")
    ahead = pl.concat([drifting, aging]).collect()
    return ahead.group_by("link_id").agg(days_left=pl.col("days").min())


def _flapping(
    history: History, links: pl.DataFrame, now: datetime, policy: PolicySettings
) -> pl.DataFrame:
    down_ts = pl.col("down_ts")
    unplanned = history.flaps.filter(~pl.col("planned"))
    last = unplanned.group_by("link_id").agg(
        flapped_ts=down_ts.max(),
        broken_ts=down_ts.filter(pl.col("still_down"), down_ts <= now - LASTING_OUTAGE).max(),
    )
    reset_ts = pl.max_horizontal("released_ts", pl.lit(now - RECENT))
    counted = unplanned.join(links.select("link_id", since=reset_ts), on="link_id").filter(
        down_ts > pl.col("since"), pl.col("repaired_ts").is_null()
    )
    return last.join(counted.group_by("link_id").len("flaps"), on="link_id", how="left").join(
        penalties(counted, now, policy.half_life_days), on="link_id", how="left"
    )

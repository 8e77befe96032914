"""What people have done to each link."""

from datetime import datetime, timedelta

import polars as pl

from flapcast.links.history import History
from flapcast.links.modules import module_changes
from flapcast.policy.condition import LOOKBACK, Repair
from flapcast.tables.inputs import REPAIRS

_OPEN_ENDED_SNOOZE = timedelta(days=30)

_action, _ts = pl.col("action"), pl.col("ts")


def repairs_done(history: History, now: datetime) -> pl.DataFrame:
    """A changed serial is a replacement, even when nobody logged it."""
    logged = history.actions.filter(_action.is_in(REPAIRS))
    seen = module_changes(history).with_columns(action=pl.lit("replace_module"))
    return (
        pl.concat(rows.select("link_id", *Repair._fields) for rows in (logged, seen))
        .filter(_ts >= now - LOOKBACK)
        .sort(Repair._fields)
        .group_by("link_id")
        .agg(repairs=pl.struct(Repair._fields), repaired_ts=_ts.max())
    )


def quarantines(history: History, now: datetime) -> pl.DataFrame:
    """When each link last went out and came back. A quarantine that lapses is a release."""
    marks = history.actions.filter(_action.is_in(["quarantine", "release"])).sort("ts", "action")
    next_ts = _ts.shift(-1).over("link_id").fill_null(now)
    lapses = marks.filter(_action == "quarantine", pl.col("until_ts") <= next_ts).with_columns(
        ts="until_ts", action=pl.lit("release")
    )
    released = (_action == "release") & (_ts >= now - LOOKBACK)
    return (
        pl.concat([lapses, marks])
        .sort("ts", maintain_order=True)
        .filter(_action != _action.shift(fill_value="release").over("link_id"))
        .group_by("link_id")
        .agg(
            quarantined_ts=_ts.filter(_action == "quarantine").max(),
            released_ts=_ts.filter(released).max(),
            release_count=released.sum(),
        )
    )


def snoozes(history: History, now: datetime) -> pl.DataFrame:
    until = pl.coalesce("until_ts", _ts + _OPEN_ENDED_SNOOZE)
    return (
        history.actions.filter(_action == "snooze")
        .group_by("link_id")
        .agg(snoozed_until=until.sort_by(_ts).last())
        .filter(pl.col("snoozed_until") > now)
    )

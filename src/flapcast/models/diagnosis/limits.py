"""How far each link's readings lie beyond their limits. docs/predictions.md gives the rules."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from flapcast.links.repairs import DROPOUTS_WITHIN
from flapcast.models.features.batches import WINDOW_DAYS
from flapcast.models.features.timeline import SIDE, Timeline
from flapcast.physics.profiles import Profile, profile_values
from flapcast.tables.inputs import ALARMS
from flapcast.tables.schema import midnight

_MONITOR_ERROR_DB = 3
_FAR_DB = 5
"""More than the error of two monitors and the spread of healthy lanes is likely to explain."""
_UNDER_PEERS_DB = {"rx": (4, 7), "tx": (4, 5)}
"""The nearest to its peers' median that a limit on power lies, and the farthest."""
_LEAST_PEERS = 16
_PROFILE_LEVELS = ("rx_low_dbm", "tx_low_dbm", "temperature_high_c")

col = pl.col
LOSS_BUDGET_DB = col("tx_low_dbm") - col("rx_low_dbm")


class Limits(NamedTuple):
    """Over the ends' levels, their profiles' levels and their modules' alarms."""

    rx_dbm: pl.Expr
    tx_dbm: pl.Expr
    loss_db: pl.Expr
    lane_spread_db: pl.Expr
    temperature_c: pl.Expr


def _usual(name: str) -> pl.Expr:
    """The median of the ends with the same part and profile, where there are enough."""
    peers = ("part_number", "profile")
    return pl.when(col(name).count().over(peers) >= _LEAST_PEERS).then(
        col(name).median().over(peers)
    )


def _power_limit(way: str) -> pl.Expr:
    """A profile's level suits only some optics, so its peers move the limit to where they run."""
    nearest, farthest = (_usual(f"{way}_dbm") - under for under in _UNDER_PEERS_DB[way])
    limit = pl.max_horizontal(col(f"{way}_low_dbm") - _MONITOR_ERROR_DB, farthest)
    return pl.coalesce(f"{way}_low_alarm_dbm", pl.min_horizontal(limit, nearest))


IN_SERVICE = Limits(
    rx_dbm=_power_limit("rx"),
    tx_dbm=_power_limit("tx"),
    loss_db=pl.max_horizontal(LOSS_BUDGET_DB, _usual("path_loss_db")) + _FAR_DB,
    lane_spread_db=pl.lit(_FAR_DB),
    temperature_c=pl.coalesce("temperature_high_alarm_c", "temperature_high_c"),
)
WITHOUT_PEERS = IN_SERVICE._replace(
    rx_dbm=col("rx_low_alarm_dbm"), tx_dbm=col("tx_low_alarm_dbm"), loss_db=LOSS_BUDGET_DB + _FAR_DB
)


def beyond_limits(
    levels: pl.DataFrame,
    timeline: Timeline,
    profiles: Mapping[str, Profile],
    limits: Limits = IN_SERVICE,
) -> pl.DataFrame:
    """From `end_levels`, a row for each link.

    For a check `x`, `x_over` is how far its worse end lies beyond the limit, and null within it.
    `x_value` and `x_limit` are what was compared, at `x_side` and `x_lanes`.
    """
    ends = (
        levels.with_columns(profile_values(profiles, levels["profile"], n) for n in _PROFILE_LEVELS)
        .join(timeline.ends["link", "side", "part_number"], on=["link", "side"], how="left")
        .join(_alarms(timeline), on=["link", "side"], how="left")
    )
    checks = {
        "low_tx": _check(ends, "tx_dbm", limits.tx_dbm, below=True),
        "weak_laser": _check(ends, "tx_gap_db", limits.lane_spread_db),
        "dead_laser": _check_lanes(ends, "dead_lanes"),
        "high_bias": _check(ends, "bias_ma", col("bias_high_alarm_ma")),
        "high_loss": _check(ends, "path_loss_db", limits.loss_db),
        "low_rx": _check(ends, "rx_dbm", limits.rx_dbm, below=True),
        "weak_lane": _check(ends, "rx_gap_db", limits.lane_spread_db),
        "never_lit": _check_lanes(ends, "never_lit_lanes"),
        "heat": _check(ends, "temperature_c", limits.temperature_c),
    }
    links = ends.group_by("link").agg(
        col("all_dark", "unread").any(), off_side=col("side").filter("switched_off").min()
    )
    links = links.join(_dropouts(timeline), on="link", how="left")
    for name, found in checks.items():
        links = links.join(
            found.select("link", pl.exclude("link").name.prefix(f"{name}_")), on="link", how="left"
        )
    return links.sort("link")


def _dropouts(timeline: Timeline) -> pl.DataFrame:
    history = timeline.history
    lately = col("down_ts") >= midnight(history.as_of) - DROPOUTS_WITHIN
    pulls = history.flaps.filter(
        lately, col("repaired_ts").is_null(), planned_reason="module_removed"
    )
    return pulls.join(timeline.links, on="link_id").group_by("link").len("dropouts")


def _alarms(timeline: Timeline) -> pl.DataFrame:
    alarms = col(column.name for column in ALARMS)
    history = timeline.history
    return (
        history.daily_optics.since(history.as_of - timedelta(WINDOW_DAYS))
        .filter(pl.any_horizontal(alarms.is_not_null()))
        .join(timeline.links.lazy().select("link_id", "link"), on="link_id")
        .group_by("link", SIDE)
        .agg(alarms.sort_by("day").last(ignore_nulls=True))
        .collect()
    )


def _check(ends: pl.DataFrame, name: str, limit: pl.Expr, below: bool = False) -> pl.DataFrame:
    lanes = col(f"{name}_lanes") if f"{name}_lanes" in ends else pl.lit(0, pl.UInt64)
    rows = ends.select("link", "side", value=name, limit=limit, lanes=lanes)
    over = (col("value") - col("limit")) * (-1 if below else 1)
    return _worse_ends(rows.with_columns(over=over).filter(col("over") >= 0))


def _check_lanes(ends: pl.DataFrame, name: str) -> pl.DataFrame:
    rows = ends.select("link", "side", lanes=name, over=col(name).bitwise_count_ones())
    return _worse_ends(rows.filter(col("over") > 0))


def _worse_ends(rows: pl.DataFrame) -> pl.DataFrame:
    return (
        rows.with_columns(
            both=col("link").is_duplicated(), lane=col("lanes").bitwise_trailing_zeros() + 1
        )
        .sort("over", "side", descending=[True, False])
        .unique("link", keep="first")
    )

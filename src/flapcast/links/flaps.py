"""Outages as flaps: planned or not, and in episodes."""

from datetime import timedelta

import polars as pl

from flapcast.executor import Executor, run_by_key
from flapcast.links.outages import counted_outages, logged_outages, outages_of_errors
from flapcast.links.repairs import AROUND_REPAIR, logged_repairs
from flapcast.links.restarts import restart_windows, unexplained_restarts
from flapcast.storage.sorting import overlaps, previous_in
from flapcast.tables.facts import FLAPS
from flapcast.tables.inputs import ERROR

_MINUTE = timedelta(minutes=1)
_EPISODE_GAP = timedelta(hours=1)
_PRECEDENCE = pl.Enum(["module_removed", "admin", "maintenance", "restart"])


def find_flaps(
    events: pl.DataFrame,
    steps: pl.DataFrame,
    maintenance: pl.DataFrame,
    actions: pl.DataFrame,
    ends: pl.DataFrame,
    executor: Executor,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `flaps` and `restarts` tables.

    All but `maintenance` carry `link_id`; `ends` holds every link's ports, past or present.
    """
    link_id = pl.col("link_id").cast(pl.Enum(ends["link_id"].unique().sort()))  # Sorts as a number.
    events, steps, actions, ends = (f.with_columns(link_id) for f in (events, steps, actions, ends))
    reports = events["link_id", "side", "ts", "turn", "state", "reported_as"]
    flaps = run_by_key(executor, _outages, "link_id", reports, steps).with_row_index("flap")
    links_per_device = ends.group_by("device").agg(links=pl.col("port").n_unique())
    ends = ends.join(flaps, on="link_id", how="semi").join(links_per_device, on="device")
    by_device = restart_windows(steps, flaps, ends, executor)
    restarts = by_device.join(ends, on="device").select(_window("start", "end", "restart"))
    windows = [_commands(events), _repairs(actions), _maintenance(maintenance, ends), restarts]
    flaps = run_by_key(executor, _as_flaps, "link_id", flaps, pl.concat(windows))
    flaps = flaps.sort("link_id", maintain_order=True)
    return FLAPS.conform(flaps), unexplained_restarts(by_device, flaps, ends, maintenance)


def _outages(events: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    is_error = pl.col("reported_as").eq_missing(ERROR) & (pl.col("state") == "down")
    logged = logged_outages(events.remove(is_error))
    by_error = outages_of_errors(events.filter(is_error), logged).with_columns(end_unknown=True)
    logged = pl.concat([logged, by_error], how="diagonal")
    by_log = logged.with_columns(since_ts="down_ts", source=pl.lit("log"), alone=True)
    by_counter = counted_outages(steps, logged).with_columns(source=pl.lit("counter"))
    return pl.concat([by_log, by_counter], how="diagonal")


def _as_flaps(outages: pl.DataFrame, windows: pl.DataFrame) -> pl.DataFrame:
    return (
        outages.join(_planned_reasons(outages, windows), on="flap", how="left")
        .sort("link_id", "down_ts", "up_ts", nulls_last=True)
        .with_columns(
            earliest_down_ts="since_ts",
            episode_id=_episode_id(),
            duration_s=(pl.col("up_ts") - pl.col("down_ts")).dt.total_microseconds() / 1e6,
            planned=pl.col("planned_reason").is_not_null(),
        )
        .pipe(with_still_down)
        .with_columns(pl.col("still_down") & pl.col("end_unknown").is_null())
    )


def with_still_down(flaps: pl.DataFrame) -> pl.DataFrame:
    """An outage is open when a log has its start and none has its end. Counters show no ends."""
    return flaps.with_columns(still_down=(pl.col("source") == "log") & pl.col("up_ts").is_null())


def _window(start: pl.Expr | str, end: pl.Expr | str, reason: pl.Expr | str) -> list[pl.Expr]:
    """A window in which a link's falls are planned."""
    start, end = (pl.col(time) if isinstance(time, str) else time for time in (start, end))
    reason = pl.lit(reason) if isinstance(reason, str) else reason
    reason = reason.cast(_PRECEDENCE).alias("planned_reason")
    return [pl.col("link_id"), start.alias("start"), end.alias("end"), reason]


def _commands(events: pl.DataFrame) -> pl.DataFrame:
    reason = pl.col("state").replace("admin_down", "admin")
    return events.filter(pl.col("state").is_in(["admin_down", "module_removed"])).select(
        _window(pl.col("ts") - _MINUTE, pl.col("ts") + _MINUTE, reason)
    )


def _repairs(actions: pl.DataFrame) -> pl.DataFrame:
    end = pl.coalesce("until_ts", pl.col("ts") + AROUND_REPAIR)
    return logged_repairs(actions).select(_window(pl.col("ts") - AROUND_REPAIR, end, "maintenance"))


def _maintenance(maintenance: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    return (
        maintenance.join(ends, on="device", suffix="_end")
        .filter((pl.col("port") == pl.col("port_end")).fill_null(True))
        .select(_window("start_ts", "end_ts", "maintenance"))
    )


def _planned_reasons(flaps: pl.DataFrame, windows: pl.DataFrame) -> pl.DataFrame:
    """A command's own outage is in the log, so it explains no further count of a counter."""
    falls = flaps.select("link_id", start="since_ts", end="down_ts")
    reasons = []
    for reason in _PRECEDENCE.categories:
        applies = pl.lit(overlaps(falls, windows.filter(planned_reason=reason), "link_id"))
        if reason in ("admin", "module_removed"):
            applies &= pl.col("source") == "log"
        reasons.append(pl.when(applies).then(pl.lit(reason, _PRECEDENCE)))
    return flaps.select("flap", planned_reason=pl.coalesce(reasons))


def _episode_id() -> pl.Expr:
    quiet = pl.col("down_ts") - previous_in(pl.coalesce("up_ts", "down_ts"), "link_id")
    began = pl.when((quiet >= _EPISODE_GAP).fill_null(True)).then("down_ts").forward_fill()
    return pl.format("{}@{}", "link_id", began.dt.strftime("%Y-%m-%dT%H:%M:%SZ"))

"""Outages that a link's two ends report at different times, because one has the wrong clock."""

from datetime import timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.executor import Executor, run_by_key
from flapcast.links.collectors.warning import warn
from flapcast.links.outages import DOWN_STATES, SKEW
from flapcast.storage.sorting import overlaps, previous_in
from flapcast.tables.schema import END_KEY

_TOLERANCE_S = 3
_ZONE_STEP_S, _FARTHEST_ZONE_S = 1800, 15 * 3600
_YEARS_S = (365 * 86_400, 366 * 86_400)
_COMPARED = 64
_AROUND_WARNING = timedelta(days=3), timedelta(days=1)  # Its first and last days show none.

col = pl.col


def with_ends_aligned(
    events: pl.DataFrame, executor: Executor
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events with such outages moved onto the far end's, and the warnings.

    It is the same outage if it is as long, and a whole time zone or year away.
    """
    numbered = events.select(*END_KEY, "device", "ts", "turn", "state", row=pl.row_index())
    lone = run_by_key(executor, _lone_outages, "link_id", numbered)
    shifted = lone.join(_offsets(lone), on=END_KEY).with_columns(col("ts") + col("offset"))
    moved = shifted.filter(_seen_at_far_end(shifted, lone, timedelta(seconds=_TOLERANCE_S)))
    moved = moved.sort("first_row", "offset").unique("first_row", keep="first")
    rows, offsets = moved["rows", "offset"].explode("rows").drop_nulls()
    ts = events["ts"].clone().scatter(rows, events["ts"][rows] + offsets)
    return events.with_columns(ts), _skew_warnings(moved)


def _lone_outages(events: pl.DataFrame) -> pl.DataFrame:
    """Those that the far end did not report, although it has a log. Each has its events' `rows`."""
    is_down = col("state").is_in(DOWN_STATES)
    begins = is_down & ~previous_in(is_down, *END_KEY).fill_null(False)
    two_ended = events.group_by("link_id").agg(col("side").n_unique()).filter(side=2)
    outages = (
        events.join(two_ended, on="link_id", how="semi")
        .filter(is_down | (col("state") == "up"))
        .sort(*END_KEY, "ts", "turn", ~is_down)
        .with_columns(outage=(begins | col("side").ne_missing(previous_in(col("side"), "link_id"))))
        .group_by(col("outage").cum_sum())
        .agg(
            col(*END_KEY, "device", "ts", "state").first(),
            up_ts=col("ts").filter(state="up").first(),
            first_row=col("row").first(),
            rows="row",
        )
        .filter(is_down)
    )
    return outages.remove(_seen_at_far_end(outages, outages, SKEW))


def without_mistimed(
    steps: pl.DataFrame, file_warnings: pl.DataFrame, polled: pl.DataFrame
) -> pl.DataFrame:
    """Falls counted under a wrong clock match nothing, so they are left to a far end that counts.

    `polled` has the `link_id`, `side`, `first_ts` and `last_ts` of the ends that give counters.
    """
    before, after = _AROUND_WARNING
    wrong = file_warnings.filter(kind=WarningKind.WRONG_CLOCK, table_name="counters")
    wrong = wrong.select("device", start=col("ts") - before, end=col("ts") + after).drop_nulls()
    if wrong.is_empty():
        return steps
    times = steps.select("link_id", "side", "device", start="ts", end="ts")
    far = polled.select("link_id", _far_side(), start="first_ts", end="last_ts")
    mistimed = overlaps(times, wrong, "device") & overlaps(times, far, *END_KEY)
    return steps.with_columns(link_downs=pl.when(mistimed).then(0).otherwise("link_downs"))


def _far_side() -> pl.Expr:
    return col("side").replace({"a": "z", "z": "a"})


def _seen_at_far_end(outages: pl.DataFrame, others: pl.DataFrame, within: timedelta) -> pl.Series:
    spans = outages.select(*END_KEY, start=col("ts") - within, end=col("ts") + within)
    return overlaps(spans, others.select("link_id", _far_side(), start="ts", end="ts"), *END_KEY)


def _offsets(lone: pl.DataFrame) -> pl.DataFrame:
    """What to add to an end's times. The device with more such links is wrong, else the earlier."""
    newest = (
        lone.filter(col("ts").rank("ordinal", descending=True).over(END_KEY) <= _COMPARED)
        .with_columns(lasted_s=(col("up_ts") - col("ts")).dt.total_seconds())
        .select(*END_KEY, "device", "ts", "lasted_s")
    )
    apart_s = (col("ts_far") - col("ts")).dt.total_seconds()
    whole_s = (apart_s / _ZONE_STEP_S).round().cast(pl.Int64) * _ZONE_STEP_S
    pairs = newest.join(newest.with_columns(_far_side()), on=END_KEY, suffix="_far").filter(
        (col("lasted_s") - col("lasted_s_far")).abs() <= _TOLERANCE_S,
        (apart_s - whole_s).abs() <= _TOLERANCE_S,
        (whole_s.abs() <= _FARTHEST_ZONE_S) | whole_s.abs().is_in(_YEARS_S),
    )
    return (
        pairs.select(*END_KEY, "device", "device_far", offset=pl.duration(seconds=whole_s))
        .unique()
        .sort(pl.len().over("device", "offset"), "offset", "side", descending=True)
        .filter(pl.struct("link_id", col("offset").abs()).is_first_distinct())
        .drop("device")
    )


def _skew_warnings(moved: pl.DataFrame) -> pl.DataFrame:
    return warn(
        moved.sort("ts")
        .group_by("device")
        .agg(col("offset", "device_far").last(), last_ts=col("ts").max()),
        WarningKind.WRONG_CLOCK,
        "Its log and that of {} give the same outages {} hours apart. They count once, at the "
        "other's time. Check both clocks and time zones.",
        "device_far",
        (col("offset").dt.total_minutes().abs() / 60).cast(str).str.strip_suffix(".0"),
    )

"""What the order of a log's lines says about its senders' clocks."""

from datetime import timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.sources.lines import scan_lines
from flapcast.sources.logs.header import CLOCK
from flapcast.sources.reader import FileWarning, Source
from flapcast.sources.timezones import clock_went_back
from flapcast.text import hours_or_days

_SKEW = timedelta(minutes=10)
_LEAST_JUMP = timedelta(hours=2)  # More than daylight saving explains.
_FAR = timedelta(days=180)
_YEAR_DAYS, _NEAR_YEARS_DAYS = 365.25, 3
_FIRST_YEAR = 2000  # Earlier times are rejects.

col = pl.col


def lines_of_repeated_hours(source: Source) -> pl.Series:
    """The lines that any earlier one, even of another kind, shows to be in their hour again."""
    clock = col("text").str.extract(CLOCK, 0).str.extract("^[0-9:]+", 0)
    stamped = scan_lines(source).select("line", clock=clock.str.to_time("%H:%M:%S", strict=False))
    went_back = clock_went_back(col("clock").cast(pl.Duration("us")), _SKEW)
    again = stamped.drop_nulls().filter(went_back.over(col("clock").dt.hour().rle_id()))
    return again.collect()["line"]


def with_clocks_set_right(events: pl.DataFrame) -> tuple[pl.DataFrame, list[FileWarning]]:
    """Move the lines of a device whose clock jumps back while the other devices' lines go on.

    Left in the past, they would leave a link down that came back. A jump of whole years is undone;
    after any other, the lines follow on from the one before them.
    """
    ts = pl.when(col("ts").dt.year() >= _FIRST_YEAR).then("ts")
    reached = ts.cum_max().forward_fill().over("device")
    if not events.select((ts < reached - _LEAST_JUMP).any()).item():
        return events, []
    next_other = pl.when(col("device") != col("device").shift()).then(ts).shift(-1).backward_fill()
    lines = events.with_columns(
        jumped=(ts < reached - _LEAST_JUMP).fill_null(False),
        others_go_on=(next_other >= reached - _SKEW).fill_null(False),
        gap=ts.cum_max() - ts,
    ).with_columns(run=col("jumped").rle_id().over("device"))
    gap = col("gap").first().over("device", "run")
    days = gap.dt.total_days()
    years = (days / _YEAR_DAYS).round().cast(pl.Int32)
    whole_years = (years > 0) & ((days - years * _YEAR_DAYS).abs() <= _NEAR_YEARS_DAYS)
    right = pl.when(whole_years).then(ts.dt.offset_by(pl.format("{}y", years))).otherwise(ts + gap)
    moved = col("jumped") & (col("others_go_on").mean().over("device", "run") > 0.5)
    ascending = (ts.diff() >= timedelta(0)).mean() > 0.5
    lines = lines.with_columns(
        ts=pl.when(moved).then(right).otherwise("ts"),
        moved=moved,
        warned=moved | (col("jumped") & (gap > _FAR) & ascending),
    )
    jumps = lines.filter("warned").group_by("device").agg(col("line", "gap", "moved").first())
    last_ts = lines.select(ts.max()).item()
    warnings = [
        FileWarning(WarningKind.WRONG_CLOCK, device, None, _detail(*jump), last_ts)
        for device, *jump in jumps.rows()
    ]
    return lines.select(events.columns), warnings


def _detail(line: int, gap: timedelta, moved: bool) -> str:
    done = "were moved to their place among the others" if moved else "are kept as stamped"
    return f"Its clock jumps {hours_or_days(gap)} back at line {line} of a log. Those lines {done}."

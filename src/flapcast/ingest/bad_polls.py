"""Counter readings that the readings around them show to be wrong.

A counter only rises, unless it is cleared. So one that leaves its level and comes back, as in
40, 0, 40 or 40, 65535, 40, was misread. Few series ever fall or leap, and only those are searched.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from flapcast.ingest.increases import is_leap, is_wrap
from flapcast.storage.sorting import previous_in, run_of
from flapcast.tables.inputs import FEC_BINS

_LONGEST_GLITCH = timedelta(hours=36)
_MOST_BAD_VALUES = 2
_FEW_SINCE_CLEAR = 3


class _Run(NamedTuple):
    """Successive readings of one value."""

    value: int
    leapt: bool
    first_ts: datetime
    last_ts: datetime
    rows: list[int]


class Polls(NamedTuple):
    samples: pl.DataFrame
    """With the wrong counts blanked, and `after_bad_poll` where a count came back."""
    unsettled: list[int]
    """The rows that tomorrow's readings must be compared with."""


def without_bad_polls(samples: pl.DataFrame, counts: Sequence[str]) -> Polls:
    """`samples` are sorted by `series` and time, and `since_boot` rises at each restart too."""
    irregular = {name: _irregular_series(samples, name) for name in counts}
    runs_of = {name: _runs(rows) for name, rows in irregular.items() if len(rows)}
    series = {name: list(_falling_series(runs)) for name, runs in runs_of.items()}
    clears = {row for name, each in series.items() for row in _lasting_falls(irregular[name], each)}
    returns: list[int] = []
    unsettled: list[int] = []
    for name, each in series.items():
        blanked = irregular[name].filter(_unconfirmed())["row"].to_list()
        for runs in each:
            for start, end in _glitches(runs):
                bad = runs[start:end]
                if all(run.leapt or run.rows[0] not in clears for run in bad):
                    blanked += (row for run in bad for row in run.rows)
                    if not _may_be_clear(name, runs, start, end):
                        returns.append(runs[end].rows[0])
        unsettled += _last_changes(runs_of[name])
        samples = samples.with_columns(samples[name].clone().scatter(blanked, None))
    return Polls(samples.with_columns(after_bad_poll=pl.row_index().is_in(returns)), unsettled)


def _irregular_series(samples: pl.DataFrame, name: str) -> pl.DataFrame:
    """The readings of the series that fall or leap. A restart begins a new series."""
    now, before = pl.col("value"), pl.col("before")
    irregular = pl.col("series").filter(pl.col("fell") | pl.col("leapt"))
    return (
        samples.lazy()
        .select("ts", row=pl.row_index(), series="since_boot", value=name)
        .drop_nulls("value")
        .with_columns(before=previous_in(now, "series"))
        .with_columns(fell=(now < before) & ~is_wrap(now, before), leapt=is_leap(now, before, name))
        .filter(pl.col("series").is_in(irregular.implode()))
        .collect()
    )


def _lasting_falls(readings: pl.DataFrame, series: list[list[_Run]]) -> set[int]:
    """The rows at which a counter was cleared. Another that soon regains its level was, too."""
    misread = {
        run.rows[0]
        for runs in series
        for start, end in _glitches(runs)
        for run in runs[start : end + 1]
    }
    followed = pl.col("series") == pl.col("series").shift(-1)
    return set(readings.filter("fell", followed)["row"]) - misread


def _unconfirmed() -> pl.Expr:
    """A surprise in a day's last reading counts only once the next reading agrees."""
    first_leap = pl.col("leapt") & ~previous_in(pl.col("leapt"), "series").fill_null(False)
    surprise = first_leap | (pl.col("fell") & (pl.col("value") > _FEW_SINCE_CLEAR))
    return surprise & pl.struct("series", pl.col("ts").dt.date()).is_last_distinct()


def _runs(readings: pl.DataFrame) -> pl.DataFrame:
    return readings.group_by(run_of("series", "value"), maintain_order=True).agg(
        pl.col("series", "value", "leapt").first(),
        first_ts=pl.col("ts").first(),
        last_ts=pl.col("ts").last(),
        rows="row",
    )


def _falling_series(runs: pl.DataFrame) -> Iterator[list[_Run]]:
    """A series that only rises has no glitch. Young counters leap."""
    falls = (pl.col("value") < previous_in(pl.col("value"), "series")).fill_null(False)
    runs = runs.filter(pl.col("series").is_in(pl.col("series").filter(falls).implode()))
    for rows in runs.select("series", *_Run._fields).rows_by_key("series").values():
        yield [_Run(*row) for row in rows]


def _glitches(runs: list[_Run]) -> Iterator[tuple[int, int]]:
    """The run at which each stretch of wrong readings starts, and that which ends it."""
    before, at = runs[0].value, 1
    while at < len(runs):
        for end in range(at + 1, min(at + _MOST_BAD_VALUES + 1, len(runs))):
            if _is_glitch(before, runs[at:end], *runs[end : end + 2]):
                yield at, end
                at = end
                break
        else:
            before, at = runs[at].value, at + 1


def _is_glitch(before: int, stretch: list[_Run], back: _Run, then: _Run | None = None) -> bool:
    def wrong(run: _Run) -> bool:
        if run.value <= back.value:
            return run.value < before
        # A rise is real if a clear undid it, or if the fall after it was the bad poll.
        return run.leapt or (back.value > 0 and (then is None or then.value < run.value))

    brief = stretch[-1].last_ts - stretch[0].first_ts <= _LONGEST_GLITCH
    return back.value >= before and brief and all(map(wrong, stretch))


def _may_be_clear(name: str, runs: list[_Run], start: int, end: int) -> bool:
    """A count of errors that was only a few polls' worth regains its level after a clear, too.

    Such readings are left out like bad ones, but earn no warning.
    """
    if runs[start].leapt:
        return runs[end].value == 0 and name in ("fec_corrected", *FEC_BINS)
    around = [run.value for run in (*runs[max(start - 2, 0) : start], *runs[end : end + 2])]
    growth = max(1, *(later - earlier for earlier, later in pairwise(around)))
    young = runs[start - 1].value <= _FEW_SINCE_CLEAR * growth
    return name in FEC_BINS or (young and name != "link_downs")


def _last_changes(runs: pl.DataFrame) -> list[int]:
    """The rows on either side of each series' last few changes."""
    series, rows = pl.col("series"), pl.col("rows")
    last = runs.filter(series.ne_missing(series.shift(-_MOST_BAD_VALUES - 1)))
    changes = last.select(
        before=previous_in(rows.list.last(), "series"),
        after=rows.list.first(),
        age=pl.col("last_ts").last().over("series") - pl.col("first_ts"),
    ).filter(pl.col("before").is_not_null(), pl.col("age") <= _LONGEST_GLITCH)
    return [*changes["before"], *changes["after"]]

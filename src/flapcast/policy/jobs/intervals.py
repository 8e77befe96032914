"""Which spans of time meet, without forming the pairs that do not."""

from typing import NamedTuple

import numpy as np
import polars as pl

_SECONDS_BITS = 38  # Enough for the year 9000, which stands for "not yet ended".


class _Spans(NamedTuple):
    """The group is in the high bits of each time, so spans of two groups never meet."""

    row: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def of(cls, rows: pl.DataFrame, by: str) -> "_Spans":
        group = pl.col(by).cast(pl.Int64) * 2**_SECONDS_BITS
        times = rows.select(pl.col("start", "end").dt.epoch("s") + group)
        return cls(np.arange(len(rows)), *(column.to_numpy() for column in times))

    def by_start(self) -> "_Spans":
        return self._take(np.argsort(self.start))

    def meeting_any(self, others: "_Spans") -> "_Spans":
        """Of the sorted `others` that start in time, only the latest end matters."""
        latest_end = np.concatenate([[-1], np.maximum.accumulate(others.end)])
        in_time = np.searchsorted(others.start, self.end, "right")
        return self._take(np.flatnonzero(latest_end[in_time] >= self.start))

    def _take(self, rows: np.ndarray) -> "_Spans":
        return _Spans(*(column[rows] for column in self))


def meeting(left: pl.DataFrame, right: pl.DataFrame, by: str) -> pl.DataFrame:
    """The pairs of rows with one integer `by` whose spans from `start` to `end` meet.

    Times count in whole seconds. Those three columns are left out. It is quickest when `right` is
    the longer, and in the order of `by`.
    """
    lefts = _Spans.of(left, by).by_start()
    rights = _Spans.of(right, by).meeting_any(lefts).by_start()
    a, b = _starting_within(lefts, rights, ties=True)
    d, c = _starting_within(rights, lefts, ties=False)
    rows = (left[np.concatenate([a, c])], right[np.concatenate([b, d])])
    return rows[0].drop(by, "start", "end").hstack(rows[1].drop(by, "start", "end"))


def _starting_within(spans: _Spans, others: _Spans, ties: bool) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of each span, and of each of the others that starts within it."""
    first = np.searchsorted(others.start, spans.start, "left" if ties else "right")
    counts = (np.searchsorted(others.start, spans.end, "right") - first).clip(0)
    offsets = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.repeat(spans.row, counts), others.row[np.repeat(first, counts) + offsets]


def seconds(later: pl.Expr | str, earlier: pl.Expr | str) -> pl.Expr:
    later, earlier = (pl.col(time) if isinstance(time, str) else time for time in (later, earlier))
    return (later - earlier).dt.total_seconds(fractional=True)

"""Which spans of time meet, without forming the pairs that do not."""

from typing import NamedTuple

import numpy as np
import polars as pl

_SECONDS_BITS = 38  # Enough for the year 9000, which stands for "not yet ended".
_TIMES = ("start", "end")


class _Spans(NamedTuple):
    row: np.ndarray
    start: np.ndarray
    end: np.ndarray


def meeting(left: pl.DataFrame, right: pl.DataFrame, by: str) -> pl.DataFrame:
    """The pairs of rows with one integer `by` whose spans from `start` to `end` meet.

    Times count in whole seconds. Those three columns are left out.
    """
    lefts, rights = _by_start(left, by), _by_start(right, by)
    a, b = _starting_within(lefts, rights, ties=True)
    d, c = _starting_within(rights, lefts, ties=False)
    rows = (left[np.concatenate([a, c])], right[np.concatenate([b, d])])
    return rows[0].drop(by, "start", "end").hstack(rows[1].drop(by, "start", "end"))


def _by_start(rows: pl.DataFrame, by: str) -> _Spans:
    """Searching for millions of values is several times faster when they come in order."""
    keys = pl.col(by).cast(pl.Int64) * 2**_SECONDS_BITS
    spans = rows.select(row=pl.row_index(), **{t: keys + pl.col(t).dt.epoch("s") for t in _TIMES})
    return _Spans(*(column.to_numpy() for column in spans.sort("start")))


def _starting_within(spans: _Spans, others: _Spans, ties: bool) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of each span, and of each of the others that starts within it."""
    first = np.searchsorted(others.start, spans.start, "left" if ties else "right")
    counts = (np.searchsorted(others.start, spans.end, "right") - first).clip(0)
    offsets = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.repeat(spans.row, counts), others.row[np.repeat(first, counts) + offsets]


def seconds(later: pl.Expr | str, earlier: pl.Expr | str) -> pl.Expr:
    later, earlier = (pl.col(time) if isinstance(time, str) else time for time in (later, earlier))
    return (later - earlier).dt.total_seconds(fractional=True)

"""Which spans of time meet, without forming the pairs that do not."""

import numpy as np
import polars as pl

_SECONDS_BITS = 38  # Enough for the year 9000, which stands for "not yet ended".


def meeting(left: pl.DataFrame, right: pl.DataFrame, by: str) -> pl.DataFrame:
    """The pairs of rows with one integer `by` whose spans from `start` to `end` meet.

    Times count in whole seconds. Those three columns are left out.
    """
    a, b = _starting_within(left, right, by, ties=True)
    d, c = _starting_within(right, left, by, ties=False)
    rows = (left[np.concatenate([a, c])], right[np.concatenate([b, d])])
    return rows[0].drop(by, "start", "end").hstack(rows[1].drop(by, "start", "end"))


def _starting_within(
    spans: pl.DataFrame, others: pl.DataFrame, by: str, ties: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of each span, and of each of the others that starts within it."""
    starts = _sort_key(others, by, "start")
    order = np.argsort(starts)
    starts = starts[order]
    first = np.searchsorted(starts, _sort_key(spans, by, "start"), "left" if ties else "right")
    counts = (np.searchsorted(starts, _sort_key(spans, by, "end"), "right") - first).clip(0)
    offsets = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.repeat(np.arange(len(spans)), counts), order[np.repeat(first, counts) + offsets]


def _sort_key(rows: pl.DataFrame, by: str, time: str) -> np.ndarray:
    key = pl.col(by).cast(pl.Int64) * 2**_SECONDS_BITS + pl.col(time).dt.epoch("s")
    return rows.select(key).to_series().to_numpy()


def seconds(later: pl.Expr | str, earlier: pl.Expr | str) -> pl.Expr:
    later, earlier = (pl.col(time) if isinstance(time, str) else time for time in (later, earlier))
    return (later - earlier).dt.total_seconds(fractional=True)

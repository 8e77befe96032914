"""Which spans of time meet, without forming the pairs that do not."""

import numpy as np
import polars as pl

from flapcast.storage.sorting import overlaps

_SECONDS_BITS = 38  # Enough for the year 9000, which stands for "not yet ended".


def meeting(left: pl.DataFrame, right: pl.DataFrame, by: str) -> pl.DataFrame:
    """The pairs of rows with one integer `by` whose spans from `start` to `end` meet.

    Times count in whole seconds. Those three columns are left out. It is quickest when `right` is
    the longer, and in the order of `by`.
    """
    lefts, rights = _spans(left, by).sort("start"), _spans(right, by)
    rights = rights.filter(overlaps(rights, lefts, by)).sort("start")
    a, b = _starting_within(lefts, rights, ties=True)
    d, c = _starting_within(rights, lefts, ties=False)
    rows = (left[np.concatenate([a, c])], right[np.concatenate([b, d])])
    return rows[0].drop(by, "start", "end").hstack(rows[1].drop(by, "start", "end"))


def _spans(rows: pl.DataFrame, by: str) -> pl.DataFrame:
    """The group is in the high bits of each time, so spans of two groups never meet."""
    group = pl.col(by).cast(pl.Int64)
    times = pl.col("start", "end").dt.epoch("s") + group * 2**_SECONDS_BITS
    return rows.select(group, times).with_row_index("row")


def _starting_within(
    spans: pl.DataFrame, others: pl.DataFrame, ties: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of each span, and of each of the others that starts within it."""
    first = np.searchsorted(others["start"], spans["start"], "left" if ties else "right")
    counts = (np.searchsorted(others["start"], spans["end"], "right") - first).clip(0)
    offsets = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    met = others["row"].to_numpy()[np.repeat(first, counts) + offsets]
    return np.repeat(spans["row"].to_numpy(), counts), met


def seconds(later: pl.Expr | str, earlier: pl.Expr | str) -> pl.Expr:
    later, earlier = (pl.col(time) if isinstance(time, str) else time for time in (later, earlier))
    return (later - earlier).dt.total_seconds(fractional=True)

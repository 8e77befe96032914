"""Sorting rows, and looking before and after in sorted ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Indexes = NDArray[Any]


def in_key_order(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Samples are sorted by numbers that stand for their names, which is five times as fast."""
    if "ts" not in key:
        return rows.sort(key)
    rows = rows.rechunk()
    return rows[key_order([ranks(rows[name]) for name in key])]


def key_order(key: Sequence[Indexes]) -> Indexes:
    return np.lexsort(key[::-1]).astype(np.uint32)


def ranks(values: pl.Series) -> Indexes:
    """Numbers in the order of the values. The narrower they are, the faster they sort."""
    if values.dtype == pl.String:
        values = values.cast(pl.Enum(values.unique().drop_nulls().sort()))
    values = values.to_physical()
    return (values.shrink_dtype() if values.dtype == pl.Int32 else values).to_numpy()


def previous_in(value: pl.Expr, *group: str) -> pl.Expr:
    """`value.shift().over(group)` for rows that are sorted by group, and far faster."""
    same = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in group)
    return pl.when(same).then(value.shift())


def differs_from_previous(columns: pl.Expr) -> pl.Expr:
    return pl.any_horizontal(columns.ne_missing(columns.shift()))


def run_of(*names: str) -> pl.Expr:
    """A number that rises whenever one of the columns changes."""
    return differs_from_previous(pl.col(names)).cum_sum().set_sorted().alias("run")


def next_after(rows: pl.DataFrame, at: str, events: pl.DataFrame, ts: str, *by: str) -> pl.Series:
    """For each row, the time of its group's next event. A group's rows must be in time order."""
    later = events.select(*by, next=ts).sort("next")
    return rows.select(*by, at).join_asof(
        later, left_on=at, right_on="next", by=by, strategy="forward", check_sortedness=False
    )["next"]


def overlaps(spans: pl.DataFrame, others: pl.DataFrame, *by: str) -> pl.Series:
    """For each span, whether one of `others` in its group meets it. Both have `start` and `end`.

    No pairs are formed: of the others that start in time, only the latest end matters.
    """
    reach = others.sort("start").select(*by, began="start", reach=pl.col("end").cum_max().over(by))
    met = (
        spans.select(*by, "start", "end")
        .with_row_index()
        .sort("end")
        .join_asof(reach, left_on="end", right_on="began", by=by, check_sortedness=False)
        .sort("index")
    )
    return (met["reach"] >= met["start"]).fill_null(False)

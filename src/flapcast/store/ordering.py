"""Sorting rows, and finding the runs in sorted ones."""

from collections.abc import Sequence

import polars as pl


def in_key_order(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Samples are sorted by a number for their series, five times faster than by its names."""
    if key[-1] != "ts":
        return rows.sort(key)
    series = pl.lit(0, pl.UInt64)
    for name in key[:-1]:
        values = rows[name].unique().sort()
        place = pl.col(name).replace_strict(values, pl.int_range(len(values), eager=True))
        series = series * len(values) + place.cast(pl.UInt64)
    return rows.rechunk().sort(series, "ts")


def run_of(*names: str) -> pl.Expr:
    """A number that rises whenever one of the columns changes."""
    changed = (pl.col(name).ne_missing(pl.col(name).shift()) for name in names)
    return pl.any_horizontal(changed).cum_sum().set_sorted().alias("run")

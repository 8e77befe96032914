"""A penalty for flapping that decays over days."""

from datetime import datetime

import polars as pl

# Like a router's ceiling on route dampening: it bounds how long one bad day is held against a link.
_CEILING = 16


def penalties(flaps: pl.DataFrame, now: datetime, half_life_days: float) -> pl.DataFrame:
    """Each link's `penalty`. An episode adds 1, and 1 more for each doubling of its flaps."""
    age_days = (pl.lit(now) - pl.col("ts")).dt.total_seconds() / 86_400
    last_age_days = age_days.min()
    weight = (1 + pl.col("flaps").log(2)) * 0.5 ** ((age_days - last_age_days) / half_life_days)
    return (
        flaps.group_by("link_id", "episode_id")
        .agg(flaps=pl.len(), ts=pl.col("down_ts").max())
        .group_by("link_id")
        .agg(penalty=weight.sum().clip(0, _CEILING) * 0.5 ** (last_age_days / half_life_days))
        .with_columns(pl.col("penalty").round(3))
    )

"""When each port reported, and which modules it held."""

import polars as pl

from flapcast.tables.inputs import MODULE

_MODULE = [column.name for column in MODULE]
_SPAN = (pl.col("first_ts").min(), pl.col("last_ts").max())


def module_stays(optics: pl.LazyFrame) -> pl.DataFrame:
    """One row per port and unbroken stay of a serial, or of none, from `optics_daily`."""
    port = ["device", "port"]

    def stays(rows: pl.LazyFrame, *by: str) -> pl.DataFrame:
        newest = (pl.col(name).last(ignore_nulls=True) for name in _MODULE[1:])
        days, lanes = pl.col("day").n_unique(), pl.col("lane").max()
        return (
            rows.group_by(*port, "serial", *by)
            .agg(*_SPAN, *newest, days=days, lanes=lanes)
            .collect()
        )

    spans = stays(optics)
    changed = pl.col("serial").count().over(port) > 1
    if (movers := spans.filter(changed).select(port).unique()).is_empty():
        return spans
    runs = (
        optics.join(movers.lazy(), on=port, how="semi")
        .sort(*port, "day", "lane")
        .with_columns(pl.col("serial").forward_fill().over(port))
        .with_columns(stay=pl.struct(*port, "serial").rle_id())
    )
    return pl.concat([spans.filter(~changed), stays(runs, "stay").drop("stay")])


def sightings(stays: pl.DataFrame, counters: pl.LazyFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Each port's `first_ts`, `last_ts` and sampled `days`, by `source`."""
    port = ["device", "port"]
    counted = counters.group_by(port).agg(*_SPAN, days=pl.len()).collect()
    optical = stays.group_by(port).agg(*_SPAN, pl.col("days").sum())
    logged = events.group_by(port).agg(first_ts=pl.col("ts").min(), last_ts=pl.col("ts").max())
    sources = {"optics": optical, "counters": counted, "events": logged}
    return pl.concat(
        (rows.with_columns(source=pl.lit(name)) for name, rows in sources.items()), how="diagonal"
    )

"""Which module was in which port, and when one was swapped for another."""

import polars as pl

from flapcast.tables.facts import MODULE_HISTORY, PLACEMENT
from flapcast.tables.schema import PORT_KEY


def module_history(placements: pl.DataFrame) -> pl.DataFrame:
    """Join the placements that differ only in how a source spelled the port."""
    key = ["serial", *PORT_KEY]
    previous_end = pl.col("last_ts").cum_max().shift().over(key)
    once = pl.struct(key).is_unique()
    joined = (
        placements.filter(~once)
        .sort(*key, "first_ts")
        .group_by((pl.col("first_ts") > previous_end).fill_null(True).cum_sum().alias("placement"))
        .agg(
            pl.exclude("first_ts", "last_ts").last(ignore_nulls=True),
            pl.col("first_ts").min(),
            pl.col("last_ts").max(),
        )
    )
    rows = with_swaps(pl.concat([placements.filter(once), joined], how="diagonal"))
    return rows.select(*(column.name for column in PLACEMENT), "side")


def with_swaps(modules: pl.DataFrame) -> pl.DataFrame:
    """Add `swapped_in` and `fitted`. A swap is a change of serial in a port."""
    serial = pl.col("serial").str.to_uppercase()
    return (
        modules.sort("first_ts", "serial")
        .with_columns(swapped_in=(serial != serial.shift().over(PORT_KEY)).fill_null(False))
        .sort("last_ts", "serial")
        .with_columns(fitted=pl.struct(PORT_KEY).is_last_distinct())
        .sort(MODULE_HISTORY.key)
    )


def fitted_modules(modules: pl.DataFrame) -> pl.DataFrame:
    """Each port's module, and the other links that it carries; null where it has none."""
    fitted = modules.filter("fitted")
    # A module that moved leaves its serial behind in the port that it left.
    module = pl.struct("device", "serial", pl.col("last_ts").dt.date())
    in_module = pl.col("link_id").over(module, mapping_strategy="join")
    others = in_module.list.set_difference(pl.concat_list("link_id")).list.sort()
    shared = fitted.filter(module.is_duplicated()).select(*PORT_KEY, sibling_links=others)
    described = fitted.select(*PORT_KEY, "serial", "part_number", "date_code")
    return described.join(shared, on=PORT_KEY, how="left")

"""What the kinds, lots and ages of a link's modules say as of one cut-off."""

import numpy as np
import polars as pl

from flapcast.models.features.cohorts import KIND
from flapcast.models.features.lots import lot_ratios, of_other_links
from flapcast.models.features.registry import model_inputs
from flapcast.models.features.timeline import Timeline
from flapcast.storage.sorting import next_after

_SPAN_DAYS = 56
_TROUBLED_DAYS = 28
_SHRINK_LINKS = 10

col = pl.col


@model_inputs(
    raise_risk="cohort_ratio lot_ratio oldest_module_days",
    lower_risk="days_since_install newest_module_days",
)
def module_features(timeline: Timeline, cutoff: int) -> pl.DataFrame:
    """One row for every link of the fleet.

    A ratio is how much likelier other such modules' links were to flap, shrunk to 1. `cohort` names
    the worse module's, at `cohort_side`, whose kind and lot together flap `cohort_times` as often.
    """
    modules = _records(timeline, cutoff)
    flapped, days = (modules[name].to_numpy() for name in ("flapped", "days"))
    expected = days * flapped.sum() / max(days.sum(), 1)
    kind = modules.select(pl.struct(KIND).rank("dense")).to_series().to_numpy()
    seen, due = (of_other_links(modules, kind, of) for of in (flapped, expected))
    of_kind = (seen + _SHRINK_LINKS) / (due + _SHRINK_LINKS)
    of_lot, lot = lot_ratios(modules, flapped, expected * of_kind)
    batch = pl.coalesce("lot", pl.format("firmware {}", "firmware"))
    made = col("date_code").str.head(6).str.to_date("%y%m%d", strict=False).cast(pl.Float64)
    by_link = (
        modules.with_columns(of_kind=of_kind, of_lot=of_lot, lot=lot, times=of_kind * of_lot)
        .filter("fitted")
        .with_columns(
            cohort=pl.concat_str("vendor", "part_number", batch, separator=" ", ignore_nulls=True),
            age=cutoff - made,
            installed=pl.when("swapped_in").then("time"),
        )
        .sort("times", "side", descending=[True, False])
        .group_by("link")
        .agg(
            col("cohort").first(),
            cohort_side=col("side").first(),
            cohort_times=col("times").first(),
            cohort_ratio=col("of_kind").log().sum().exp(),
            lot_ratio=col("of_lot").max(),
            days_since_install=cutoff - col("installed").max(),
            oldest_module_days=col("age").max(),
            newest_module_days=col("age").min(),
        )
    )
    links = timeline.links.select("link").join(by_link, "link", "left", maintain_order="left")
    return links.drop("link").with_columns(col("cohort_ratio", "lot_ratio").fill_null(1))


def _records(timeline: Timeline, cutoff: int) -> pl.DataFrame:
    """Each module's recent `days` in a port, and whether its link `flapped` in them.

    One that was put into a link in trouble has none: spares go where the faults are, and would
    look like a bad lot.
    """
    start, end = col("time").floor().clip(cutoff - _SPAN_DAYS), col("end")
    modules = (
        timeline.modules.filter(col("time") < cutoff)
        .with_columns(
            end=col("time").shift(-1).over("link", "side"),
            since=start - _TROUBLED_DAYS * (col("swapped_in") & (col("time") >= start)),
        )
        .sort("since", "link", "side", "time")
    )
    flaps = timeline.flaps.filter(col("time") < cutoff, planned=False)
    flap = pl.lit(next_after(modules, "since", flaps, "time", "link")).fill_null(np.inf)
    counts = ~col("swapped_in") | (flap >= col("time"))
    return modules.with_columns(
        fitted=end.is_null(),
        days=(end.fill_null(cutoff) - start).clip(0) * counts,
        flapped=(counts & (flap < end.fill_null(cutoff))).cast(pl.Float64),
    )

"""Flap rates by vendor, part and firmware.

Cohorts are compared by links that flapped, not by flaps, so one bad link cannot flag its cohort.
"""

import polars as pl

from flapcast.models.features.timeline import Timeline
from flapcast.physics.reliability import FIT_HOURS, rate_ratio_bound
from flapcast.tables.scores import COHORTS

SPAN_DAYS = 90
KIND = ("vendor", "part_number", "firmware")

_FALSE_ALARM = 0.05
_LEAST_RATIO = 1.25


def compare_cohorts(timeline: Timeline, as_of: int) -> pl.DataFrame:
    """The `cohorts` table, without `as_of`. A flap counts against the modules at both ends."""
    start = as_of - SPAN_DAYS
    days = pl.col("until").floor() + 1 - pl.col("time").floor().clip(start)
    modules = timeline.modules.select("link", "side", "time", "until", *KIND, days=days)
    modules = modules.filter(pl.col("until") >= start)
    episodes = timeline.episodes(as_of).filter(pl.col("start") >= start).select("link", "start")
    cohorts = _level(modules, episodes, list(KIND))
    for names in (list(KIND[:2]), list(KIND[:1])):
        # A part with one firmware, or a vendor with one part, would only repeat that row.
        wider = _level(modules, episodes, names)
        wider = wider.join(cohorts, on=[*names, "modules"], how="anti", nulls_equal=True)
        cohorts = pl.concat([cohorts, wider], how="diagonal")
    flapped, others = (cohorts[name].to_numpy() for name in ("flapped_links", "others_flapped"))
    odds = cohorts.select(pl.col("link_days") / pl.col("others_days")).to_series().to_numpy()

    def bound(tail: float) -> pl.Series:
        return pl.Series(rate_ratio_bound(flapped, others, odds, tail), nan_to_null=True)

    compared = pl.col("others_days") > 0
    rest_rate = pl.col("others_flapped") / pl.col("others_days")
    ratio = pl.col("flapped_links") / pl.col("link_days") / rest_rate
    sure = bound(_FALSE_ALARM / max(len(cohorts), 1)) > 1
    table = cohorts.with_columns(
        flap_fit=pl.col("episodes") / pl.col("link_days") / 24 * FIT_HOURS,
        rate_ratio=pl.when(rest_rate > 0, compared).then(ratio),
        rate_ratio_low=pl.when(compared).then(bound(0.025)),
        rate_ratio_high=pl.when(compared).then(bound(0.975)),
        flagged=compared & sure & (ratio >= _LEAST_RATIO),
    ).sort("rate_ratio_low", *KIND, descending=[True, False, False, False], nulls_last=True)
    return COHORTS.conform(table.with_columns(rank=pl.int_range(1, pl.len() + 1)))


def _level(modules: pl.DataFrame, episodes: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    def by_link(*cohort: str) -> pl.DataFrame:
        during = pl.col("start").is_between(pl.col("time").floor(), pl.col("until").floor() + 1)
        flapped = modules.join(episodes, on="link").filter(during)
        counts = flapped.group_by("link", *cohort).agg(episodes=pl.col("start").n_unique())
        return (
            modules.group_by("link", "side", *cohort)
            .agg(pl.col("days").sum(), modules=pl.len())
            .group_by("link", *cohort)
            .agg(pl.col("days").max(), pl.col("modules").sum())
            .join(counts, on=["link", *cohort], how="left", nulls_equal=True)
        )

    fleet = by_link()
    return (
        by_link(*names)
        .filter(pl.col(names[-1]).is_not_null())
        .group_by(names)
        .agg(
            pl.col("modules", "episodes").sum(),
            links=pl.len(),
            link_days=pl.col("days").sum(),
            flapped_links=pl.col("episodes").count(),
        )
        .with_columns(
            others_days=fleet["days"].sum() - pl.col("link_days"),
            others_flapped=fleet["episodes"].count() - pl.col("flapped_links"),
        )
    )

"""Darkness and uncorrectable words that no outage explains. Rollups say which days to look at."""

from datetime import timedelta

import polars as pl

from flapcast.ingest.rollups import DARK_DBM
from flapcast.links.history import History
from flapcast.links.outages import FOREVER
from flapcast.models.features.timeline import SIDE
from flapcast.policy.acceptance.burn_in import BurnIn
from flapcast.storage.sorting import overlaps
from flapcast.tables.inputs import COUNTERS, OPTICS
from flapcast.tables.schema import END_KEY

_CLOCK_ERROR = timedelta(minutes=1)

col = pl.col
_PAST_FEC = pl.coalesce("fec_uncorrectable", "symbol_errors").cast(pl.Float64)


def dark_samples(burn_in: BurnIn) -> pl.DataFrame:
    """By end, as `value`. Those before a lane's first light may precede its cabling."""
    lane, daily = [*END_KEY, "lane"], burn_in.history.optics
    days = daily.filter((col("dark_samples") > 0) | (col("laser_off_samples") > 0)).collect()
    lit_since = daily.group_by(lane).agg(
        lit_day=col("day").filter(pl.coalesce("rx_mean_dbm", "tx_mean_dbm").is_not_null()).min()
    )
    dark = pl.min_horizontal("rx_power_dbm", "tx_power_dbm") <= DARK_DBM
    was_lit = (col("day") > col("lit_day")) | ((~dark).cum_sum().over(lane) > 0)
    samples = (
        burn_in.samples(OPTICS, days)
        .join(days.select(*lane, "day"), on=[*lane, "day"], how="semi")
        .join(lit_since.collect(), on=lane)
        .sort("ts")
        .filter(dark, was_lit)
        .with_columns(start="ts", end="ts")
    )
    return (
        samples.remove(_in_outage(samples, burn_in.history))
        .group_by("link_id", SIDE)
        .agg(
            ts=col("ts").max(),
            value=col("ts").n_unique(),
            lanes=col("lane").unique().sort().cast(pl.String),
        )
    )


def uncorrectable_words(burn_in: BurnIn) -> pl.DataFrame:
    """By end, as `value`, with the `days` that they were counted for. An outage brings some."""
    history = burn_in.history
    start = col("last_ts") - pl.duration(seconds="span_s")
    daily = history.counters.select(
        *END_KEY, "day", "link_downs", "span_s", start=start, end="last_ts", value=_PAST_FEC
    )
    days = daily.drop_nulls(["value", "start"]).collect()
    days = days.with_columns(fell=_in_outage(days, history) | (col("link_downs") > 0))
    series = [*END_KEY, "day"]
    steps = (
        burn_in.samples(COUNTERS, days.filter("fell", col("value") > 0))
        .filter(_PAST_FEC.is_not_null())
        .select(
            *series,
            start=col("ts").shift().over(series),
            end="ts",
            rise=_PAST_FEC.diff().over(series).clip(0),
            falls=col("link_downs").cast(pl.Float64).diff().over(series),
        )
        .drop_nulls("start")
    )
    quiet = steps.remove(_in_outage(steps, history) | (col("falls") != 0).fill_null(False))
    between = pl.min_horizontal("value", col("rise").fill_null(0))
    return (
        days.join(quiet.group_by(series).agg(col("rise").sum()), on=series, how="left")
        .group_by("link_id", SIDE)
        .agg(
            value=pl.when("fell").then(between).otherwise("value").sum(),
            days=col("span_s").sum() / 86_400,
        )
    )


def _in_outage(spans: pl.DataFrame, history: History) -> pl.Expr:
    end = pl.when("still_down").then(FOREVER).otherwise(pl.coalesce("up_ts", "down_ts"))
    outages = history.flaps.select(
        "link_id", start=col("earliest_down_ts") - _CLOCK_ERROR, end=end + _CLOCK_ERROR
    )
    return pl.lit(overlaps(spans, outages, "link_id"))

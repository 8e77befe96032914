"""What each link of a burn-in read, against the limits of acceptance."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from flapcast.links.daily_rows import DailyRows
from flapcast.links.history import History
from flapcast.models.diagnosis.limits import (
    IN_SERVICE,
    LOSS_BUDGET_DB,
    Limits,
    beyond_limits,
)
from flapcast.models.features.batches import Batch, batches_of
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.levels import end_levels
from flapcast.models.features.panel import load_panel
from flapcast.models.features.series import worst_over
from flapcast.models.features.timeline import SIDE, build_timeline, day_number
from flapcast.physics.profiles import load_profiles
from flapcast.policy.acceptance.between_outages import dark_samples, uncorrectable_words
from flapcast.policy.acceptance.burn_in import BurnIn
from flapcast.settings import Settings
from flapcast.settings.acceptance import AcceptSettings
from flapcast.tables.schema import END_KEY

_TWO_MONITORS_ERROR_DB = 4
_READINGS = {
    "light": "rx_dbm",
    "loss": "path_loss_db",
    "heat": "temperature_c",
    "BER": "log_ber",
}

col = pl.col


def measure(burn_in: BurnIn, settings: Settings) -> tuple[pl.DataFrame, list[str]]:
    """A row for each link, as of `beyond_limits`, and the checks that no link had data for."""
    history, timeline = burn_in.history, build_timeline(_ending_with_last_hour(burn_in))
    cutoff = day_number(timeline.history.as_of)
    with (
        TemporaryDirectory() as scratch,
        batches_of(timeline, timeline.links, cutoff, settings, Path(scratch, "batches")) as batches,
    ):
        levels = pl.concat(map(_levels, batches))
    links = timeline.links.drop("ber_limit")
    peaks = history.optics.group_by("link_id", SIDE).agg(peak_c=col("temperature_max_c").max())
    levels = (
        levels.join(links["link", "link_id"], on="link")
        .join(peaks.collect(), on=END_KEY, how="left")
        .with_columns(temperature_c="peak_c")
    )
    limits = beyond_limits(levels, timeline, load_profiles(settings), _limits(settings.accept))
    outages = history.flaps.filter("still_down").unique("link_id", keep="last")
    flaps = history.flaps.filter(planned=False, still_down=False).group_by("link_id")
    errors = uncorrectable_words(burn_in)
    links = links.join(limits, on="link")
    for facts in (
        _worse_end(
            levels.select("link_id", "side", "ber_limit", value=10 ** col("log_ber")), "ber"
        ),
        _worse_end(errors, "errors"),
        _worse_end(dark_samples(burn_in), "darkness"),
        _worse_end(_restarts(history), "restarts"),
        flaps.agg(flaps=pl.len(), flapped_ts=col("down_ts").max()),
        outages["link_id", "down_ts", "planned_reason"],
    ):
        links = links.join(facts, on="link_id", how="left", maintain_order="left")
    read = {name: levels[column].count() for name, column in _READINGS.items()}
    read["uncorrectable words"] = len(errors)
    return links, [name for name, count in read.items() if not count]


def _limits(settings: AcceptSettings) -> Limits:
    def power(way: str, in_service: pl.Expr) -> pl.Expr:
        own = col(f"{way}_low_alarm_dbm") + settings.alarm_margin_db
        return pl.max_horizontal(own.fill_null(col(f"{way}_low_dbm")), in_service)

    def given(value: float | None, default: pl.Expr) -> pl.Expr:
        return default if value is None else pl.lit(value)

    return Limits(
        rx_dbm=power("rx", IN_SERVICE.rx_dbm),
        tx_dbm=power("tx", IN_SERVICE.tx_dbm),
        loss_db=given(settings.max_loss_db, LOSS_BUDGET_DB + _TWO_MONITORS_ERROR_DB),
        lane_spread_db=pl.lit(settings.max_lane_spread_db),
        temperature_c=given(settings.max_temperature_c, IN_SERVICE.temperature_c),
    )


def _levels(batch: Batch) -> pl.DataFrame:
    """Light is the newest, and BER the worst day's."""
    forecasts = Forecasts(load_panel(batch))
    log_ber = worst_over(np.moveaxis(forecasts.log_ber, 0, 2), axis=(2, 3)).ravel()
    return end_levels(forecasts.panel, best_of_days=1).with_columns(
        log_ber=pl.Series(log_ber, nan_to_null=True),
        ber_limit=batch.links["ber_limit"].to_numpy().repeat(2),
    )


def _ending_with_last_hour(burn_in: BurnIn) -> History:
    """That hour's light as one more day, so that a fault of the last hours is not averaged away.

    Where it was dark, the day before gives the level.
    """
    history = burn_in.history
    light = (
        burn_in.last_hour()
        .select(pl.exclude("^ber_.*$", "dark_samples"))
        .with_columns(day=history.as_of)
    )
    optics = pl.concat([history.optics, light.lazy()], how="diagonal")
    return replace(history, as_of=history.as_of + timedelta(days=1), daily_optics=DailyRows(optics))


def _restarts(history: History) -> pl.DataFrame:
    """Of the end whose device restarted more often, with nothing to explain it."""
    return (
        history.ends.join(history.restarts, on="device")
        .join(history.links["link_id", "start_ts"], on="link_id")
        .remove(col("ts") <= col("start_ts"))
        .group_by("link_id", SIDE, "device")
        .agg(value=pl.len())
    )


def _worse_end(ends: pl.DataFrame, name: str) -> pl.DataFrame:
    worse = ends.drop_nulls("value").sort("value", "side", descending=[True, False])
    return worse.unique("link_id", keep="first").select(
        "link_id", pl.exclude("link_id").name.prefix(f"{name}_")
    )

"""Errors that come in clumps, which break a link while its mean BER still looks fine."""

from functools import cache

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.panel import Panel, has_any
from flapcast.models.features.readings import CODEWORDS_PER_S
from flapcast.models.features.registry import reading_features
from flapcast.models.features.series import Array, Columns, worst_over
from flapcast.physics.fec import expected_top_bin
from flapcast.tables.inputs import NO_LIGHT_DBM

_RECENT_DAYS = 3
_USUAL_DAYS, _LEAST_USUAL_DAYS, _MISSED_DAYS = 7, 3, 1
_HARMLESS_LOG_ERRORS = 2.5
_UNITS = {"errors": 1, "retries": 1.5, "tail": 5, "spikes": 1}
"""Surges that are about equally serious: e-fold counts, histogram bins and decades of BER."""
_LOG_BERS = np.arange(-15, -2, 0.1)


@reading_features(
    raise_risk="errors_lately errors_surge errors_last_day error_days retries_lately retries_surge "
    "tail_lately tail_surge spikes_lately spikes_surge"
)
def burst_features(forecasts: Forecasts) -> Columns:
    """For each sign of bursts, its level `lately` and its `surge` over the port's own usual."""
    panel = forecasts.panel.last()
    signs = _signs(panel)
    found, surges = {}, {}
    for name, values in signs.items():
        recent = panel.since(panel.repaired, values)[-2 * _RECENT_DAYS :]
        lately = np.nanmean(series.newest(recent, _RECENT_DAYS), axis=0)
        usual = _usual(values[: max(len(values) - _RECENT_DAYS, 1)])
        surges[name] = np.where(np.isfinite(usual), lately - usual, np.minimum(lately, 0))
        found[f"{name}_lately"] = worst_over(lately, axis=(1, 2))
        found[f"{name}_surge"] = worst_over(surges[name], axis=(1, 2))
    week = np.expm1(panel.since(panel.repaired, signs["errors"])[-7:]).round()
    # Lost codewords by the hundred are a fault even if they have always been there.
    # A link that retries recovers most, and counts the rest as symbol errors.
    retries = panel.batch.links["retries"].to_numpy()[:, None, None]
    lost = np.where(
        retries,
        np.minimum(week, np.nan_to_num(panel.ports["symbol_errors"][-7:], nan=np.inf)),
        week,
    )
    persistent = np.nanmean(np.log1p(lost[-_RECENT_DAYS:]), axis=0) - _HARMLESS_LOG_ERRORS
    persistent = np.where(has_any(panel.ports["uncorrectable"]), persistent / 3, np.nan)
    burstiness = np.nanmax([persistent, *(surges[name] / _UNITS[name] for name in signs)], axis=0)
    return found | series.at_worst(
        "burst",
        burstiness,
        burstiness=burstiness,
        errors_7d=np.nansum(week, axis=0),
        error_days=(week > 0).sum(axis=0).astype(np.float32),
        errors_last_day=np.log1p(week[-1]),
    )


def _usual(values: Array) -> Array:
    """The worst day of the quietest week, as some healthy ports have always had a few bursts.

    Weeks count from a port's first reading, and one with few readings would be quiet by chance.
    """
    read = np.isfinite(values)
    week_of = (series.by_day(np.arange(len(values)), values) - read.argmax(axis=0)) // _USUAL_DAYS
    weeks = [read & (week_of == week) for week in range(len(values) // _USUAL_DAYS + 1)]
    days = np.sum(weeks, axis=1)
    worst = np.nanmax(np.where(weeks, values, np.nan), axis=1)
    full = days >= np.maximum(days.max(axis=0) - _MISSED_DAYS, _LEAST_USUAL_DAYS)
    # A port that is read now and then has no such week.
    overall = np.where(read.sum(axis=0) >= _LEAST_USUAL_DAYS, np.nanmax(values, axis=0), np.nan)
    return np.asarray(np.nanmin([*np.where(full, worst, np.nan), overall], axis=0))


def _signs(panel: Panel) -> Columns:
    """By day and port."""
    ports, up = panel.ports, ~_disturbed(panel)
    # InfiniBand's symbol errors got past FEC, but some Ethernet switches count corrected ones.
    uncorrectable = ports["uncorrectable"]
    errors = np.where(has_any(uncorrectable), uncorrectable, ports["symbol_errors"])
    typical, peak = (
        np.fmax(ports[name], worst_over(panel.lanes[name], axis=3)[..., None])
        for name in ("ber", "ber_max")
    )
    worst = np.where(np.isfinite(peak), peak, ports["counted_ber"])
    tail = ports["top_bin"] - np.interp(worst, _LOG_BERS, _top_bins()).astype(np.float32)
    return {
        "errors": np.log1p(np.where(up, series.per_day(errors, panel.times), np.nan)),
        "retries": np.log1p(np.where(up, series.per_day(ports["retries"], panel.times), np.nan)),
        "tail": np.where(up, tail.clip(0), np.nan),
        "spikes": peak - typical,
    }


def _disturbed(panel: Panel) -> Array:
    """Any fall of a link, even a planned one, leaves errors that do not count.

    They come with the port's next poll, which may be days later, and go on while it is dark.
    """
    fell = panel.fell[..., None, None]
    polled = np.isfinite(panel.ports["uncorrectable"]) | np.isfinite(panel.ports["top_bin"])
    missed = series.changes(np.where(polled, fell.cumsum(axis=0, dtype=np.float32), np.nan)) > 0
    dark = (worst_over(panel.lanes["rx_min"], axis=3) == NO_LIGHT_DBM).any(axis=2)
    return np.asarray(fell | missed | dark[..., None, None] | (panel.ports["link_downs"] > 0))


@cache
def _top_bins() -> Array:
    """The fullest codeword that random errors give in a day, by BER."""
    return expected_top_bin(10**_LOG_BERS, CODEWORDS_PER_S * 86_400)

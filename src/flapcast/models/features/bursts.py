"""Errors that come in clumps, which break a link while its mean BER still looks fine."""

from functools import cache

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.panel import Panel, has_any
from flapcast.models.features.readings import CODEWORDS_PER_S
from flapcast.models.features.registry import reading_features
from flapcast.models.features.series import Array, Columns, worst_over
from flapcast.models.features.signals import Signals
from flapcast.physics.fec import expected_top_bin

_RECENT_DAYS = 3
_HARMLESS_LOG_ERRORS = 2.5
_UNITS = {"errors": 1, "retries": 1.5, "tail": 5, "spikes": 1}
"""Surges that are about equally serious: e-fold counts, histogram bins and decades of BER."""
_LOG_BERS = np.arange(-15, -2, 0.1)


@reading_features(
    raise_risk="errors_lately errors_surge errors_last_day error_days retries_lately retries_surge "
    "tail_lately tail_surge spikes_lately spikes_surge"
)
def burst_features(signals: Signals) -> Columns:
    """For each sign of bursts, its level `lately` and its `surge` over the port's own usual."""
    panel = signals.panel.last()
    signs = _signs(panel)
    found, surges = {}, {}
    for name, values in signs.items():
        recent = panel.since(panel.repaired, values)[-2 * _RECENT_DAYS :]
        lately = np.nanmean(series.newest(recent, _RECENT_DAYS), axis=0)
        earlier = values[: max(len(values) - _RECENT_DAYS, 1)]
        usual = (np.nanmean(earlier, axis=0) - series.best_mean(-earlier)) / 2
        surges[name] = lately - np.nan_to_num(usual)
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


def _signs(panel: Panel) -> Columns:
    """By day and port. Any fall of a link, even a planned one, leaves errors that do not count."""
    ports, up = panel.ports, ~panel.fell[..., None, None]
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
        "errors": np.log1p(np.where(up, errors, np.nan)),
        "retries": np.log1p(np.where(up, ports["retries"], np.nan)),
        "tail": np.where(up, tail.clip(0), np.nan),
        "spikes": peak - typical,
    }


@cache
def _top_bins() -> Array:
    """The fullest codeword that random errors give in a day, by BER."""
    return expected_top_bin(10**_LOG_BERS, CODEWORDS_PER_S * 86_400)

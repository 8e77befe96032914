"""Errors that come in clumps, which break a link while its mean BER still looks fine."""

from functools import cache

import numpy as np

from flapcast.models import series
from flapcast.models.panel import Panel
from flapcast.models.readings import CODEWORDS_PER_S
from flapcast.models.series import Array, Columns, highest, only, zeroed
from flapcast.physics.fec import expected_top_bin

_RECENT_DAYS = 3
_LOG_BERS = np.arange(-15, -2, 0.1)


def burst_evidence(panel: Panel) -> Columns:
    ports, repaired = panel.ports, panel.repaired
    # Any fall of a link, even a planned one, leaves errors behind.
    standing = ~panel.fell[..., None, None]
    errors = only(standing, np.fmax(ports["uncorrectable"], ports["symbol_errors"]))
    worst_ber = np.fmax(ports["ber_max"], highest(panel.lanes["ber_max"], axis=3)[..., None])
    worst_ber = np.where(series.known(worst_ber), worst_ber, ports["counted_ber"])
    tail = ports["top_bin"] - np.interp(worst_ber, _LOG_BERS, _top_bins()).astype(np.float32)
    signals = {
        "errors": np.log1p(errors),
        "retries": np.log1p(only(standing, ports["retries"])),
        "tail": only(standing, tail.clip(0)),
        "spikes": (worst_ber - np.fmax(ports["ber"], highest(panel.lanes["ber"], 3)[..., None])),
    }
    found, surges = {}, {}
    for name, values in signals.items():
        week = panel.since(repaired, values)[-2 * _RECENT_DAYS :]
        lately = series.mean(series.newest(week, _RECENT_DAYS))
        earlier = values[: max(len(values) - _RECENT_DAYS, 1)]
        surges[name] = lately - zeroed(
            -series.best_stretch(-earlier) / 2 + series.mean(earlier) / 2
        )
        found[f"{name}_lately"] = highest(lately, axis=(1, 2))
        found[f"{name}_surge"] = highest(surges[name], axis=(1, 2))
    burstiness = highest(
        np.stack([surges["errors"], surges["retries"] / 1.5, surges["tail"] / 5, surges["spikes"]])
    )
    week = panel.since(repaired, errors)[-7:]
    return found | series.at_worst(
        "burst",
        burstiness,
        burstiness=burstiness,
        errors_7d=zeroed(week).sum(axis=0),
        error_days=(week > 0).sum(axis=0).astype(np.float32),
        errors_last_day=np.log1p(week[-1]),
    )


@cache
def _top_bins() -> Array:
    """The fullest codeword that random errors give in a day, by BER."""
    return expected_top_bin(10**_LOG_BERS, CODEWORDS_PER_S * 86_400)

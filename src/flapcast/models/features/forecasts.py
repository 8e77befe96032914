"""A panel with the BER and laser forecast of each series: what features are computed from."""

from dataclasses import replace

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.ber_drift import above_floor, forecast_ber
from flapcast.models.features.laser_aging import forecast_lasers
from flapcast.models.features.panel import Panel, has_any
from flapcast.models.features.series import Array, Columns, select_series

_IMPROVED_DECADES = 1
_RAISED_DECADES = 1
_HIGH_LOG_BER = -5


class Forecasts:
    """`ber` and `lasers` are (link, side, lane), and `present` marks the real series in each.

    In `ber` and `log_ber`, lane 0 is the whole port.
    """

    def __init__(self, panel: Panel) -> None:
        self.panel = panel = _without_coarse_ber(panel)
        self.log_limit = np.log10(panel.batch.links["ber_limit"].to_numpy()).astype(np.float32)
        self.log_ber = _log_ber(panel)
        self.ber = _ber(panel, self.log_ber, self.log_limit)
        self.lasers = _lasers(panel)


def _without_coarse_ber(panel: Panel) -> Panel:
    """An average of too few digits shows neither a fault nor its cure in time.

    Corrected codewords stand in for it. With none, it serves only until a repair.
    """
    counted = panel.ports["counted_ber"]
    repaired = np.isfinite(panel.repaired)[:, None, None]
    coarse = has_any(panel.ports["ber_too_coarse"]) & (has_any(counted) | repaired)
    if not coarse.any():
        return panel
    stand_ins = {name: np.where(coarse, counted, panel.ports[name]) for name in ("ber", "ber_max")}
    return replace(panel, ports=panel.ports | stand_ins)


def _log_ber(panel: Panel) -> Array:
    """A port that gives no BER at all still shows one in its count of corrected codewords."""
    given = has_any(panel.ports["ber"]) | has_any(panel.lanes["ber"]).any(axis=2, keepdims=True)
    port = np.where(given, panel.ports["ber"], panel.ports["counted_ber"])
    return above_floor(np.concatenate([port, panel.lanes["ber"]], axis=3))


def _ber(panel: Panel, log_ber: Array, log_limit: Array) -> Columns:
    present = has_any(log_ber)
    temperature_c = np.broadcast_to(panel.lanes["temperature"][..., :1], log_ber.shape)
    limits = np.broadcast_to(log_limit[:, None, None], present.shape)
    current = select_series(_since_change(panel, log_ber), present)
    temperature_c = select_series(temperature_c, present)
    found = forecast_ber(current, temperature_c, panel.times, limits[present])
    return series.expand(found, present) | {"present": present}


def _since_change(panel: Panel, log_ber: Array) -> Array:
    """A series starts again at a repair if its BER fell then.

    A new module has a BER of its own, so there the series goes on only if it stayed raised.
    """
    swapped = panel.swapped.max(axis=1)
    log_ber = _restarted(
        panel, log_ber, np.floor(swapped), np.minimum(swapped, panel.repaired), _RAISED_DECADES
    )
    return _restarted(panel, log_ber, panel.repaired, panel.repaired, -np.inf)


def _restarted(
    panel: Panel, log_ber: Array, until: Array, since: Array, least_rise: float
) -> Array:
    """Only the days `since`, unless the BER was raised by `until` and has not fallen."""
    links, restarted = np.isfinite(since), log_ber.copy()
    own = log_ber[:, links]
    after = panel.since(since[links], own)
    before = np.where(series.by_day(panel.days, own) < until[links, None, None], own, np.nan)
    level = np.nanmax(series.newest(before, 3), axis=0)
    raised = (level + series.best_mean(-before) >= least_rise) | (level > _HIGH_LOG_BER)
    stayed = raised & (series.newest(after, 1)[0] > level - _IMPROVED_DECADES)
    restarted[:, links] = np.where(stayed, own, after)
    return restarted


def _lasers(panel: Panel) -> Columns:
    present = has_any(panel.lanes["bias"]) | has_any(panel.lanes["tx"])
    has_serial = np.broadcast_to(np.isfinite(panel.arrivals(False))[..., None], present.shape)
    lasers = {name: select_series(values, present) for name, values in panel.lasers().items()}
    found = forecast_lasers(lasers, panel.times, has_serial[present], panel.batch.end_of_life_pct)
    return series.expand(found, present) | {"present": present}

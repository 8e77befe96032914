"""A panel with the BER and laser forecast of each series: what features are computed from."""

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.ber_drift import above_floor, forecast_ber
from flapcast.models.features.laser_aging import forecast_lasers
from flapcast.models.features.panel import Panel, has_any
from flapcast.models.features.series import Array, Columns, select_series

_IMPROVED_DECADES = 1


class Signals:
    """`ber` and `lasers` are (link, side, lane), and `present` marks the real series in each.

    In `ber` and `log_ber`, lane 0 is the whole port.
    """

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.log_limit = np.log10(panel.batch.links["ber_limit"].to_numpy()).astype(np.float32)
        self.log_ber = _log_ber(panel)
        self.ber = _ber(panel, self.log_ber, self.log_limit)
        self.lasers = _lasers(panel)


def _log_ber(panel: Panel) -> Array:
    """A port that gives no BER at all still shows one in its count of corrected codewords."""
    given = has_any(panel.ports["ber"]) | has_any(panel.lanes["ber"]).any(axis=2, keepdims=True)
    port = np.where(given, panel.ports["ber"], panel.ports["counted_ber"])
    return above_floor(np.concatenate([port, panel.lanes["ber"]], axis=3))


def _ber(panel: Panel, log_ber: Array, log_limit: Array) -> Columns:
    present = has_any(log_ber)
    temperature_c = np.broadcast_to(panel.lanes["temperature"][..., :1], log_ber.shape)
    limits = np.broadcast_to(log_limit[:, None, None], present.shape)
    # A series starts again at a repair only if its BER fell then.
    after = panel.since(panel.repaired, log_ber)
    before = series.newest(np.where(np.isnan(after), log_ber, np.nan), 3)
    unimproved = series.newest(after, 1)[0] > np.nanmax(before, axis=0) - _IMPROVED_DECADES
    current = select_series(np.where(unimproved, log_ber, after), present)
    temperature_c = select_series(temperature_c, present)
    found = forecast_ber(current, temperature_c, panel.times, limits[present])
    return series.expand(found, present) | {"present": present}


def _lasers(panel: Panel) -> Columns:
    present = has_any(panel.lanes["bias"]) | has_any(panel.lanes["tx"])
    has_serial = np.broadcast_to(np.isfinite(panel.arrivals(False))[..., None], present.shape)
    lasers = {name: select_series(values, present) for name, values in panel.lasers().items()}
    found = forecast_lasers(lasers, panel.times, has_serial[present], panel.batch.end_of_life_pct)
    return series.expand(found, present) | {"present": present}

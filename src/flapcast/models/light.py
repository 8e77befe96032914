"""What became of the light between a transmitter and the far receiver."""

import numpy as np

from flapcast.models import series
from flapcast.models.panel import Panel
from flapcast.models.series import Array, Columns, highest, known, zeroed

_DIP_DAYS = 7


def light_evidence(panel: Panel, tx_fall_db: Array) -> Columns:
    """Monitors are off by up to 3 dB, so only changes within one pair of modules count."""
    rx_dbm = panel.since(panel.fitted().max(axis=1), panel.lanes["rx"])
    baseline = series.best_stretch(rx_dbm)
    newest = series.newest(panel.since(panel.repaired, rx_dbm), 5)
    # The better of two days, as a passing dip is no loss.
    fall_db = baseline - highest(newest[:2])
    far_fall_db = tx_fall_db[:, ::-1]
    loss_db = fall_db - zeroed(far_fall_db)
    worst = series.at_worst(
        "loss",
        loss_db,
        loss_db=loss_db,
        loss_rx_fall_db=fall_db,
        loss_far_fall_db=far_fall_db,
        loss_back_db=highest(loss_db, axis=2)[:, ::-1, None],
        loss_days=-series.last_time(rx_dbm > baseline - 0.15 * fall_db, panel.times),
        loss_lanes=series.lanes_alike(loss_db),
    )
    snr_db = panel.since(panel.repaired, panel.lanes["snr"])
    snr_fall_db = series.best_stretch(snr_db) - series.mean(series.newest(snr_db, 2))
    return {
        **worst,
        **_dips(panel.last(4 * _DIP_DAYS)),
        **series.at_worst("rx", -newest[0], rx_dbm=newest[0]),
        **series.at_worst("snr", snr_fall_db, snr_fall_db=snr_fall_db),
        "rx_fall_db": highest(baseline - newest[0], axis=(1, 2)),
        "rx_fall_lately_db": highest(series.mean(newest[3:]) - newest[0], axis=(1, 2)),
        "rx_below_siblings_db": highest(highest(newest[0], 2)[..., None] - newest[0], axis=(1, 2)),
    }


def _dips(panel: Panel) -> Columns:
    """How far the light drops below its level and comes back, beyond the lane's usual noise."""
    mean, low = panel.lanes["rx"], panel.lanes["rx_min"]
    level = mean.copy()
    level[1:-1] = np.fmax(mean[1:-1], np.minimum(mean[:-2], mean[2:]))
    # The low of a falling day is no dip: the next day stays there.
    level[:-1] = np.fmin(level[:-1], mean[1:] + np.where(known(mean[:-1]), 0, np.nan))
    dips = panel.since(panel.repaired, (level - low).clip(0))
    usual = zeroed(series.quantile(dips, 0.3))
    week = np.sort(zeroed(dips[-_DIP_DAYS:] - 1.5 * usual), axis=0)
    # It takes two dips to be unsteady.
    repeated = week[-2:].mean(axis=0).clip(max=2 * week[-2:][0]) * (len(week) > 1)
    return series.at_worst(
        "dip",
        repeated,
        dip_db=repeated,
        deepest_dip_db=week[-1],
        dip_lanes=series.lanes_alike(repeated),
    ) | {"dip_lately_db": highest(dips[-2:] - usual, axis=(0, 2, 3))}

"""What became of the light between a transmitter and the far receiver."""

import numpy as np

from flapcast.models.features import series
from flapcast.models.features.panel import Panel
from flapcast.models.features.series import Array, Columns, by_day, worst_over
from flapcast.tables.inputs import NO_LIGHT_DBM

_DIP_DAYS = 7
_STILL_LOST_DB = 2
_NOISE_DAYS = 28


def light_evidence(panel: Panel, tx_fall_db: Array) -> Columns:
    """Monitors are off by up to 3 dB, so only changes within one pair of modules count."""
    rx_dbm = _since_new_modules(panel)
    baseline = series.best_mean(rx_dbm)
    newest = series.newest(panel.since(panel.repaired, rx_dbm), 5)
    # The better of two days, as a passing dip is no loss.
    fall_db = baseline - np.nanmax(newest[:2], axis=0)
    far_fall_db = tx_fall_db[:, ::-1]
    loss_db = fall_db - np.nan_to_num(far_fall_db)
    worst = series.at_worst(
        "loss",
        loss_db,
        loss_db=loss_db,
        loss_noise_db=series.quantile(
            np.abs(np.diff(rx_dbm[-_NOISE_DAYS:], axis=0, prepend=np.nan)), 0.3
        ),
        loss_rx_fall_db=fall_db,
        loss_far_fall_db=far_fall_db,
        loss_back_db=worst_over(loss_db, axis=2)[:, ::-1, None],
        loss_days=-series.last_time(rx_dbm > baseline - 0.15 * fall_db, panel.times),
        loss_lanes=series.affected_lanes(loss_db),
    )
    snr_db = panel.since(panel.repaired, panel.lanes["snr"])
    snr_fall_db = series.best_mean(snr_db) - np.nanmean(series.newest(snr_db, 2), axis=0)
    return {
        **worst,
        **_darkness(panel, baseline),
        **_dips(panel.last(4 * _DIP_DAYS)),
        **series.at_worst("rx", -newest[0], rx_dbm=newest[0]),
        **series.at_worst("snr", snr_fall_db, snr_fall_db=snr_fall_db),
        "rx_fall_db": worst_over(baseline - newest[0], axis=(1, 2)),
        "rx_fall_lately_db": worst_over(np.nanmean(newest[3:], axis=0) - newest[0], axis=(1, 2)),
        "rx_below_siblings_db": worst_over(
            worst_over(newest[0], 2)[..., None] - newest[0], axis=(1, 2)
        ),
    }


def _since_new_modules(panel: Panel) -> Array:
    """A new module brings a new baseline, unless light that was already lost stayed lost."""
    rx_dbm = panel.lanes["rx"]
    since_swap = panel.since(panel.fitted().max(axis=1), rx_dbm)
    swapped = np.isfinite(panel.fitted()).any(axis=1)
    if swapped.any():
        before = np.where(~np.isfinite(since_swap[:, swapped]), rx_dbm[:, swapped], np.nan)
        low = series.best_mean(before) - _STILL_LOST_DB
        lost = np.nanmax(series.newest(before, 2), axis=0) < low
        stayed = lost & (series.best_mean(since_swap[:, swapped]) < low)
        since_swap[:, swapped] = np.where(stayed, rx_dbm[:, swapped], since_swap[:, swapped])
    return since_swap


def _darkness(panel: Panel, baseline: Array) -> Columns:
    """A lane that had light and now has none, with no fall of the link to explain it."""
    low = np.where(~panel.fell[..., None, None], panel.lanes["rx_min"], np.nan)[-_NOISE_DAYS:]
    dark = ((series.newest(low, 1)[0] == NO_LIGHT_DBM) & np.isfinite(baseline)).astype(np.float32)
    dark *= series.newest(panel.lanes["rx_min"], 1)[0] == NO_LIGHT_DBM
    return series.at_worst("dark", dark, dark=dark, dark_lanes=series.affected_lanes(dark))


def _dips(panel: Panel) -> Columns:
    """How far the light drops below its level and comes back, beyond the lane's usual noise."""
    mean = panel.lanes["rx"]
    low = np.where(np.isfinite(mean), panel.lanes["rx_min"], np.nan)
    level = mean.copy()
    level[1:-1] = np.fmax(mean[1:-1], np.minimum(mean[:-2], mean[2:]))
    # The low of a falling day is no dip: the next day stays there.
    level[:-1] = np.fmin(level[:-1], mean[1:])
    dips = (level - low).clip(0)
    usual = np.nan_to_num(series.quantile(dips, 0.3))
    unusual = np.nan_to_num(dips - 1.5 * usual)
    # A repair is taken to have helped until the dips return.
    current = np.nan_to_num(panel.since(panel.repaired, unusual))
    week, earlier = _repeated(current[-_DIP_DAYS:]), _repeated(unusual[-3 * _DIP_DAYS :])
    severity = week + earlier / 2
    return series.at_worst(
        "dip",
        severity,
        dip_db=week,
        dip_earlier_db=earlier,
        deepest_dip_db=np.nanmax(unusual[-3 * _DIP_DAYS :], axis=0),
        dip_lanes=series.affected_lanes(severity),
    ) | {"dip_lately_db": worst_over(current[-2:], axis=(0, 2, 3))}


def _repeated(dips: Array) -> Array:
    """The mean of the two deepest. It takes two dips to be unsteady."""
    deepest = dips.max(axis=0)
    second = np.where(by_day(np.arange(len(dips)), dips) == dips.argmax(axis=0), 0, dips).max(
        axis=0
    )
    return np.asarray(np.minimum((deepest + second) / 2, 2 * second).clip(0))

"""Where each end's readings stand now, whatever they were before."""

import numpy as np
import polars as pl

from flapcast.models.features import series
from flapcast.models.features.light import LEAST_DIP_DB, daily_dips
from flapcast.models.features.panel import Panel, has_any
from flapcast.models.features.series import Array, Columns, worst_over
from flapcast.tables.inputs import NO_LIGHT_DBM

_DIPPING_DAYS = 14
_LONGEST_WAIT_DAYS = 7
_BY_CHANCE = 0.05


def end_levels(panel: Panel, best_of_days: int = 2) -> pl.DataFrame:
    """A row for each `link` and `side`, with its worst lane's readings since the last repair.

    Light is that of the best of the newest days, as a passing dip is no level.
    """
    recent = panel.last()
    lanes = {name: recent.since(recent.repaired, values) for name, values in recent.lanes.items()}
    rx, tx = (np.nanmax(series.newest(lanes[n], best_of_days), axis=0) for n in ("rx", "tx"))
    now = {name: series.newest(lanes[name], 1)[0] for name in ("rx_min", "bias", "temperature")}
    off, dark = series.newest(lanes["laser_off"], 1)[0] == 1, now["rx_min"] == NO_LIGHT_DBM
    rx, tx = np.where(dark, np.nan, rx), np.where(off, np.nan, tx)
    tx_gap, far_tx = _under_siblings(tx), tx[:, ::-1]
    switched_off = off.any(axis=2) & np.isnan(tx).all(axis=2)
    ever = {name: has_any(panel.lanes[name]) for name in ("rx", "tx")}
    unused = dark & ~ever["rx"] & ~ever["tx"] & off
    never_lit = dark & ~ever["rx"] & ~unused & ~off[:, ::-1] & ~switched_off[..., None]
    columns = {
        **_worst("rx_dbm", rx, lowest=True),
        **_worst("tx_dbm", tx, lowest=True),
        **_worst("tx_gap_db", tx_gap),
        **_worst("rx_gap_db", _under_siblings(rx + np.nan_to_num(tx_gap[:, ::-1]))),
        **_worst("path_loss_db", far_tx - rx),
        **_worst("bias_ma", now["bias"]),
        "temperature_c": worst_over(now["temperature"], 2),
        "never_lit_lanes": _bits(never_lit),
        "dead_lanes": _bits(off & ~unused & ~switched_off[..., None]),
        "switched_off": switched_off,
        "all_dark": dark.any(axis=2) & np.isnan(rx).all(axis=2),
        "unread": _unread(recent) | _too_soon_for_dips(recent)[:, None],
    }
    links = panel.batch.links["link", "profile"]
    ends = links[np.arange(len(links)).repeat(2)].with_columns(
        side=pl.int_range(pl.len(), dtype=pl.Int32).mod(2).cast(pl.Int8)
    )
    flat = {name: values.ravel() for name, values in columns.items()}
    return ends.hstack(pl.DataFrame(flat, nan_to_null=True))


def _under_siblings(power_dbm: Array) -> Array:
    return np.asarray(worst_over(power_dbm, 2)[..., None] - power_dbm)


def _worst(name: str, values: Array, lowest: bool = False) -> Columns:
    """The worst lane's value, and as `<name>_lanes` those within a unit of it."""
    sign = -1 if lowest else 1
    worst = worst_over(sign * values, 2)
    return {name: sign * worst, f"{name}_lanes": _bits(sign * values > worst[..., None] - 1)}


def _bits(lanes: Array) -> Array:
    return np.asarray((lanes * (1 << np.arange(lanes.shape[2], dtype=np.uint64))).sum(axis=2))


def _unread(panel: Panel) -> Array:
    """The ends whose light or BER was read in the days before their repair, and not since."""
    unread = np.zeros((len(panel.batch.links), 2), bool)
    for values in (panel.lanes["rx"], panel.lanes["ber"], panel.ports["ber"]):
        before, after = (panel.since(panel.repaired - days, values) for days in (7, 0))
        unread |= has_any(before).any(axis=2) & ~has_any(after).any(axis=2)
    return unread


def _too_soon_for_dips(panel: Panel) -> Array:
    """The links that dipped on and off before their repair, and could be this quiet by chance."""
    days, repaired = panel.days[:, None], panel.repaired
    read = np.isfinite(worst_over(panel.lanes["rx"], axis=(2, 3)))
    before = read & (days <= repaired - 1) & (days > repaired - 1 - _DIPPING_DAYS)
    dipped = (before & (worst_over(daily_dips(panel), axis=(2, 3)) >= LEAST_DIP_DB)).sum(axis=0)
    since = (read & (days > repaired)).sum(axis=0)
    chance = (1 - dipped / (before.sum(axis=0) + 1)) ** since
    return np.asarray((dipped >= 2) & (chance > _BY_CHANCE) & (since < _LONGEST_WAIT_DAYS))

"""What Flapcast has to beat: the peers' rules, and the model that a notebook would give."""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from flapcast.models.features import series
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.measures import daily_series
from flapcast.models.features.series import Array, Columns, worst_over
from flapcast.models.features.signals import BUILT_IN

RULES = {
    "flapped lately": pl.col("flaps_7d") + pl.col("flaps_before_repair"),
    "BER level": pl.col("plain_ber_1d") - pl.col("ber_limit").log10(),
    "low Rx": pl.col("plain_rx_min_1d"),
    "error counts": pl.col("plain_errors_3d"),
}
"""Each as a score, so that it is judged at its best threshold and not at a vendor's default."""

_FLAP_FEATURES = ("week_flaps", "week_episodes", "month_episodes", "flaps_2d", "days_since_flap")
_MODULE_FEATURES = (
    "days_since_repair",
    "days_since_install",
    "oldest_module_days",
    "cohort_ratio",
    "lot_ratio",
)
_MONTH_DAYS = 30
_ABOVE = {("rx", -1), ("tx", -1), ("bias", 1), ("temperature", 1), ("ber", 1), ("retries", 1)}
"""The readings, with their directions, that `plain_features` names itself."""


def plain_features(forecasts: Forecasts) -> Columns:
    """Window means and deltas of every signal, at the link's highest and lowest lanes."""
    panel = forecasts.panel.last(_MONTH_DAYS)
    lanes, ports = panel.lanes, panel.ports
    readings = {
        "ber": np.concatenate([ports["ber"], lanes["ber"]], axis=3).clip(-15),
        "ber_max": np.concatenate([ports["ber_max"], lanes["ber_max"]], axis=3).clip(-15),
        "rx_min": -lanes["rx_min"],
        "rx": -lanes["rx"],
        "tx": -lanes["tx"],
        "bias": np.log(lanes["bias"]),
        "temperature": lanes["temperature"],
        "errors": np.log1p(np.fmax(ports["uncorrectable"], ports["symbol_errors"])),
        "retries": np.log1p(ports["retries"]),
    }
    for signal, values, deviations in daily_series(panel):
        if (BUILT_IN.get(signal), 1) not in _ABOVE:
            readings[f"{signal.key} high"] = values
        if (BUILT_IN.get(signal), -1) not in _ABOVE:
            readings[f"{signal.key} low"] = -values
        if np.isfinite(deviations).any():
            readings[f"{signal.key} sd"] = deviations
    age = -panel.times
    features: Columns = {}
    for name, values in readings.items():
        now, week = (np.nanmean(values[age < days], axis=0) for days in (3, 7))
        windows = {
            "1d": series.newest(values, 1)[0],
            "3d": now,
            "7d": week,
            "week_delta": now - np.nanmean(values[(age > 7) & (age < 14)], axis=0),
            "month_delta": now - np.nanmean(values[(age > 14) & (age < _MONTH_DAYS)], axis=0),
        }
        features |= {f"plain_{name}_{span}": worst_over(of, (1, 2)) for span, of in windows.items()}
    return features


def notebook_risks(examples: pl.DataFrame, as_of: int, scored: pl.DataFrame) -> Array:
    """The 7-day risks of `scored`, by gradient boosting on the examples known on `as_of`."""
    flapped = pl.col("flap_in") < 7
    known = examples.filter(pl.col("cutoff") + 7 <= as_of, flapped | (pl.col("seen_7") > 0))
    inputs = known.select(pl.col("^plain_.*$"), *_FLAP_FEATURES, *_MODULE_FEATURES)
    names = [column.name for column in inputs if column.count()]
    model = HistGradientBoostingClassifier(
        learning_rate=0.06, max_depth=4, l2_regularization=1, early_stopping=False, random_state=0
    )
    with threadpool_limits(1):
        model.fit(known[names].to_numpy(), known.select(flapped).to_series())
        return np.asarray(model.predict_proba(scored[names].to_numpy())[:, 1])

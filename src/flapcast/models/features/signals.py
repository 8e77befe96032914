"""Every numeric series that the fleet reports, built in or the user's own, on a common footing."""

import math
from datetime import timedelta
from enum import StrEnum, auto
from typing import NamedTuple

import polars as pl

from flapcast.links.history import History

_SAMPLED_DAYS, _SAMPLED_LINKS = 28, 2000
_LEAST_RISES = 10
_WIDE_RANGE = 100

col = pl.col


class Scale(StrEnum):
    """The scale on which a signal's changes are alike, whether it is high or low."""

    LINEAR = auto()
    LOG = auto()
    """Decades."""
    COUNT = auto()
    """The logarithm of one more than a cumulative counter's increase in a day."""

    def text(self, value: float) -> str:
        if self == Scale.COUNT:
            return f"{math.expm1(max(value, 0)):,.0f} a day"
        value = 10**value if self == Scale.LOG else value
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"

    def spread_text(self, spread: float) -> str:
        if self == Scale.LINEAR:
            return f"±{self.text(max(spread, 0))}"
        return f"a factor of {(10 if self == Scale.LOG else math.e) ** spread:.3g}"


class Signal(NamedTuple):
    name: str
    """As in the user's files."""
    scale: Scale = Scale.LINEAR
    source: str = "optics"
    """`optics`, `counters`, or for the `signals` table `port` or `device`."""
    floor: float = 0
    """On the log scale, what stands in for zero."""

    @property
    def key(self) -> str:
        """Its name among the features. A model knows nothing of it on another scale."""
        return f"{self.source} {self.scale} {self.name}"


BUILT_IN = {
    Signal("rx_power_dbm"): "rx",
    Signal("tx_power_dbm"): "tx",
    Signal("bias_ma"): "bias",
    Signal("temperature_c"): "temperature",
    Signal("voltage_v"): "voltage",
    Signal("snr_db"): "snr",
    Signal("pre_fec_ber", Scale.LOG): "ber",
    Signal("pre_fec_ber", Scale.LOG, "counters"): "ber",
    Signal("fec_corrected", Scale.COUNT, "counters"): "corrected",
    Signal("fec_uncorrectable", Scale.COUNT, "counters"): "uncorrectable",
    Signal("symbol_errors", Scale.COUNT, "counters"): "symbol_errors",
    Signal("retries", Scale.COUNT, "counters"): "retries",
    Signal("highest fec_bin", source="counters"): "top_bin",
    Signal("uptime_s", Scale.LOG, "counters"): "uptime",
}
"""Each with its name among the panel's readings."""

SOURCE = pl.when(col("link_id").is_null()).then(pl.lit("device")).otherwise(pl.lit("port"))
"""Of a row of `History.signals`."""


def find_signals(history: History) -> tuple[Signal, ...]:
    """The signals of the `signals` table, with the scale that their recent values suggest."""
    if not history.signal_names:
        return ()
    since = (history.newest_day or history.as_of) - timedelta(_SAMPLED_DAYS)
    sampled = history.links["link_id"].gather_every(len(history.links) // _SAMPLED_LINKS + 1)
    now, mean = col("value_last"), col("value_mean")
    before = now.shift().over("name", "device", "port", "lane", order_by="day")
    found = (
        history.signals.filter(
            col("day") >= since, col("link_id").is_in(sampled.implode()).fill_null(True)
        )
        .with_columns(before=before, source=SOURCE)
        .group_by("name", "source")
        .agg(
            cumulative=_is_cumulative(now, col("before")),
            low=mean.filter(mean > 0).quantile(0.05),
            high=mean.filter(mean > 0).quantile(0.95),
            lowest=col("value_min").min(),
        )
        .sort("name", "source")
        .collect()
    )
    return tuple(_signal(*row) for row in found.iter_rows())


def _is_cumulative(now: pl.Expr, before: pl.Expr) -> pl.Expr:
    """It rises, and falls only now and then, to start again. A flag of 0 and 1 is no counter."""
    rises, falls = (now > before).sum(), (now < before).sum()
    slips = ((now < before) & (now > before / 2)).sum()
    counts = (rises >= _LEAST_RISES) & (now.max() > 1) & (now.min() >= 0)
    return counts & (slips <= 0.02 * rises) & (falls <= 0.1 * (before > 0).sum())


def _signal(
    name: str, source: str, cumulative: bool, low: float | None, high: float, lowest: float
) -> Signal:
    if cumulative:
        return Signal(name, Scale.COUNT, source)
    if low and lowest >= 0 and high > _WIDE_RANGE * low:
        return Signal(name, Scale.LOG, source, 10.0 ** math.floor(math.log10(low)))
    return Signal(name, Scale.LINEAR, source)

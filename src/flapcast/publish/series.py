"""One lane's signal by day, and how far it has moved from its own beginning."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import takewhile
from statistics import median

import polars as pl

from flapcast.queries.results import Row

SIGNALS = {
    "ber": "Pre-FEC BER",
    "rx_dbm": "Rx power",
    "tx_dbm": "Tx power",
    "bias_rise_pct": "Bias rise",
    "temperature_c": "Temperature",
}
LOWER_IS_WORSE = ("rx_dbm", "tx_dbm")

_BASELINE_DAYS = 7
_BER_FLOOR = 1e-15  # A day without errors shows no more than this.

col = pl.col


@dataclass(frozen=True)
class Series:
    signal: str
    side: str
    lane: int | None
    """None for a whole port's BER."""
    values: dict[date, float]
    """In order, and only the days that have a reading."""

    @property
    def place(self) -> str:
        of_lane = self.lane and self.signal != "temperature_c"
        return self.side.upper() + (f" lane {self.lane}" if of_lane else "")

    @property
    def last_day(self) -> date:
        return next(reversed(self.values))

    @property
    def now(self) -> float:
        return self.values[self.last_day]

    @cached_property
    def before(self) -> float:
        until = next(iter(self.values)) + timedelta(_BASELINE_DAYS)
        first_days = takewhile(lambda day: day < until, self.values)
        return median(self.values[day] for day in first_days)

    @property
    def worsening(self) -> float:
        change = scaled(self.signal, self.now) - scaled(self.signal, self.before)
        return -change if self.signal in LOWER_IS_WORSE else change


def scaled(signal: str, value: float) -> float:
    """The value on the scale where equal steps matter equally: decades, for BER."""
    return decades(value) if signal == "ber" else value


def decades(ber: float) -> float:
    return math.log10(max(ber, _BER_FLOOR))


def series_by_link(
    readings: pl.DataFrame, lasers: list[Row], since: date, as_of: date
) -> dict[str, list[Series]]:
    """From `Readings.with_swap_days`."""
    calendar = [since + timedelta(day) for day in range((as_of - since).days)]
    lanes, series = _lanes_by_day(readings, lasers, since), defaultdict(list)
    for signal in SIGNALS:
        columns = lanes["link_id", "side", "lane", f"{signal}_days", signal]
        for link_id, side, lane, days, values in columns.iter_rows():
            if values:
                by_day = dict(zip(map(calendar.__getitem__, days), values, strict=True))
                series[link_id].append(Series(signal, side, lane, by_day))
    return series


def _lanes_by_day(readings: pl.DataFrame, lasers: list[Row], since: date) -> pl.DataFrame:
    """A row for each lane, with lists of each signal's values and of their `<signal>_days`."""
    lane = ["link_id", "side", "lane"]
    rises = pl.DataFrame(lasers, {**readings[lane].schema, "bias_rise_pct": pl.Float64})
    return (
        readings.join(rises.unique(lane), on=lane, how="left", maintain_order="left")
        .with_columns(module=pl.struct(*lane, "swap_day").rank("dense"))
        .with_columns(bias_ma=_bias_at_usual_temperature())
        .with_columns(bias_rise_pct=_bias_rise(lane), day=(col("day") - since).dt.total_days())
        .group_by(lane)
        .agg(
            col(list(SIGNALS)).drop_nulls(),
            **{f"{name}_days": col("day").filter(col(name).is_not_null()) for name in SIGNALS},
        )
        .sort(lane, nulls_last=True)
    )


def _bias_at_usual_temperature() -> pl.Expr:
    """The day of a swap mixes two modules."""
    warming_c = col("temperature_mean_c") - col("temperature_mean_c").median().over("module")
    by_heat_ma = col("bias_slope_ma_per_c").median().over("module") * warming_c
    bias_ma = col("bias_mean_ma") - by_heat_ma.fill_null(0)
    return pl.when(col("day").ne_missing(col("swap_day")), bias_ma > 0).then(bias_ma)


def _bias_rise(lane: list[str]) -> pl.Expr:
    """Each module against its own start. The last one's may be older, so its forecast gives it."""
    bias_ma, rise_pct = col("bias_ma"), col("bias_rise_pct")
    is_last = col("module") == col("module").filter(bias_ma.is_not_null()).max().over(lane)
    by_forecast = bias_ma.last(ignore_nulls=True).over("module") / (1 + rise_pct / 100)
    first_days = bias_ma.drop_nulls().head(_BASELINE_DAYS).median().over("module")
    start_ma = pl.when(is_last, rise_pct > -100).then(by_forecast).otherwise(first_days)
    return 100 * (bias_ma / start_ma - 1)

"""One lane's signal by day, and how far it has moved from its own beginning."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import groupby, product
from statistics import median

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

    @property
    def before(self) -> float:
        first = next(iter(self.values))
        return median(y for day, y in self.values.items() if (day - first).days < _BASELINE_DAYS)

    @property
    def worsening(self) -> float:
        change = scaled(self.signal, self.now) - scaled(self.signal, self.before)
        return -change if self.signal in LOWER_IS_WORSE else change


def scaled(signal: str, value: float) -> float:
    """The value on the scale where equal steps matter equally: decades, for BER."""
    return math.log10(max(value, _BER_FLOOR)) if signal == "ber" else value


def series_of(readings: list[Row], lasers: list[Row]) -> list[Series]:
    """`readings` are one link's, by side, lane and day."""
    rises = {(laser["side"], laser["lane"]): laser["bias_rise_pct"] for laser in lasers}
    lanes = defaultdict(list)
    for row in readings:
        lanes[row["side"], row["lane"]].append(row)
    series = []
    for signal, (lane, rows) in product(SIGNALS, lanes.items()):
        if signal == "bias_rise_pct":
            values = _bias_rise(rows, rises.get(lane))
        else:
            values = {row["day"]: row[signal] for row in rows if row.get(signal) is not None}
        if values:
            series.append(Series(signal, *lane, values))
    return series


def _bias_rise(rows: list[Row], rise_pct: float | None) -> dict[date, float]:
    """Each module against its own start. The last one's may be older, so its forecast gives it."""
    lit = (row for row in rows if row["bias_ma"])
    by_module = [list(group) for _, group in groupby(lit, key=lambda row: row["swap_day"])]
    rises: dict[date, float] = {}
    for module_rows in by_module:
        bias_ma = [row["bias_ma"] for row in module_rows]
        start_ma = median(bias_ma[:_BASELINE_DAYS])
        if module_rows is by_module[-1] and rise_pct is not None and rise_pct > -100:
            start_ma = bias_ma[-1] / (1 + rise_pct / 100)
        rises |= {row["day"]: 100 * (row["bias_ma"] / start_ma - 1) for row in module_rows}
    return rises

"""Supply voltage and the user's own signals, which have no limits to be drawn against."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise
from statistics import median

from flapcast.publish.series import Series
from flapcast.queries.results import Row

_VOLTAGE_SPAN_V = 0.2
_SPAN_IN_STEPS = 12
_LEAST_RISES, _MOST_FALLS = 3, 0.1


@dataclass(frozen=True)
class OtherSignal(Series):
    """`signal` is a user's text."""

    of: str
    """module (for supply voltage), port or device."""
    per_day: bool = False
    """The values are a counter's daily rises."""

    @property
    def place(self) -> str:
        lane = f" lane {self.lane}" if self.lane else ""
        return self.side.upper() + (" device" if self.of == "device" else "") + lane

    @cached_property
    def span(self) -> float:
        """The least change that fills a chart's height, so that noise stays small."""
        if self.of == "module":
            return _VOLTAGE_SPAN_V
        steps = [abs(b - a) for a, b in pairwise(self.values.values())]
        return _SPAN_IN_STEPS * median(steps or [0]) or 0.01 * abs(self.before) or 1

    @cached_property
    def movement(self) -> float:
        return abs(self.now - self.before) / self.span

    def text(self, value: float) -> str:
        if self.of == "module":
            return f"{value:.2f} V"
        number = f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:z.3g}"
        return f"{number} a day" if self.per_day else number


def other_signal(row: Row) -> OtherSignal:
    rises = _daily_rises(row["days"], row["lasts"]) if row["of"] != "module" else {}
    values = rises or dict(zip(row["days"], row["means"], strict=True))
    return OtherSignal(row["name"], row["side"], row["lane"], values, row["of"], bool(rises))


def most_moved(signals: list[OtherSignal]) -> list[OtherSignal]:
    """Each signal's most moved lane at each end: voltage first, then those that moved most."""
    lanes = defaultdict(list)
    for each in signals:
        lanes[each.signal, each.side, each.of].append(each)
    chosen = (max(group, key=lambda each: each.movement) for group in lanes.values())
    return sorted(chosen, key=lambda each: (each.of != "module", -each.movement))


def _daily_rises(days: list[date], lasts: list[float]) -> dict[date, float]:
    """Empty unless they look like a count: whole numbers that rise, and fall only when cleared."""
    rises = {
        day: (after - before) / (day - previous).days
        for (previous, before), (day, after) in pairwise(zip(days, lasts, strict=True))
    }
    kept = {day: rise for day, rise in rises.items() if rise >= 0}
    rising = sum(rise > 0 for rise in kept.values()) >= _LEAST_RISES
    seldom_falls = len(rises) - len(kept) <= _MOST_FALLS * len(rises)
    return kept if rising and seldom_falls and all(last.is_integer() for last in lasts) else {}

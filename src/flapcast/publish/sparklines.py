"""A link's signals as lines of text, for the terminal."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from datetime import date

from flapcast.publish import wording
from flapcast.publish.other_signals import most_moved
from flapcast.publish.series import SIGNALS, scaled
from flapcast.publish.story import Story

_BLOCKS = "▁▂▃▄▅▆▇█"
_MOST_BLOCKS = 30
_NAME_WIDTH = 32
# The least change that fills a sparkline's height, so that a healthy lane's noise stays flat.
_SPANS = {"ber": 3, "rx_dbm": 3, "tx_dbm": 3, "bias_rise_pct": 10, "temperature_c": 15}


def sparklines(story: Story) -> Iterator[tuple[str, ...]]:
    """Name, course, first and last value of each signal, in each end's most worsened lane."""
    for signal, name in SIGNALS.items():
        for side in story.sides:
            if not (lanes := story.lanes(signal, side)):
                continue
            worst = max(lanes, key=lambda series: series.worsening)
            values = {day: scaled(signal, value) for day, value in worst.values.items()}
            was, now = (wording.reading(value, signal) for value in (worst.before, worst.now))
            yield f"{name}, {worst.place}", _sparkline(story, values, _SPANS[signal]), was, now
    if len(risks := {row["as_of"]: row["p_flap_7d"] for row in story.risk_history}) > 1:
        was, now = (wording.percent(risks[day]) for day in (min(risks), max(risks)))
        yield "7-day risk", _sparkline(story, risks, 1, floor=0), was, now
    flaps = story.by_day("flap")
    yield "Flaps", _sparkline(story, flaps, 1, floor=0), "", f"{flaps.total():,} in all"


def other_sparklines(story: Story) -> Iterator[tuple[str, ...]]:
    """The same for supply voltage and the user's own signals."""
    for each in most_moved(story.other_signals):
        course = _sparkline(story, each.values, each.span)
        name = textwrap.fill(f"{each.signal}, {each.place}", _NAME_WIDTH)
        yield name, course, each.text(each.before), each.text(each.now)


def _sparkline(
    story: Story, values: Mapping[date, float], span: float, floor: float | None = None
) -> str:
    """A block for each day, or for the highest of several days; a dot where there is no value."""
    days = (story.until - story.since).days + 1
    step = math.ceil(days / _MOST_BLOCKS)
    low = min(values.values()) if floor is None else floor
    span = max(span, max(values.values(), default=low) - low)
    blocks = ["·"] * math.ceil(days / step)
    for day, value in sorted(values.items(), key=lambda item: item[1]):
        place = min((day - story.since).days, days - 1) // step
        blocks[place] = _BLOCKS[round((value - low) / span * (len(_BLOCKS) - 1))]
    return "".join(blocks)

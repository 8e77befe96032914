"""What a story's charts hold: each direction of light, from laser to receiver. charts.js draws it.

An x is a day, counted from `as_of`. A y is on the signal's `scaled` axis.
"""

from datetime import date
from operator import sub
from typing import Any, NamedTuple

import numpy as np

from flapcast.physics import fec
from flapcast.publish.report.svg import lane_style
from flapcast.publish.series import Series, decades, scaled
from flapcast.publish.story import Story
from flapcast.publish.wording import reading

Json = dict[str, Any]

_AHEAD_DAYS, _FORECAST_POINTS = 21, 16


class _Panel(NamedTuple):
    signal: str
    title: str
    at_sender: bool
    height: int
    level_name: str
    step: float
    """Readings are rounded to this, which is about a pixel."""


_PANELS = (
    _Panel("ber", "Pre-FEC BER at the receiver", False, 96, "limit", 0.1),
    _Panel("rx_dbm", "Rx power, dBm", False, 62, "alarm", 0.1),
    _Panel("tx_dbm", "Tx power at the sender, dBm", True, 52, "alarm", 0.1),
    _Panel("bias_rise_pct", "Laser bias rise at the sender, %", True, 52, "end of life", 0.5),
)


def chart_data(story: Story, levels: dict[str, float]) -> Json | None:
    """A chart for each direction with readings; one of flaps alone where neither has any."""
    directions = []
    for sender, receiver in ("az", "za") if story.sides == "az" else ("aa",):
        panels = [
            _panel(story, panel, lanes, levels[panel.signal])
            for panel in _PANELS
            if (lanes := story.lanes(panel.signal, sender if panel.at_sender else receiver))
        ]
        caption = f"{story.end(sender)} → {story.end(receiver)}" if sender != receiver else ""
        if panels:
            directions.append({"caption": caption, "panels": panels})
    if not (directions or story.events):
        return None
    return {
        "asOf": story.as_of,
        "first": _x(story, story.since) - 1,
        "last": _AHEAD_DAYS if story.crossings else 1,
        "repairs": [_x(story, row["ts"].date()) for row in story.repairs],
        "flaps": [(_x(story, day), count) for day, count in story.by_day("flap").items()],
        "planned": [_x(story, day) for day in story.by_day("planned")],
        "directions": directions or [{"caption": "", "panels": []}],
    }


def _panel(story: Story, panel: _Panel, lanes: list[Series], level: float) -> Json:
    return {
        "signal": panel.signal,
        "title": panel.title,
        "height": panel.height,
        "step": panel.step,
        "level": round(scaled(panel.signal, level), 2),
        "levelName": f"{panel.level_name} {reading(level, panel.signal)}",
        "lanes": [_lane(story, series, panel.step, level) for series in lanes],
    }


def _lane(story: Story, series: Series, step: float, level: float) -> Json:
    """`changes` are in steps, each from the reading before; null is a day without one."""
    start, signal = story.as_of.toordinal(), series.signal
    first_day = next(iter(series.values)).toordinal()
    values = series.values.values()
    steps = [round(y / step) for y in (map(decades, values) if signal == "ber" else values)]
    changes: list[int | None] = list(map(sub, steps, [0, *steps]))
    if (length := series.last_day.toordinal() - first_day + 1) > len(steps):
        by_day = dict(zip(map(date.toordinal, series.values), changes, strict=True))
        changes = list(map(by_day.get, range(first_day, first_day + length)))
    days = story.crossings.get((signal, series.side, series.lane))
    return {
        "style": lane_style(series.lane),
        "x": first_day - start,
        "changes": changes,
        "forecast": days and _forecast(story, series, level, days),
    }


def _forecast(story: Story, series: Series, level: float, days: list[float]) -> list[list[float]]:
    """The x of points from the last reading on; then paths that reach the level on those `days`."""
    start = _x(story, series.last_day)
    ahead = np.linspace(start, _AHEAD_DAYS, _FORECAST_POINTS)
    progress = ((ahead - start) / (np.array(days)[:, None] - start)).clip(max=1)
    if series.signal == "ber":  # An eye closes steadily in Q, so BER's path bends.
        now_q, limit_q = fec.q_from_ber([10 ** scaled("ber", series.now), level])
        paths = np.log10(fec.ber_from_q(now_q + progress * (limit_q - now_q)))
    else:
        paths = series.now + progress * (level - series.now)
    return list(np.vstack([ahead, paths]).round(2).tolist())


def _x(story: Story, day: date) -> int:
    return (day - story.as_of).days

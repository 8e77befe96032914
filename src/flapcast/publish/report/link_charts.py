"""A link's story in pictures: each direction of light, from laser to receiver, on one time axis."""

import math
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from flapcast.physics import fec
from flapcast.publish.report.strip import Strip
from flapcast.publish.report.svg import WIDTH_PT, inline, new_figure
from flapcast.publish.series import Series, scaled
from flapcast.publish.story import Story
from flapcast.publish.wording import reading

_DASHES = ((), (5, 2), (1.5, 1.5), (6, 1.5, 1.5, 1.5))
_AHEAD_DAYS = 21
_TITLE_PT, _AXIS_PT, _LEFT_PT, _RIGHT_PT, _FLAPS_PT = 26, 22, 42, 12, 34


@dataclass(frozen=True)
class _Panel:
    signal: str
    title: str
    at_sender: bool
    height_pt: int
    level_name: str


_PANELS = (
    _Panel("ber", "Pre-FEC BER at the receiver", False, 96, "limit"),
    _Panel("rx_dbm", "Rx power, dBm", False, 62, "alarm"),
    _Panel("tx_dbm", "Tx power at the sender, dBm", True, 52, "alarm"),
    _Panel("bias_rise_pct", "Laser bias rise at the sender, %", True, 52, "end of life"),
)


@dataclass(frozen=True)
class Direction:
    sender: str
    receiver: str
    svg: Markup


def lane_style(lane: int | None) -> tuple[str, tuple[float, ...]]:
    """Lanes differ in dash as well as in colour."""
    return (f"lane{(lane - 1) % 8 + 1}", _DASHES[(lane - 1) % 4]) if lane else ("ink", ())


def draw_story(story: Story, levels: dict[str, float]) -> list[Direction]:
    """One chart for each direction with readings; one of flaps alone where neither has any."""
    charts = []
    for sender, receiver in [("a", "z"), ("z", "a")] if story.sides == "az" else [("a", "a")]:
        panels = {
            panel: lanes
            for panel in _PANELS
            if (lanes := story.lanes(panel.signal, sender if panel.at_sender else receiver))
        }
        if panels:
            charts.append(Direction(sender, receiver, _draw(story, panels, levels)))
    if story.events and not charts:
        return [Direction("a", "a", _draw(story, {}, levels))]
    return charts


def _draw(story: Story, panels: dict[_Panel, list[Series]], levels: dict[str, float]) -> Markup:
    heights = np.array([*(panel.height_pt for panel in panels), _FLAPS_PT])
    depths = np.cumsum(heights + _TITLE_PT)
    figure = new_figure(depths[-1] + _AXIS_PT)
    boxes = (
        Bbox.from_bounds(_LEFT_PT, bottom, WIDTH_PT - _LEFT_PT - _RIGHT_PT, height)
        for bottom, height in zip(depths[-1] + _AXIS_PT - depths, heights, strict=True)
    )
    first, last = _x(story, story.since) - 1, _AHEAD_DAYS if story.crossings else 1

    def next_strip(low: float, high: float) -> Strip:
        strip = Strip(next(boxes), Bbox.from_extents(first, low, last, high))
        figure.artists.append(strip)
        if story.crossings:
            strip.area([0, last], low, high, "muted", alpha=0.08)
        if repairs := {_x(story, row["ts"].date()): high for row in story.repairs}:
            strip.posts(repairs, "accent", dashes=(2, 2))
        return strip

    for panel, lanes in panels.items():
        level = levels[panel.signal]
        _draw_signal(next_strip(*_range(story, panel.signal, level)), story, panel, lanes, level)
    _draw_flaps(next_strip(0, 1.1 * max(_by_day(story, "flap").values(), default=1)), story)
    return inline(figure)


def _range(story: Story, signal: str, level: float) -> tuple[float, float]:
    """Both directions share a scale, which darkness would flatten."""
    values = [level, *(y for each in story.lanes(signal) for y in each.values.values() if y > -40)]
    low, high = scaled(signal, min(values)), scaled(signal, max(values))
    margin = max(0.1 * (high - low), 0.6)
    return low - margin, high + margin


def _draw_signal(
    strip: Strip, story: Story, panel: _Panel, lanes: list[Series], level: float
) -> None:
    signal, (low, high) = panel.signal, strip.limits.intervaly
    ticks = MaxNLocator(4, integer=True, steps=[1, 2, 3, 5, 10]).tick_values(low, high)
    strip.grid({y: f"{'1e' * (signal == 'ber')}{y:zg}" for y in ticks if low <= y <= high})
    strip.title(panel.title, f"— {panel.level_name} {reading(level, signal)}")
    strip.levels([scaled(signal, level)], "alarm")
    for series in lanes:
        _draw_lane(strip, story, series)
        if days := story.crossings.get((signal, series.side, series.lane)):
            _draw_forecast(strip, story, series, level, days)


def _draw_lane(strip: Strip, story: Story, series: Series) -> None:
    """Days without a reading are gaps, and a reading between two gaps is a dot."""
    values = {_x(story, day): scaled(series.signal, y) for day, y in series.values.items()}
    days = range(min(values), max(values) + 1)
    colour, dashes = lane_style(series.lane)
    strip.line(days, [values.get(day, math.nan) for day in days], colour, 1.4, dashes)
    if alone := [day for day in values if day - 1 not in values and day + 1 not in values]:
        strip.diamonds(alone, [values[day] for day in alone], colour, size=1.5)


def _draw_forecast(
    strip: Strip, story: Story, series: Series, level: float, days: list[float]
) -> None:
    """Paths from the last reading that reach the level early, as expected, and late."""
    start, (colour, _) = _x(story, series.last_day), lane_style(series.lane)
    ahead = np.linspace(start, _AHEAD_DAYS, 16)
    early, likely, late = (_towards(series, level, (ahead - start) / (day - start)) for day in days)
    strip.area(ahead, early, late, colour, alpha=0.2)
    strip.line(ahead, likely, colour)


def _towards(series: Series, level: float, progress: fec.Floats) -> fec.Floats:
    """An eye closes steadily in Q, so BER's path bends."""
    progress = progress.clip(max=1)
    if series.signal != "ber":
        return series.now + progress * (level - series.now)
    now_q, limit_q = fec.q_from_ber([10 ** scaled("ber", series.now), level])
    return np.log10(fec.ber_from_q(now_q + progress * (limit_q - now_q)))


def _draw_flaps(strip: Strip, story: Story) -> None:
    flaps, planned = _by_day(story, "flap"), _by_day(story, "planned")
    most = max(flaps.values(), default=1)
    strip.grid({most: str(most)})
    strip.title("Flaps a day")
    strip.posts(flaps, "ink", width=3.5)
    strip.diamonds(list(planned), most / 2, "muted", size=3.5)
    first, last = map(int, strip.limits.intervalx)
    step = 14 * math.ceil((last - first) / 84)
    dates = {x: story.as_of + timedelta(x) for x in range(first + 1, last) if x % step == 0}
    strip.label_x({x: f"{day.day} {day:%b}" for x, day in dates.items()})


def _by_day(story: Story, kind: str) -> dict[int, float]:
    return {_x(story, day): count for day, count in story.by_day(kind).items()}


def _x(story: Story, day: date) -> int:
    return (day - story.as_of).days

"""A link's story in pictures: each direction of light, from laser to receiver, on one time axis."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from flapcast.physics import fec
from flapcast.publish.report.svg import COLOURS, WIDTH_PT, inline, new_figure
from flapcast.queries.results import Row
from flapcast.queries.series import Series, scaled
from flapcast.queries.story import Story
from flapcast.queries.wording import reading

DASHES = ((1, 0), (4, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2))
"""Lanes differ in dash as well as colour."""

_AHEAD_DAYS = 21
_TITLE_PT, _AXIS_PT, _LEFT_PT, _RIGHT_PT, _FLAPS_PT = 26, 22, 42, 6, 34
_WORK = ("clean", "reseat", "replace_module", "replace_fiber", "new_module")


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


def draw_story(story: Story, levels: dict[str, float], name: str) -> list[Direction]:
    """One chart for each direction with readings; one of flaps alone where neither has any."""
    charts = []
    for sender, receiver in ("az", "za") if story.sides == "az" else ("aa",):
        panels = {
            panel: lanes
            for panel in _PANELS
            if (lanes := story.lanes(panel.signal, sender if panel.at_sender else receiver))
        }
        if panels:
            charts.append(Direction(sender, receiver, _draw(story, panels, levels, name + sender)))
    return charts or [Direction("a", "a", _draw(story, {}, levels, name))]


def _draw(
    story: Story, panels: dict[_Panel, list[Series]], levels: dict[str, float], name: str
) -> Markup:
    heights = [*(panel.height_pt for panel in panels), _FLAPS_PT]
    total = sum(heights) + _TITLE_PT * len(heights) + _AXIS_PT
    figure = new_figure(total)
    span = (_x(story, story.since) - 1, _AHEAD_DAYS if _forecasts(story) else 1)
    work = [_x(story, row["ts"].date()) for row in story.happenings if row["kind"] in _WORK]
    top = total
    for panel, height in zip([*panels, None], heights, strict=True):
        top -= _TITLE_PT + height
        box = (_LEFT_PT / WIDTH_PT, top / total, 1 - (_LEFT_PT + _RIGHT_PT) / WIDTH_PT)
        axes = figure.add_axes((*box, height / total), xlim=span, xticks=[])
        axes.grid(axis="y")
        for day in sorted(set(work)):
            axes.axvline(day, color=COLOURS["accent"], linewidth=1, dashes=(2, 2))
        if span[1] > 1:
            axes.axvspan(0, span[1], color=COLOURS["muted"], alpha=0.08, linewidth=0)
        if panel:
            _draw_signal(axes, story, panel, panels[panel], levels[panel.signal])
        else:
            _draw_flaps(axes, story)
            _label_days(axes, story.as_of)
    return inline(figure, name)


def _draw_signal(
    axes: Axes, story: Story, panel: _Panel, lanes: list[Series], level: float
) -> None:
    signal, limit = panel.signal, scaled(panel.signal, level)
    # Both directions share a scale, which darkness would flatten.
    seen = [scaled(signal, y) for each in story.lanes(signal) for y in each.values.values()]
    low, high = min(limit, *(y for y in seen if y > -40)), max(limit, *seen)
    margin = max(0.1 * (high - low), 0.3)
    axes.set(ylim=(low - margin, high + margin), title=panel.title)
    ticks = MaxNLocator(3, integer=True, min_n_ticks=1).tick_values(low - margin, high + margin)
    shown = [tick for tick in ticks if low - margin <= tick <= high + margin]
    axes.set_yticks(shown, [f"{'1e' * (signal == 'ber')}{tick:zg}" for tick in shown])
    axes.axhline(limit, color=COLOURS["alarm"], linewidth=1)
    label = f"— {panel.level_name} {reading(level, signal)}"
    axes.set_title(label, loc="right", color=COLOURS["alarm"], size=11)
    for series in lanes:
        _draw_lane(axes, story, series, floor=low - margin / 2)
        if days := _forecasts(story).get((signal, series.side, series.lane)):
            _draw_forecast(axes, story, series, level, days)


def _draw_lane(axes: Axes, story: Story, series: Series, floor: float) -> None:
    """Days without a reading are gaps, and a reading between two gaps is a dot."""
    values = {_x(story, day): scaled(series.signal, y) for day, y in series.values.items()}
    days = range(min(values), max(values) + 1)
    alone = [n for n, day in enumerate(days) if day - 1 not in values and day + 1 not in values]
    axes.plot(
        days,
        np.maximum([values.get(day, math.nan) for day in days], floor),
        color=_colour(series),
        dashes=DASHES[((series.lane or 1) - 1) % len(DASHES)],
        marker="." if alone else "",
        markevery=alone,
    )


def _draw_forecast(
    axes: Axes, story: Story, series: Series, level: float, days: list[float | None]
) -> None:
    """Paths from the last reading that reach the level early, as expected, and late."""
    start = _x(story, series.last_day)
    ahead = np.linspace(start, _AHEAD_DAYS, 16)
    early, likely, late = (
        _towards(series, level, (ahead - start) / ((math.inf if day is None else day) - start))
        for day in days
    )
    axes.fill_between(ahead, early, late, color=_colour(series), alpha=0.2, linewidth=0)
    axes.plot(ahead, likely, color=_colour(series), linewidth=1)


def _towards(series: Series, level: float, progress: fec.Floats) -> fec.Floats:
    """An eye closes steadily in Q, so BER's path bends."""
    progress = progress.clip(max=1)
    if series.signal != "ber":
        return series.now + progress * (level - series.now)
    now_q, limit_q = fec.q_from_ber([10 ** scaled("ber", series.now), level])
    return np.log10(fec.ber_from_q(now_q + progress * (limit_q - now_q)))


def _draw_flaps(axes: Axes, story: Story) -> None:
    flaps, planned = (
        Counter(_x(story, row["ts"].date()) for row in story.happenings if row["kind"] == kind)
        for kind in ("flap", "planned")
    )
    most = max(flaps.values(), default=1)
    axes.set(title="Flaps a day", ylim=(0, most * 1.1), yticks=[most])
    axes.vlines(list(flaps), 0, list(flaps.values()), color=COLOURS["ink"], linewidth=3.5)
    axes.plot(list(planned), [most / 5] * len(planned), "o", color=COLOURS["muted"], mfc="none")


def _label_days(axes: Axes, as_of: date) -> None:
    first, last = (int(end) for end in axes.get_xlim())
    step = 14 * math.ceil((last - first) / 84)
    days = [day for day in range(first + 1, last - 2) if day % step == 0]
    dates = [as_of + timedelta(day) for day in days]
    axes.set_xticks(days, [f"{day.day} {day:%b}" for day in dates])


def _forecasts(story: Story) -> dict[tuple[str, str, int | None], list[float | None]]:
    def crossings(signal: str, rows: list[Row], column: str) -> dict:
        return {
            (signal, row["side"], row["lane"]): [row[column + end] for end in ("_low", "", "_high")]
            for row in rows
            if row[column]
        }

    return crossings("ber", story.ber_forecasts, "days_to_limit") | crossings(
        "bias_rise_pct", story.laser_forecasts, "days_to_eol"
    )


def _colour(series: Series) -> str:
    return COLOURS[f"lane{(series.lane - 1) % 8 + 1}" if series.lane else "ink"]


def _x(story: Story, day: date) -> int:
    return (day - story.as_of).days

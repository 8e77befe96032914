"""A module's life in pictures. They are drawn here, as a vendor's mail may run no scripts."""

import math
from collections import Counter
from datetime import date
from typing import NamedTuple

import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from flapcast.policy.modules.evidence import ModuleEvidence
from flapcast.publish.report.svg import COLOURS, inline, lane_style, new_chart, page_style
from flapcast.publish.series import scaled
from flapcast.tables.inputs import NO_LIGHT_DBM

_FEW_DAYS = 10
_SIGNALS = {
    "tx_dbm": ("Tx power, dBm", 3),
    "bias_ma": ("Laser bias, mA", 2),
    "rx_dbm": ("Rx power, dBm", 3),
    "ber": ("Pre-FEC BER at its receiver", 3),
    "peak_c": ("Highest temperature, °C", 10),
}
"""Each one's title, and the least range of its axis."""


class Chart(NamedTuple):
    title: str
    svg: Markup
    dark_lanes: list[int]
    """Those that had days without light, which the chart leaves out."""


def draw_module(module: ModuleEvidence) -> list[Chart]:
    charts, lit = [], pl.col("value") > NO_LIGHT_DBM
    with page_style():
        for signal, (title, least_range) in _SIGNALS.items():
            if len(rows := module.readings.filter(signal=signal)):
                svg = _draw_signal(module, rows.filter(lit), signal, least_range)
                charts.append(Chart(title, svg, sorted(set(rows.filter("own", ~lit)["lane"]))))
        return [*charts, Chart("Flaps a day", _draw_flaps(module), [])] if charts else []


def _draw_signal(module: ModuleEvidence, rows: pl.DataFrame, signal: str, least: float) -> Markup:
    axes = _axes(module)
    for (_, lane, own), series in rows.group_by("port", "lane", "own", maintain_order=True):
        colour, dashes = lane_style(None if signal == "peak_c" else lane)
        values = {day.toordinal(): scaled(signal, y) for day, y in series["day", "value"].rows()}
        days = range(min(values), max(values) + 1)
        axes.plot(
            days,
            [values.get(day, math.nan) for day in days],
            color=COLOURS[colour],
            dashes=dashes,
            alpha=1 if own else 0.55,
            marker="." if len(values) < max(_FEW_DAYS, len(days) / 2) else "",
        )
    low, high = axes.get_ylim()
    margin = max(least - (high - low), 0) / 2
    axes.set_ylim(low - margin, high + margin)
    axes.yaxis.set_major_formatter(lambda y, _: f"{'1e' * (signal == 'ber')}{y:zg}")
    return inline(axes)


def _draw_flaps(module: ModuleEvidence) -> Markup:
    axes = _axes(module)
    flaps = Counter(ts.toordinal() for ts in module.flaps["down_ts"])
    axes.vlines(list(flaps), 0, list(flaps.values()), color=COLOURS["ink"], linewidth=2.5)
    axes.set_ylim(0, 1.1 * max(flaps.values(), default=1))
    return inline(axes)


def _axes(module: ModuleEvidence) -> Axes:
    """All share their days, and shade those after the module's last."""
    axes, days = new_chart(), module.readings["day"]
    first, last = days[0].toordinal() - 1, days[-1].toordinal() + 2
    ticks = range(first + 1, last - 1, (last - first) // 4 + 1)
    axes.set_xticks(ticks, ["{0.day} {0:%b}".format(date.fromordinal(tick)) for tick in ticks])
    axes.set_xlim(first, last)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    if len(later := module.readings.filter(own=False)):
        began = later["day"][0].toordinal() - 1
        axes.axvspan(began, last, color=COLOURS["muted"], alpha=0.12, linewidth=0)
    return axes

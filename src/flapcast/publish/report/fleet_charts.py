"""The fleet's flap rate, flapping share and BER in pictures."""

from datetime import timedelta

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from flapcast.physics.reliability import measured_rate
from flapcast.publish.report.svg import COLOURS, inline, new_chart
from flapcast.queries.results import Row

# What the makers of scale-up optics aim for.
TARGET_FLAPPING_SHARE = 0.01
TARGET_BER_DECADE = -9


def draw_flap_fit(weeks: list[Row]) -> Markup:
    axes = new_chart()
    rates = [measured_rate(week["episodes"], week["link_hours"]) for week in weeks]
    fit, low, high = zip(*rates, strict=True)
    places = _label_weeks(axes, weeks)
    axes.vlines(places, low, high, color=COLOURS["accent"], alpha=0.3, linewidth=7)
    axes.plot(places, fit, "o-", color=COLOURS["accent"], markersize=4)
    axes.set_ylim(0, max(high) * 1.1)
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    return inline(axes)


def draw_flapping_share(weeks: list[Row]) -> Markup:
    axes = new_chart()
    shares = [week["flapping_links"] / week["links"] for week in weeks]
    axes.bar(_label_weeks(axes, weeks), shares, width=0.6, color=COLOURS["accent"])
    axes.axhline(TARGET_FLAPPING_SHARE, color=COLOURS["alarm"])
    axes.set_ylim(0, max(*shares, TARGET_FLAPPING_SHARE) * 1.15)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _name_target(axes, f"— target {TARGET_FLAPPING_SHARE:.0%}")
    return inline(axes)


def draw_ber_decades(links_by_decade: dict[int, int]) -> Markup:
    axes = new_chart()
    decades, links = list(links_by_decade), list(links_by_decade.values())
    axes.bar([decade + 0.5 for decade in decades], links, width=0.85, color=COLOURS["accent"])
    axes.axvline(TARGET_BER_DECADE, color=COLOURS["alarm"])
    ticks = range(-15, max(*decades, -4) + 2, 3)
    axes.set_xticks(ticks, [f"1e{tick}" for tick in ticks])
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    _name_target(axes, f"— target 1e{TARGET_BER_DECADE}")
    return inline(axes)


def _label_weeks(axes: Axes, weeks: list[Row]) -> list[int]:
    """Each week's place on the axis, where it is named for its last day."""
    last = weeks[-1]["end_ts"]
    places = [(week["end_ts"] - last).days // 7 for week in weeks]
    first = min(places[0], -3)
    ticks = range(0, first - 1, -(1 - first // 5))
    days = [last + timedelta(weeks=tick, days=-1) for tick in ticks]
    axes.set_xticks(ticks, [f"{day.day} {day:%b}" for day in days])
    axes.set_xlim(first - 0.6, 0.6)
    return places


def _name_target(axes: Axes, label: str) -> None:
    axes.set_title(label, loc="right", color=COLOURS["alarm"], size=11)

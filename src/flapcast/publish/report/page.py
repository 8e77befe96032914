"""Gathers what the page says, and fills in its template."""

from dataclasses import dataclass
from functools import cache
from inspect import getmembers, isfunction
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from flapcast.enums import Status
from flapcast.physics.profiles import find_profile, load_profiles
from flapcast.physics.reliability import measured_rate
from flapcast.publish import wording
from flapcast.publish.database import open_results
from flapcast.publish.other_signals import OtherSignal, most_moved
from flapcast.publish.report import fleet_charts
from flapcast.publish.report.alarms import Alarm, alarm_levels, worst_alarms
from flapcast.publish.report.fleet_charts import TARGET_BER_DECADE
from flapcast.publish.report.link_charts import Direction, draw_story, lane_style
from flapcast.publish.report.signal_charts import draw_course
from flapcast.publish.report.svg import page_style
from flapcast.publish.series import SIGNALS
from flapcast.publish.sparklines import sparklines
from flapcast.publish.story import Story, stories
from flapcast.quality.freshness import stale_warnings
from flapcast.queries import fleet
from flapcast.queries.briefing import brief
from flapcast.queries.cost import costliest_links, recent_losses
from flapcast.queries.links import worst_links
from flapcast.queries.results import Results, Row
from flapcast.queries.track_record import track_record
from flapcast.settings import Settings
from flapcast.storage.atomic import replacing
from flapcast.storage.workspace import Workspace
from flapcast.text import cable_text, counted

# These bound the page's size and the time to draw it, however large the fleet.
LISTED_LINKS = 1000
STORY_LINKS = 120
CHART_BYTES = 2_500_000
SIGNAL_ROWS = 2000

_STORY_DAYS = 42
_SIGNALS_SHOWN = 8
_FLEET_WEEKS = 12
_RANKED = 8
_COHORTS = 4


@dataclass(frozen=True)
class StoryView:
    """A link's story, ready to show."""

    anchor: str
    story: Story
    alarms: list[Alarm]
    charts: list[Direction]
    signals: list[OtherSignal]
    folded_signals: list[OtherSignal]
    signals_left_out: int


def write_report(workspace: Workspace, target: Path) -> None:
    with open_results(workspace) as results, page_style():
        links = worst_links(results, LISTED_LINKS)
        page = _template().render(
            brief=brief(results),
            stale=stale_warnings(workspace, results.run["as_of"]),
            links=links,
            story_views=_story_views(results, links, workspace.settings),
            fleet=_fleet_view(results),
            record=track_record(results),
        )
    with replacing(target) as draft:
        draft.write_text(page, encoding="utf-8")


def _story_views(results: Results, links: list[Row], settings: Settings) -> dict[str, StoryView]:
    profiles = load_profiles(settings)
    flagged = [link for link in links if link["status"] != Status.OK or link["action"]]
    story_views, spent, signal_rows = {}, 0, 0
    for number, story in enumerate(stories(results, flagged[:STORY_LINKS], _STORY_DAYS)):
        levels = alarm_levels(story, find_profile(profiles, story.link["profile"]), settings)
        charts = draw_story(story, levels) if spent < CHART_BYTES else []
        spent += sum(len(chart.svg) for chart in charts)
        alarms = worst_alarms(story, levels)
        signals = most_moved(story.other_signals)
        shown, rest = signals[:_SIGNALS_SHOWN], signals[_SIGNALS_SHOWN:]
        folded = rest if signal_rows < SIGNAL_ROWS else []
        signal_rows += len(folded)
        story_views[story.link["link_id"]] = StoryView(
            f"story-{number}", story, alarms, charts, shown, folded, len(rest) - len(folded)
        )
    return story_views


def _fleet_view(results: Results) -> dict[str, Any]:
    weeks = fleet.flap_rates(results, days=7, periods=_FLEET_WEEKS)
    decades = fleet.links_by_ber_decade(results)
    return {
        "places": fleet.risk_by_place(results, _RANKED),
        "jobs": recent_losses(results),
        "costliest": costliest_links(results, _RANKED),
        "cohorts": fleet.worst_cohorts(results, _COHORTS),
        "weeks": weeks,
        "rate": weeks and measured_rate(weeks[-1]["episodes"], weeks[-1]["link_hours"]),
        "fit_chart": weeks and fleet_charts.draw_flap_fit(weeks),
        "flapping_chart": weeks and fleet_charts.draw_flapping_share(weeks),
        "ber_links": sum(decades.values()),
        "clean_links": sum(decades[each] for each in decades if each < TARGET_BER_DECADE),
        "ber_chart": decades and fleet_charts.draw_ber_decades(decades),
    }


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= dict(getmembers(wording, isfunction)) | {
        "counted": counted,
        "course": draw_course,
        "day": "{0.day} {0:%b}".format,
        "number": "{:,.0f}".format,
        "sparklines": sparklines,
    }
    templates.globals |= {"lane_style": lane_style, "SIGNALS": SIGNALS, "STATUSES": list(Status)}
    templates.globals["cable_text"] = cable_text
    return templates.get_template("report.html")

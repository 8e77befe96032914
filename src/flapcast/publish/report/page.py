"""Gathers what the morning report says, and fills in its template."""

from pathlib import Path
from typing import Any

from flapcast.executor import Executor
from flapcast.physics.reliability import measured_rate
from flapcast.publish.database import open_results
from flapcast.publish.report import fleet_charts
from flapcast.publish.report.fleet_charts import TARGET_BER_DECADE
from flapcast.publish.report.link_data import filter_choices, packed_links, packed_stories
from flapcast.publish.report.rendering import write_page
from flapcast.publish.report.svg import page_style
from flapcast.quality.freshness import stale_warnings
from flapcast.queries import fleet
from flapcast.queries.briefing import brief
from flapcast.queries.cost import costliest_links, recent_losses
from flapcast.queries.links import worst_links
from flapcast.queries.results import Results, Row
from flapcast.queries.track_record import track_record
from flapcast.storage.workspace import Workspace

# These bound the page's size and the time to write it, however large the fleet.
LISTED_LINKS = 200_000
WORK_LINKS = 5000

_FLEET_WEEKS = 12
_RANKED = 8
_COHORTS = 4


def write_report(workspace: Workspace, target: Path, executor: Executor = map) -> None:
    with open_results(workspace) as results, page_style():
        links, briefing = worst_links(results, LISTED_LINKS), brief(results)
        write_page(
            "report.html",
            target,
            brief=briefing,
            simulated=results.run["simulated"],
            stale=stale_warnings(workspace, results.run["as_of"]),
            work=_by_fault(briefing["to_do"][:WORK_LINKS]),
            listed=len(links),
            choices=filter_choices(links),
            links=packed_links(links),
            stories=packed_stories(results, links, workspace.settings, executor),
            fleet=_fleet_view(results),
            record=track_record(results),
        )


def _by_fault(to_do: list[Row]) -> list[list[Row]]:
    """Links that share a fault and an instruction are one item."""
    items: dict[tuple[str, ...], list[Row]] = {}
    for row in to_do:
        same = row["step"], row["instruction"], row["shared_fault"] or row["link_id"]
        items.setdefault(same, []).append(row)
    return list(items.values())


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

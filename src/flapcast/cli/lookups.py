"""The commands that read what is published: top, show, status and sql."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import click

from flapcast.cli.options import days_option, one_of, output_option, workspace_option
from flapcast.cli.output import print_records, print_rows, say
from flapcast.enums import Action, Cause, Status

if TYPE_CHECKING:
    from flapcast.publish.story import Story
    from flapcast.storage.workspace import Workspace

_DETAILS: "dict[str, Callable[[Story], object]]" = {
    "signals": lambda story: [vars(series) for series in story.series],
    "other_signals": lambda story: [asdict(series) for series in story.other_signals],
    "ber_forecast": attrgetter("ber_forecasts"),
    "laser_forecast": attrgetter("laser_forecasts"),
    "modules": attrgetter("modules"),
    "history": attrgetter("events"),
    "repairs": attrgetter("repairs"),
    "killed_jobs": attrgetter("killed_jobs"),
}


@click.command()
@click.option("-n", "--limit", type=click.IntRange(0), default=20, help="How many; 0 for all.")
@click.option("--status", type=one_of(Status), multiple=True, help="Only this status.")
@click.option("--cause", type=one_of(Cause), multiple=True, help="Only this cause.")
@click.option("--action", type=one_of(Action), help="Only links with this advice.")
@click.option("--device", help="Only links with an end on this device; * matches anything.")
@click.option("--pod", help="Only this pod.")
@click.option("--plane", help="Only this plane or rail.")
@click.option("--rack", help="Only this rack.")
@click.option("--min-risk", type=click.FloatRange(0, 1), help="Only from this 7-day probability.")
@output_option
@workspace_option
def top(limit: int, output: str, workspace: "Workspace", **filters: object) -> None:
    """List the links most likely to flap."""

    given = {name: value for name, value in filters.items() if value not in (None, ())}
    print_top(workspace, limit, output, given)


def print_top(workspace: "Workspace", limit: int, output: str, filters: dict[str, object]) -> None:
    from flapcast.publish.database import connect
    from flapcast.quality.freshness import warn_if_stale
    from flapcast.queries.links import ranking_sql

    with connect(workspace) as db:
        query = ranking_sql(list(filters), brief=output == "table")
        result = db.sql(query, params={**filters, "limit": limit or None})
        rows = result.fetchall()
        [(as_of, links)] = db.execute("SELECT max(as_of), count(*) FROM risk").fetchall()
        print_rows(result.columns, rows, output)
    if not links:
        say("No link has been scored yet. `flapcast run` does that.")
        return
    kind = "simulated links" if workspace.simulated_mark.exists() else "links"
    say(f"{len(rows):,} of {links:,} {kind}, as of {as_of}.")
    warn_if_stale(workspace, as_of)


@click.command()
@click.argument("link")
@days_option("How far back to look.")
@output_option
@workspace_option
def show(link: str, days: int, output: str, workspace: "Workspace") -> None:
    """Tell one link's story: its risk, advice, signals and history.

    LINK is a link_id, DEVICE:PORT or a module's serial. CSV gives the verdict as one row a link,
    and JSON adds the signals, modules and history to that row. A module that is in no port now
    gives its own record instead, with the status removed.
    """
    from flapcast.publish.database import open_results
    from flapcast.publish.story import read_stories
    from flapcast.publish.terminal import print_removed_module, print_story
    from flapcast.quality.freshness import warn_if_stale
    from flapcast.queries.links import find_links, link_columns, removed_module

    with open_results(workspace) as results:
        run, places = results.run, removed_module(results, link)
        blank = dict.fromkeys(link_columns(results) if places else ()) | {"as_of": run["as_of"]}
        found = (
            [] if places else list(read_stories(results, find_links(results, link), days).stories())
        )
    if places and output == "table":
        print_removed_module(places, run["simulated"])
    elif places:
        print_records([blank | _removed(places, output == "json")], output)
    elif output == "table":
        for story in found:
            print_story(story, run["simulated"])
    else:
        rows = [story.link | (_details(story) if output == "json" else {}) for story in found]
        print_records(rows, output)
    warn_if_stale(workspace, run["as_of"])


def _removed(places: list[dict[str, Any]], in_detail: bool) -> dict[str, Any]:
    """It has a link's fields too, so that one program reads both."""
    last = places[0]
    row = last | {"status": "removed", "cause": last["last_cause"], "reasons": last["last_reasons"]}
    return row | (dict.fromkeys(_DETAILS, ()) | {"modules": places} if in_detail else {})


def _details(story: "Story") -> dict[str, Any]:
    return {name: read(story) for name, read in _DETAILS.items()}


@click.command()
@output_option
@workspace_option
def status(output: str, workspace: "Workspace") -> None:
    """Tell how the pipeline is doing: its runs, and each source's freshness and coverage."""
    from flapcast.publish.health import HealthCheck, check_health

    print_rows(HealthCheck._fields, check_health(workspace, datetime.now(UTC)), output)


@click.command()
@click.argument("query")
@output_option
@workspace_option
def sql(query: str, output: str, workspace: "Workspace") -> None:
    """Run a read-only QUERY on the published database; - reads it from standard input."""
    from flapcast.publish.database import connect, explaining_sql

    with connect(workspace) as db, explaining_sql():
        result = db.sql(sys.stdin.read() if query == "-" else query)
        if result is not None:
            print_rows(result.columns, result.fetchall(), output)

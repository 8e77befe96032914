"""`flapcast show`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flapcast.cli.options import output_option, workspace_option
from flapcast.cli.output import print_rows

if TYPE_CHECKING:
    from flapcast.queries.story import Story


@click.command()
@click.argument("link")
@click.option(
    "--days",
    type=click.IntRange(1, 3650),
    default=30,
    show_default=True,
    help="How far back to look.",
)
@output_option
@workspace_option
def show(link: str, days: int, output: str, root: Path) -> None:
    """Tell one link's story: its risk, advice, signals and history.

    LINK is a link_id, DEVICE:PORT or a module's serial. CSV gives the verdict as one row a link,
    and JSON adds the signals, modules and history to that row.
    """
    from flapcast.publish.database import connect
    from flapcast.publish.terminal import print_story
    from flapcast.quality.freshness import warn_if_stale
    from flapcast.queries.links import find_links
    from flapcast.queries.results import Results
    from flapcast.queries.story import stories
    from flapcast.storage.workspace import Workspace

    workspace = Workspace(root)
    with connect(workspace) as db:
        results = Results(db)
        found = stories(results, find_links(results, link), days)
        run = results.run
    if output == "table":
        for story in found:
            print_story(story, run["simulated"])
    else:
        rows = [story.link | (_details(story) if output == "json" else {}) for story in found]
        print_rows(list(rows[0]), [list(row.values()) for row in rows], output)
    warn_if_stale(workspace, run["as_of"])


def _details(story: "Story") -> dict[str, Any]:
    return {
        "signals": [vars(series) for series in story.series],
        "ber_forecast": story.ber_forecasts,
        "laser_forecast": story.laser_forecasts,
        "modules": story.modules,
        "history": story.events,
    }

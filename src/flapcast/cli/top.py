"""`flapcast top`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flapcast.cli.options import one_of, output_option, workspace_option
from flapcast.cli.output import print_rows, say
from flapcast.enums import Action, Cause, Status

if TYPE_CHECKING:
    from flapcast.storage.workspace import Workspace


@click.command()
@click.option(
    "-n", "--limit", type=click.IntRange(0), default=20, help="How many links; 0 for all."
)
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
def top(limit: int, output: str, root: Path, **filters: object) -> None:
    """List the links most likely to flap."""
    from flapcast.storage.workspace import Workspace

    given = {name: value for name, value in filters.items() if value not in (None, ())}
    print_top(Workspace(root), limit, output, given)


def print_top(workspace: "Workspace", limit: int, output: str, filters: dict[str, object]) -> None:
    from flapcast.publish.database import connect
    from flapcast.quality.freshness import warn_if_stale
    from flapcast.queries.ranking import ranking_sql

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

"""`flapcast top`."""

import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flapcast.cli.options import output_option, workspace_option
from flapcast.cli.output import print_rows, say

if TYPE_CHECKING:
    from flapcast.storage.workspace import Workspace

_STATUSES = ("ok", "watch", "at_risk", "down", "unknown")
_CAUSES = (
    "laser_aging",
    "ber_drift",
    "contamination",
    "fiber",
    "intermittent",
    "shared",
    "unknown",
)
_FILTERS = {
    "status": "list_contains($status, status)",
    "cause": "list_contains($cause, cause)",
    "action": "action = $action",
    "device": "(lower(a_device) GLOB lower($device) OR lower(z_device) GLOB lower($device))",
    "pod": "pod = $pod",
    "plane": "plane = $plane",
    "rack": "rack = $rack",
    "min_risk": "p_flap_7d >= $min_risk",
}
_RANKED = """
FROM (
    SELECT risk.*, action, held_by, repair, pod, plane, rack
    FROM risk LEFT JOIN recommendations USING (link_id) LEFT JOIN fleet USING (link_id)
)
"""
_ON_SCREEN = """
rank, link_id, status, printf('%.1f%%', 100 * p_flap_7d) AS risk_7d, cause,
concat_ws(', held by ', action, held_by) AS advice, split_part(reasons, '; ', 1) AS reason
"""

log = logging.getLogger(__name__)


@click.command()
@click.option(
    "-n", "--limit", type=click.IntRange(0), default=20, help="How many links; 0 for all."
)
@click.option("--status", type=click.Choice(_STATUSES), multiple=True, help="Only this status.")
@click.option("--cause", type=click.Choice(_CAUSES), multiple=True, help="Only this cause.")
@click.option(
    "--action",
    type=click.Choice(["quarantine", "dampen", "watch", "release"]),
    help="Only links with this advice.",
)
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
    from flapcast.quality.freshness import newest_rows, staleness

    columns = _ON_SCREEN if output == "table" else "*"
    wanted = " AND ".join(["true", *(_FILTERS[name] for name in filters)])
    with connect(workspace) as db:
        query = f"SELECT {columns} {_RANKED} WHERE {wanted} ORDER BY rank LIMIT $limit"
        result = db.sql(query, params={**filters, "limit": limit or None})
        rows = result.fetchall()
        [(as_of, links)] = db.execute("SELECT max(as_of), count(*) FROM risk").fetchall()
        print_rows(result.columns, rows, output)
    if not links:
        say("No link has been scored yet. `flapcast run` does that.")
    elif workspace.simulated_mark.exists():
        say(f"{len(rows):,} of {links:,} simulated links, as of {as_of}.")
    else:
        say(f"{len(rows):,} of {links:,} links, as of {as_of}.")
        for complaint in staleness(newest_rows(workspace.lake, as_of), datetime.now(UTC)):
            log.warning(complaint)

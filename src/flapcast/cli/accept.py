"""`flapcast accept`."""

import logging
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flapcast.cli.options import in_utc, output_option, time, to_option, workspace_option
from flapcast.cli.output import print_rows, say
from flapcast.enums import Acceptance
from flapcast.errors import NotAcceptedError
from flapcast.findings import joined
from flapcast.text import counted

if TYPE_CHECKING:
    from flapcast.storage.workspace import Workspace

log = logging.getLogger(__name__)


@click.command()
@click.option("--pod", help="Only the links of this pod; by default all.")
@click.option("--from", "since", type=time, help="Ignore what came before; UTC unless it says.")
@click.option(
    "--plan",
    multiple=True,
    type=click.Path(path_type=Path),
    help="An ingested file that holds the cabling plan; by default every table, and NetBox.",
)
@to_option
@output_option
@workspace_option
def accept(
    pod: str | None,
    since: datetime | None,
    plan: tuple[Path, ...],
    folder: Path | None,
    output: str,
    workspace: "Workspace",
) -> None:
    """Judge a new pod's burn-in, and write a punch list by rack.

    It reads all that has been ingested, today included, and needs no `run`. A repaired link is
    judged from its repair on. The table leaves out the links that pass; CSV and JSON have all.
    """
    from flapcast.links.loading import default_as_of
    from flapcast.pipeline.writing import update_rollups
    from flapcast.policy.acceptance.verdicts import judge_pod
    from flapcast.publish.report.punch_list import summary, write_punch_list
    from flapcast.quality.freshness import warn_if_stale

    update_rollups(workspace)
    judged = judge_pod(workspace, pod, since and in_utc(since), plan)
    simulated = workspace.simulated_mark.exists()
    files = write_punch_list(judged, folder or workspace.reports("accept"), simulated)
    worst_first = sorted(judged.links, key=lambda each: list(Acceptance).index(each.verdict))
    rows = [
        (each.link.link_id, each.verdict, joined(each.reasons) or None)
        for each in worst_first
        if each.verdict != Acceptance.PASS or output != "table"
    ]
    print_rows(("link_id", "verdict", "reasons"), rows, output)
    for caveat in judged.caveats:
        log.warning("%s", caveat)
    warn_if_stale(workspace, default_as_of(workspace))
    say(summary(judged) + " They are simulated." * simulated)
    say(f"Punch list: {' and '.join(map(str, files))}")
    if left := len(judged.links) - judged.count(Acceptance.PASS):
        raise NotAcceptedError(f"Not accepted, because of {counted(left, 'link')}.")

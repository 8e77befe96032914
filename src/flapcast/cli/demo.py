"""`flapcast demo`."""

import os
import shlex
from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flapcast.cli.lookups import print_top
from flapcast.cli.night import start_night
from flapcast.cli.options import prefect_option, workspace_at
from flapcast.cli.output import progress, say
from flapcast.errors import UsageError

if TYPE_CHECKING:
    from flapcast.storage.workspace import Workspace


@click.command()
@workspace_at("demo", help="The demo's own workspace.")
@prefect_option
def demo(workspace: "Workspace", prefect: bool) -> None:
    """Simulate a fleet, and run the night on it."""
    from flapcast.flows import server
    from flapcast.pipeline.request import Request
    from flapcast.simulate.demo import DAYS, LINKS, write_demo

    inputs = workspace.root / "simulated"
    with workspace.locked():
        start = _claim(workspace, DAYS)
        with progress(f"Simulating {DAYS} days of {LINKS} links into {inputs}"):
            write_demo(start, inputs)
        with server.server_starting() if prefect else nullcontext():
            _score_earlier_days(workspace, inputs)
    result = start_night(workspace, Request((inputs,)), prefect)
    say(f"{result.summary}\n\nThe worst links of the simulated fleet:")
    print_top(workspace, limit=10, output="table", filters={})
    where = f"-w {shlex.quote(os.path.relpath(workspace.root))}"
    say(
        f"\nNext:\n  open {workspace.reports(result.as_of) / 'report.html'}\n"
        f"  flapcast show LINK {where}\n"
        f'  flapcast sql "FROM recommendations" {where}\n'
        f"  flapcast backtest {where}"
    )


def _score_earlier_days(workspace: "Workspace", inputs: Path) -> None:
    """So that the report has a yesterday to compare with, and a week-old call to judge."""
    from flapcast.links.loading import default_as_of
    from flapcast.pipeline import runs, writing
    from flapcast.sources.reader import ReadOptions

    with writing.exclusive_write(workspace), progress("Reading"):
        writing.ingest_and_log(workspace, [inputs], ReadOptions())
    yesterday = default_as_of(workspace) - timedelta(days=1)
    runs.run_backfill(workspace, yesterday - timedelta(days=7), yesterday, every=7)


def _claim(workspace: "Workspace", days: int) -> date:
    """Mark the workspace as simulated. The mark holds the first day, so a rerun adds nothing."""
    if workspace.simulated_mark.exists():
        return date.fromisoformat(workspace.simulated_mark.read_text().strip())
    if workspace.state_file.exists():
        raise UsageError(f"{workspace.root} holds other data. Give the demo a new folder with -w.")
    start = datetime.now(UTC).date() - timedelta(days=days)
    workspace.simulated_mark.write_text(f"{start}\n")
    return start

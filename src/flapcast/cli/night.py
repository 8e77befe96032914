"""The commands of the night: run, backfill and schedule, and validate for its gate alone."""

import sys
from contextlib import nullcontext
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flapcast.cli import options
from flapcast.cli.options import day, prefect_option, workspace_option
from flapcast.cli.output import say
from flapcast.errors import RefusedError, SinkError, UsageError
from flapcast.text import counted

if TYPE_CHECKING:
    from flapcast.pipeline.request import Request, RunResult
    from flapcast.storage.workspace import Workspace


@click.command()
@options.paths_argument
@click.option("--as-of", type=day, help="The day to score; by default the one after the data.")
@click.option("--retrain", is_flag=True, help="Train now, even if it is not due.")
@click.option("--accept-quality", is_flag=True, help="Publish and train although the gate fails.")
@click.option("--dry-run", is_flag=True, help="Store and score, but publish and send nothing.")
@click.option("--no-pull", is_flag=True, help="Leave the live sources alone.")
@options.reading_options
@prefect_option
@workspace_option
def run(
    paths: tuple[Path, ...],
    as_of: date | None,
    retrain: bool,
    accept_quality: bool,
    dry_run: bool,
    no_pull: bool,
    prefect: bool,
    workspace: "Workspace",
    **reading: Any,
) -> None:
    """Run the night on files or folders; by default the inbox.

    It pulls, ingests, validates, trains when due, scores, recommends, publishes and sends tickets.
    """
    from flapcast.pipeline.request import Request
    from flapcast.sources.reader import ReadOptions

    flags = (retrain, accept_quality, dry_run, not no_pull)
    request = Request(paths, ReadOptions(**reading), as_of, *flags)
    result = start_night(workspace, request, prefect)
    say(result.summary)
    if result.published:
        say(f"Report: {workspace.reports(result.as_of) / 'report.html'}")
    if dry_run:
        say("A dry run publishes nothing. " + ("It would send:" if result.would_send else ""))
        for line in result.would_send:
            say(f"  {line}")
    if result.refused or result.sink_failures or result.pull_failures:
        sys.exit((RefusedError if result.refused else SinkError).exit_code)


def start_night(workspace: "Workspace", request: "Request", prefect: bool) -> "RunResult":
    if prefect:
        from flapcast.flows.server import server_starting

        with server_starting() if _has_valid_settings(workspace) else nullcontext():
            import_module("flapcast.pipeline.runs")
        from flapcast.flows import launch

        return launch.night(workspace, request)
    from flapcast.pipeline.runs import run_night

    return run_night(workspace, request)


def _has_valid_settings(workspace: "Workspace") -> bool:
    """If not, the night says so and records its failure, without the wait for a server."""
    try:
        return bool(workspace.settings)
    except UsageError:
        return False


@click.command()
@click.option("--as-of", type=day, help="Check the data before this day; by default all of it.")
@workspace_option
def validate(as_of: date | None, workspace: "Workspace") -> None:
    """Run the quality gate alone, and write its Data Docs. Nothing is published or recorded."""
    from flapcast.ingest.damage import explaining_damage
    from flapcast.links.loading import default_as_of
    from flapcast.pipeline.writing import update_rollups
    from flapcast.quality.gate import report_quality

    update_rollups(workspace, as_of)
    as_of = as_of or default_as_of(workspace)
    with workspace.locked(), explaining_damage(workspace):
        say(report_quality(workspace, as_of))


@click.command()
@click.option("--from", "first", type=day, required=True, help="The first day to score.")
@click.option("--to", "last", type=day, required=True, help="The last day to score.")
@click.option("--every", type=click.IntRange(1), default=1, metavar="DAYS", help="The step.")
@prefect_option
@workspace_option
def backfill(first: date, last: date, every: int, prefect: bool, workspace: "Workspace") -> None:
    """Score past days into the history tables, each with what was known then."""
    from flapcast.pipeline.runs import run_backfill

    if prefect:
        from flapcast.flows import launch

        days = launch.backfill(workspace, first, last, every)
    else:
        days = run_backfill(workspace, first, last, every)
    say(f"Scored {counted(len(days), 'day')} into risk_history and recommendations_history.")


@click.command()
@click.option("--cron", default="0 2 * * *", metavar="EXPR", help="When the night runs, in UTC.")
@click.option(
    "--pull-cron",
    metavar="EXPR",
    help="When to pull between nights; '30 * * * *' is hourly. By default only the night pulls.",
)
@click.option(
    "--ui-port",
    type=click.IntRange(1, 65535),
    help="The loopback port of the server that is started when none is configured; by default "
    "4200, or any free one.",
)
@workspace_option
def schedule(cron: str, pull_cron: str | None, ui_port: int | None, workspace: "Workspace") -> None:
    """Run nightly under Prefect, until stopped.

    It uses the server that PREFECT_API_URL or your Prefect profile names, else starts one.
    """
    from flapcast.flows.serving import serve

    serve(workspace, cron, ui_port, pull_cron)

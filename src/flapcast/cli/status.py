"""`flapcast status`."""

from datetime import UTC, datetime
from pathlib import Path

import click

from flapcast.cli.options import output_option, workspace_option
from flapcast.cli.output import print_rows


@click.command()
@output_option
@workspace_option
def status(output: str, root: Path) -> None:
    """Tell how the pipeline is doing: its runs, and each source's freshness and coverage."""
    from flapcast.publish.health import HealthCheck, check_health
    from flapcast.storage.workspace import Workspace

    print_rows(HealthCheck._fields, check_health(Workspace(root), datetime.now(UTC)), output)

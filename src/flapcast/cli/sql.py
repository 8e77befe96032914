"""`flapcast sql`."""

import sys
from pathlib import Path

import click

from flapcast.cli.options import output_option, workspace_option
from flapcast.cli.output import print_rows


@click.command()
@click.argument("query")
@output_option
@workspace_option
def sql(query: str, output: str, root: Path) -> None:
    """Run a read-only QUERY on the published database; - reads it from standard input."""
    from flapcast.publish.database import connect, explaining_sql
    from flapcast.storage.workspace import Workspace

    with connect(Workspace(root)) as db, explaining_sql():
        result = db.sql(sys.stdin.read() if query == "-" else query)
        if result is not None:
            print_rows(result.columns, result.fetchall(), output)

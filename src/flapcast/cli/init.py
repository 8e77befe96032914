"""`flapcast init`."""

from pathlib import Path

import click

from flapcast.cli.options import workspace_option
from flapcast.cli.output import say
from flapcast.errors import UsageError


@click.command()
@workspace_option
def init(root: Path) -> None:
    """Write a commented flapcast.toml, and make the inbox."""
    from flapcast.settings.file import FILE_NAME, template
    from flapcast.storage.workspace import Workspace

    workspace = Workspace(root)
    target = workspace.root / FILE_NAME
    if target.exists():
        raise UsageError(f"{target} exists, and was left as it is. Move it away for a new one.")
    workspace.create()
    target.write_text(template(), encoding="utf-8")
    say(f"Wrote {target}. Drop files into {workspace.inbox}, then: flapcast run")

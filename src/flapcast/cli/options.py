"""Options that several commands share."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from flapcast.storage.workspace import Workspace

_OUTPUTS = ("table", "csv", "json")

Command = TypeVar("Command", bound=Callable[..., Any])


def day(text: str) -> date:
    try:
        return datetime.now(UTC).date() if text == "today" else date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a day. Write 2026-03-31, or today.") from None


def time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a time. Write 2026-03-31T14:30Z.") from None


def since(text: str) -> datetime:
    from flapcast.settings.pull.common import duration

    with suppress(ValueError):
        return datetime.now(UTC) - duration(text)
    with suppress(ValueError):
        return in_utc(datetime.fromisoformat(text))
    raise ValueError(f"{text!r} is no duration or time. Write 30d, 12h or 2026-03-31.")


def in_utc(time: datetime) -> datetime:
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)


def one_of(values: Iterable[str]) -> click.Choice[str]:
    """Click would offer an enum's names, not its values."""
    return click.Choice([str(value) for value in values])


def days_option(help: str) -> Callable[[Command], Command]:
    days = click.IntRange(1, 3650)
    return click.option("--days", type=days, default=30, show_default=True, help=help)


def _open_workspace(context: click.Context, option: click.Parameter, root: Path) -> "Workspace":
    from flapcast.storage.workspace import Workspace

    return Workspace(root)


def workspace_at(default: str, **more: Any) -> Callable[[Command], Command]:
    more |= {"type": click.Path(file_okay=False, path_type=Path), "callback": _open_workspace}
    return click.option("-w", "--workspace", default=default, show_envvar=True, **more)


workspace_option = workspace_at(
    ".", envvar="FLAPCAST_WORKSPACE", help="The workspace folder; by default the current one."
)
output_option = click.option(
    "-o", "--output", type=one_of(_OUTPUTS), default="table", help="How rows are printed."
)
prefect_option = click.option(
    "--prefect/--no-prefect",
    default=True,
    envvar="FLAPCAST_PREFECT",
    show_envvar=True,
    help="Run as a Prefect flow (the default), or start sooner without its retries and records.",
)
to_option = click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write into; by default one under data/reports.",
)
paths_argument = click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))

_READING = (
    click.option("--format", help="The files' format, if it is not recognised from their content."),
    click.option("--device", help="The device, for files that do not name it."),
    click.option("--port", help="The port, for files that do not name it."),
    click.option("--at", type=time, help="When files without a time were captured."),
    click.option("--year", type=click.IntRange(2000, 9999), help="The year of times without one."),
    click.option("--timezone", help="The zone of times without one, such as Europe/Oslo."),
)


def reading_options(command: Command) -> Command:
    """Their values are the fields of ReadOptions."""
    for option in reversed(_READING):
        command = option(command)
    return command

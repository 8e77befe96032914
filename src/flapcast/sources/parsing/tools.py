"""Formats that are the output of commands, read screen by screen."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from flapcast.errors import RefusedError
from flapcast.sources.parsing.screens import Screen, as_displayed, screens
from flapcast.sources.reader import Format, Item, Source


class Tool(NamedTuple):
    """A command, or a family of them."""

    name: str
    description: str
    marker: re.Pattern[str]
    """What only this tool prints. It must not match a log line or a table's cell that quotes it."""
    read: Callable[[Screen], Iterable[Item]]
    if_empty: str
    """Why its output may give no rows, and what to do about it."""
    once: str | None = None
    """Matches texts that one run prints once each, if nothing in the output tells runs apart."""


def formats_of(tools: Sequence[Tool]) -> list[Format]:
    return [
        Format(tool.name, tool.description, partial(_shows, tool), partial(_read, tool, tools))
        for tool in tools
    ]


def _shows(tool: Tool, source: Source) -> bool:
    return bool(tool.marker.search(as_displayed(source.head)))


def _read(tool: Tool, others: Sequence[Tool], source: Source) -> list[Item]:
    """A terminal capture may hold other tools' commands too, and each goes to its own reader."""
    items: list[Item] = []
    for screen in screens(source):
        candidates = (tool, *others) if screen.command else ()
        reader = next((one for one in candidates if one.marker.search(screen.text)), tool)
        _check_single_run(reader, screen)
        items += reader.read(screen)
    if not items:
        raise RefusedError(f"gives no rows as {tool.name} output: {tool.if_empty}")
    return items


def _check_single_run(tool: Tool, screen: Screen) -> None:
    """Runs appended to one file would all get one time, and overwrite each other."""
    seen = set()
    for found in re.finditer(tool.once, screen.text, re.MULTILINE) if tool.once else ():
        if found[0] in seen:
            line = screen.first_line + screen.text.count("\n", 0, found.start())
            raise RefusedError(
                f"line {line}: a second run of the command begins, and nothing tells its port or "
                "time from the first; save each in a file of its own, and name them in path_pattern"
            )
        seen.add(found[0])

"""What commands print, cut out of a file that may be a whole terminal session."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flapcast.errors import RefusedError
from flapcast.sources.reader import Format, Item, Source

_NOISE = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\n]*\x07"  # colours, cursor moves, window titles
    r"|---? ?\(?[Mm]ore(?: \d+%)?\)? ?---? ?"  # the pager's question
    r"|\x08+ *\x08*|\x00"  # and its rubbing out
)
_PROMPT = re.compile(
    r"^(?:\[[\w.-]+@(?P<bracketed>[\w.-]+) [^\]\n]*\][#$]"  # [root@gpu17 ~]#
    r"|[\w.-]+@(?P<qualified>[\w.-]+)(?::[^\s#$]*)?[#$>%]"  # admin@sw1:~$ and ops@mx1>
    r"|(?:RP/\w+/\w+/\w+:)?(?P<plain>[A-Za-z][\w.-]*)(?:\([\w./-]+\))?[#>]"  # sw1(config)#
    r"|[#$>](?= ?(?:sudo |show |mlxlink |ethtool )))"
    r" *(?:sudo +)?(?P<command>.*)\n?",
    re.MULTILINE,
)
# Any other command (ssh, curl, cat) prints what is true of some other machine.
_LOCAL = re.compile(
    r"(?:\S*/)?(?:sh|sho|show|ethtool|portstat|sfputil|sfpshow|sonic-db-dump|redis-dump"
    r"|mlxlink(?!.*(?:lid-|ibdr-|SW_)))\b"
)


@dataclass(frozen=True)
class Screen:
    """The output of one command."""

    source: Source
    text: str
    first_line: int = 1
    command: str = ""
    device: str | None = None
    """The prompt's host."""

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines, stripped, without the blank ones."""
        for number, line in enumerate(self.text.split("\n"), self.first_line):
            if stripped := line.strip():
                yield number, stripped

    def argument(self, pattern: str) -> str | None:
        """The pattern's group in the command."""
        found = re.search(pattern, self.command)
        return found[1] if found else None

    def needed_device(self) -> str:
        if device := self.device or self.source.device:
            return device
        raise RefusedError(
            "does not say which device printed it; add --device, "
            "or put {device} in path_pattern under [sources]"
        )


def screens(source: Source) -> list[Screen]:
    text = _NOISE.sub("", source.text)
    found = []
    start, line, command, device = 0, 1, "", None
    for prompt in _PROMPT.finditer(text):
        found.append(Screen(source, text[start : prompt.start()], line, command, device))
        line += text.count("\n", start, prompt.end())
        start, command = prompt.end(), prompt["command"].strip()
        host = prompt["bracketed"] or prompt["qualified"] or prompt["plain"]
        device = host if _LOCAL.match(command) else None
    found.append(Screen(source, text[start:], line, command, device))
    return [screen for screen in found if screen.text.strip()]


class Tool(NamedTuple):
    """A family of commands whose output is read screen by screen."""

    name: str
    description: str
    marker: re.Pattern[str]
    """Text that only this tool prints."""
    read: Callable[[Screen], Iterable[Item]]
    if_empty: str
    """Why its output may give no rows, and what to do about it."""

    def format(self) -> Format:
        return Format(
            self.name,
            self.description,
            lambda source: bool(self.marker.search(source.head)),
            self._read_all,
        )

    def _read_all(self, source: Source) -> list[Item]:
        items = [item for screen in screens(source) for item in self.read(screen)]
        if not items:
            raise RefusedError(f"gives no rows as {self.name} output: {self.if_empty}")
        return items


def session_format(tools: Sequence[Tool]) -> Format:
    """The format of a terminal capture that holds the output of several tools."""

    def outputs(source: Source) -> list[tuple[Tool, Screen]]:
        return [
            (tool, screen)
            for screen in screens(source)
            for tool in tools
            if tool.marker.search(screen.text)
        ]

    def recognises(source: Source) -> bool:
        if not _PROMPT.search(_NOISE.sub("", source.head)):
            return False
        return len({tool.name for tool, _ in outputs(source)}) > 1

    def read(source: Source) -> list[Item]:
        return [item for tool, screen in outputs(source) for item in tool.read(screen)]

    return Format("session", "A terminal capture of several tools' commands", recognises, read)

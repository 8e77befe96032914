"""What commands print, cut out of a file that may be a whole terminal session."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from flapcast.errors import RefusedError
from flapcast.sources.identity import unsaid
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
    r"|[#$>](?= ?(?:sudo |show |mlxlink |ethtool |ibnetdiscover)))"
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
    first_line: int
    command: str
    device: str | None
    """The prompt's host."""

    def lines(self, width: int = 400) -> Iterator[tuple[int, str]]:
        """Numbered lines, without the blank ones. The width bounds the time that a match takes."""
        for number, line in enumerate(self.text.split("\n"), self.first_line):
            if stripped := line.strip():
                yield number, stripped[:width]

    def argument(self, pattern: str) -> str | None:
        """The pattern's group in the command."""
        found = re.search(pattern, self.command)
        return found[1] if found else None

    def needed_device(self) -> str:
        if device := self.device or self.source.device:
            return device
        raise unsaid(["device"], self.source)


def as_displayed(text: str) -> str:
    """Without what a terminal and its pager add."""
    noisy = any(sign in text for sign in ("\x1b", "\x08", "\x00", "More", "(more"))
    return _NOISE.sub("", text) if noisy else text


def screens(source: Source) -> list[Screen]:
    text = as_displayed(source.text)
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
    """A command, or a family of them."""

    name: str
    marker: str
    """What only this tool prints. It must not match a log line or a table's cell that quotes it."""
    read: Callable[[Screen], Iterable[Item]]
    if_empty: str
    """Why its output may give no rows, and what to do about it."""
    once: str | None = None
    """Matches texts that one run prints once each, if nothing in the output tells runs apart."""

    def matches(self, text: str) -> bool:
        return bool(re.search(self.marker, text, re.MULTILINE))

    def recognises(self, source: Source) -> bool:
        return self.matches(as_displayed(source.head))


def formats_of(tools: Sequence[Tool]) -> list[Format]:
    return [Format(tool.name, tool.recognises, partial(_read, tool, tools)) for tool in tools]


def _read(tool: Tool, others: Sequence[Tool], source: Source) -> list[Item]:
    """A terminal capture may hold other tools' commands too, and each goes to its own reader."""
    items: list[Item] = []
    for screen in screens(source):
        candidates = (tool, *others) if screen.command else ()
        reader = next((one for one in candidates if one.matches(screen.text)), tool)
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

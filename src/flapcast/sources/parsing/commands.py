"""Formats that are the output of commands. One file may be a whole terminal session."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from flapcast.errors import RefusedError
from flapcast.sources.defaults import missing_columns_error
from flapcast.sources.reader import Format, Item, Source

_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\n]*\x07"  # colours, cursor moves, window titles
    r"|---? ?\(?[Mm]ore(?: \d+%)?\)? ?---? ?"  # the pager's prompt
    r"|\x08+ *\x08*|\x00"  # the backspaces that erase it
)
_PROMPT = re.compile(
    r"^(?:\[[\w.-]+@(?P<bracketed>[\w.-]+) [^\]\n]*\][#$]"  # [root@gpu17 ~]#
    r"|[\w.-]+@(?P<qualified>[\w.-]+)(?::[^\s#$]*)?[#$>%]"  # admin@sw1:~$ and ops@mx1>
    r"|(?:RP/\w+/\w+/\w+:)?(?P<plain>[A-Za-z][\w.-]*)(?:\([\w./-]+\))?[#>]"  # sw1(config)#
    r"|[#$>](?= ?(?:sudo |show |mlxlink |ethtool |ibnetdiscover)))"
    r" *(?:sudo +)?(?P<command>.*)\n?",
    re.MULTILINE,
)
# Any other command (ssh, curl, cat) prints data about another machine.
_LOCAL_COMMAND = re.compile(
    r"(?:\S*/)?(?:sh|sho|show|ethtool|portstat|sfputil|sfpshow|sonic-db-dump|redis-dump"
    r"|mlxlink(?!.*(?:lid-|ibdr-|SW_)))\b"
)


@dataclass(frozen=True)
class CommandOutput:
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

    def require_device(self) -> str:
        if device := self.device or self.source.device:
            return device
        raise missing_columns_error(["device"], self.source)


def strip_terminal_codes(text: str) -> str:
    """Remove escape sequences and pager prompts."""
    has_codes = any(sign in text for sign in ("\x1b", "\x08", "\x00", "More", "(more"))
    return _TERMINAL_CODES.sub("", text) if has_codes else text


def split_commands(source: Source) -> list[CommandOutput]:
    text = strip_terminal_codes(source.text)
    found = []
    start, line, command, device = 0, 1, "", None
    for prompt in _PROMPT.finditer(text):
        found.append(CommandOutput(source, text[start : prompt.start()], line, command, device))
        line += text.count("\n", start, prompt.end())
        start, command = prompt.end(), prompt["command"].strip()
        host = prompt["bracketed"] or prompt["qualified"] or prompt["plain"]
        device = host if _LOCAL_COMMAND.match(command) else None
    found.append(CommandOutput(source, text[start:], line, command, device))
    return [output for output in found if output.text.strip()]


Reader = Callable[[CommandOutput], Iterable[Item]]


class CommandFormat(NamedTuple):
    name: str
    read: Reader
    marker: str
    """A pattern unique to this output. It must not match a log line or a cell that quotes it."""
    empty_hint: str
    """Why its output may give no rows, and what to do about it."""
    once_per_run: str | None = None
    """Matches texts that one run prints once each, if nothing in the output tells runs apart."""

    def matches(self, text: str) -> bool:
        return bool(re.search(self.marker, text, re.MULTILINE))

    def detect(self, source: Source) -> bool:
        return self.matches(strip_terminal_codes(source.head))


def command_format(**recognition: str) -> Callable[[Reader], CommandFormat]:
    """Declare a format on its reader, whose name it takes."""
    return lambda read: CommandFormat(read.__name__, read, **recognition)


def as_formats(formats: Sequence[CommandFormat]) -> list[Format]:
    return [Format(each.name, each.detect, partial(_read, each, formats)) for each in formats]


def _read(format: CommandFormat, others: Sequence[CommandFormat], source: Source) -> list[Item]:
    """A terminal capture may hold other formats' commands too, and each goes to its own reader."""
    items: list[Item] = []
    for output in split_commands(source):
        candidates = (format, *others) if output.command else ()
        reader = next((other for other in candidates if other.matches(output.text)), format)
        if reader.once_per_run:
            _check_single_run(reader.once_per_run, output)
        items += reader.read(output)
    if not items:
        raise RefusedError(f"gives no rows as {format.name} output: {format.empty_hint}")
    return items


def _check_single_run(once_per_run: str, output: CommandOutput) -> None:
    """Runs appended to one file would all get one time, and overwrite each other."""
    seen = set()
    for found in re.finditer(once_per_run, output.text, re.MULTILINE):
        if found[0] in seen:
            line = output.first_line + output.text.count("\n", 0, found.start())
            raise RefusedError(
                f"line {line}: a second run of the command begins, and nothing tells its port or "
                "time from the first; save each in a file of its own, and name them in path_pattern"
            )
        seen.add(found[0])

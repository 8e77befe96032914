"""What commands print, cut out of a file that may be a whole terminal session."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from flapcast.sources.identity import unsaid
from flapcast.sources.reader import Source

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
    first_line: int = 1
    command: str = ""
    device: str | None = None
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

"""Whose log a file is, for lines that name no host."""

import re

from flapcast.sources.reader import Source

_PROMPT = re.compile(r"^(?:RP/\w+/\w+/\w+:|\w+@)?([A-Za-z][\w.-]*)[#>] ?sh\w* log", re.MULTILINE)
_ADDRESS = re.compile(r"\d+(?:\.\d+){3}")
_AFTER_THE_HOST = re.compile(
    r"(?:(?:^|[_-])(?:20\d\d-?\d\d-?\d\d.*|(?:syslog|messages|kern|dmesg|journal|logs?|logging)\d*))*$"
)


def sender_of(source: Source) -> str | None:
    """From the prompt of `show logging`, else the path or flag, else the start of the name."""
    if prompt := _PROMPT.search(source.head):
        return prompt[1]
    if address := _ADDRESS.match(source.path.name):
        return source.device or address[0]
    return source.device or _AFTER_THE_HOST.sub("", source.path.name.partition(".")[0]) or None

"""What `redis-cli` and `sonic-db-cli` print for HGETALL, turned into the JSON of a dump."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from flapcast.sources.parsing.commands import CommandOutput

HGETALL = r"""(?i:\bhgetall) +['"]?([A-Z_]+[|:][^\s'"]+|COUNTERS_\w+_MAP)"""
# Without its command, only a module's readings can be told from any other hash.
BARE_READINGS = r"""^(?: *\d+\) ")?rx1power"?\s*$|'rx1power': """

_ELEMENT = re.compile(r' *\d+\) "(.*)"\s*')
_PAIR = re.compile(r"""'(\w+)': (['"])(.*?)\2(?=[,}])""")


def as_dumps(outputs: Iterable[CommandOutput]) -> Iterator[CommandOutput]:
    """Successive hashes of one device become one dump, since its tables refer to each other."""
    for (is_hash, _), group in groupby(outputs, lambda each: (bool(_key(each)), each.device)):
        same = list(group)
        if is_hash:
            dumps = (json.dumps({_key(output): _fields(output.text)}) for output in same)
            yield replace(same[0], text="\n".join(dumps))
        else:
            yield from same


def _key(output: CommandOutput) -> str | None:
    if key := output.argument(HGETALL):
        return key
    is_bare = not output.command and re.search(BARE_READINGS, output.text[:4096], re.MULTILINE)
    return "TRANSCEIVER_DOM_SENSOR|" if is_bare else None


def _fields(text: str) -> dict[str, str]:
    if pairs := _PAIR.findall(text):
        return {name: value for name, _, value in pairs}
    lines = text.lstrip("\n").split("\n")
    # On a terminal the elements are numbered and quoted.
    elements = [found[1] for line in lines if (found := _ELEMENT.fullmatch(line))] or lines
    return dict(zip(map(str.strip, elements[::2]), elements[1::2], strict=False))

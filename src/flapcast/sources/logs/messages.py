"""What a message says about a port."""

import re
from functools import lru_cache
from typing import NamedTuple

from flapcast.sources.logs.dialects import DIALECTS, Dialect
from flapcast.sources.parsing.names import format_guid

MARKER = "|".join(dict.fromkeys(dialect.marker for dialect in DIALECTS))
_MANAGEMENT = r"ma\d|management|mgmt|fxp\d|me\d|vme|re\d:mgmt|bme\d|em\d$"
_LOGICAL = (
    r"(?:port-?channel|po|bundle-\w+?|be|ae|reth|bond|team|vlan|vl|bvi|bdi|loopback|lo|tunnel[\w-]*?"
    r"|tu|vxlan|nve|null|st|docker|virbr|br|dummy)\d|irb|vlan|vtep|veth|bridge|lo$|.*\.\d+$"
)
_FROM_KERNEL = re.compile(r"\w+:? [0-9a-f]{4}:|.*NIC Link|mlx4_en")
_PATTERNS = [(re.compile(d.marker), re.compile(d.pattern), d) for d in DIALECTS]


class Meaning(NamedTuple):
    state: str | None
    """None for a message that is understood, and is no event."""
    port: str | None
    cage: str | None
    guid: str | None


@lru_cache(maxsize=100_000)
def meanings(message: str) -> tuple[Meaning, ...]:
    """One for each port that the message names; none if it is not understood."""
    found = (
        _meaning(match, dialect)
        for marker, pattern, dialect in _PATTERNS
        if marker.match(message) and (match := pattern.search(message))
    )
    return tuple(filter(None, found))


def _meaning(match: re.Match[str], dialect: Dialect) -> Meaning | None:
    port, cage, guid, why = map(match.groupdict().get, ("port", "cage", "guid", "why"))
    if port and not _carries_the_fabric(port, match.string):
        return Meaning(None, port, cage, guid)
    for words, state in dialect.states.items():
        if re.search(words, (match["says"] + (why or "")).lower()):
            return Meaning(state, port, cage, guid and format_guid(guid))
    return None


def _carries_the_fabric(port: str, message: str) -> bool:
    # em0 manages a Junos switch, but may be a Linux host's uplink.
    manages = re.match(_MANAGEMENT, port.lower()) and not _FROM_KERNEL.match(message)
    # An InfiniBand switch lists itself as port 0, and its SHARP engine as a neighbour.
    inside = port == "0" or "Aggregation Node" in message
    return not (manages or inside or re.match(_LOGICAL, port.lower()))

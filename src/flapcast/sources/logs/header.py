"""The header of a log line: its date, zone and host, as senders and collectors write them.

A log has millions of lines but few days and hosts. So Polars masks what changes from line to line,
and each distinct header that is left is parsed once.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from flapcast.sources.timestamps import MONTHS
from flapcast.sources.timezones import ZONE_HOURS

# OpenSM puts a space before its microseconds.
CLOCK = r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+| [0-9]{6})?"
# Clocks, sequence numbers, and process ids, event ids or uptimes in brackets.
VOLATILE = rf"{CLOCK}|[ >][0-9]+: |^[0-9]+: |\[ *[0-9A-F.]+\]"
MASK = "\x1f"

_MONTH = "|".join(month.title() for month in MONTHS)
DATE = (
    r"(?:(?P<iso_year>\d{4})[-/](?P<number>\d\d)[-/](?P<iso_day>\d\d)[T ]"
    rf"|(?:\b(?P<year>20\d\d) )?(?P<month>{_MONTH}) +(?P<day>\d\d?),? +"
    r"(?:(?P<later_year>\d{4}) +)?)"
)
_NAME = r"[A-Za-z0-9](?:[\w.:-]*\w)?"
_PRIORITY = r"(?:<[\w.]+>|(?i:local\d|daemon|kern|user)\.[A-Za-z]+)"
_ZONES = "|".join((*ZONE_HOURS, "CST", "IST", "BST"))
_HEADER = re.compile(
    rf"{DATE}{MASK}"
    rf"(?P<zone>Z| ?[+-]\d\d(?::?\d\d)?| (?:{_ZONES})(?=[ :\]])| [A-Z]{{2,4}}T(?=:))?"
    r"(?: ?(?P<last_year>(?:19|20)\d\d)(?=:? |\]))?"
    rf"(?:[ \t]+(?:{_PRIORITY}[ \t]+)?(?P<host>{_NAME})[ \t{MASK}])?"
)
# Cisco devices put their name before their own time: "521: leaf1: *Nov 14", "leaf1 LC/0/2/CPU0:".
_ORIGIN = re.compile(
    rf"(?:^|[> {MASK}])(?:\d+: )*(?P<name>[A-Za-z][\w.-]*)"
    rf"(?::(?: |{MASK})(?:\d+: )?[*.]?| +(?:\w+/)+\w+: ?){DATE}{MASK}"
)
_ADDRESS = re.compile(r"[\d.]+|.*:.*")
_SONIC = re.compile(r"swss\d*#|orchagent|portsyncd|pmon#| (?:INFO|NOTICE|WARNING|ERR) kernel:")


class LogHeader(NamedTuple):
    year: int | None = None
    month: int | None = None
    day: int | None = None
    zone: str | None = None
    host: str | None = None
    is_sonic: bool = False


@lru_cache(maxsize=100_000)
def parse_header(masked: str) -> LogHeader:
    """Uses the first timestamp: the collector's, if any, whose clock is common to all devices."""
    found = _HEADER.search(masked)
    if found is None:
        return LogHeader()
    year = found["iso_year"] or found["year"] or found["later_year"] or found["last_year"]
    host = found["host"]
    # A collector that knows a sender only by its address still passes on the sender's name.
    if (host is None or _ADDRESS.fullmatch(host)) and (origin := _ORIGIN.search(masked)):
        host = origin["name"]
    return LogHeader(
        year=int(year) if year else None,
        month=int(found["number"] or MONTHS.index(found["month"].lower()) + 1),
        day=int(found["iso_day"] or found["day"]),
        zone=found["zone"] and found["zone"].strip(),
        host=host,
        is_sonic=bool(_SONIC.search(masked)),
    )

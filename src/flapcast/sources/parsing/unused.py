"""A short list of what a file holds and its reader does not use."""

import re
from collections import defaultdict
from collections.abc import Iterable

from flapcast.sources.reader import Unused

_MOST_NAMES = 20
_THRESHOLD = re.compile(r"(?i)thresh|alarm|warn|alrm|_th$")
# In the order in which a reader of the list would miss them.
_TOPICS = (
    re.compile(r"(?i)fec|(?<![a-z])(?:ber|los)(?![a-z])|snr|bias|symbol|flap|recovery|lane|cable"),
    re.compile(r"(?i)laser|optic|transceiver|module|phy|link|infiniband|[rt]x.?power"),
    re.compile(r"(?i)err|fault|down|temp"),
)


def shortlist(names: Iterable[str]) -> list[Unused]:
    """Those about a link's health come first, and a scrape's thousand others are only counted."""
    numbered = defaultdict(set)
    for name in names:
        numbered[re.sub(r"\d+", "<n>", name)].add(name)
    families = {family if len(each) > 1 else each.pop() for family, each in numbered.items()}
    shown = {"other thresholds and flags" if _THRESHOLD.search(n) else n[:80] for n in families}
    ranked = sorted(shown, key=lambda name: ([not topic.search(name) for topic in _TOPICS], name))
    if len(ranked) > _MOST_NAMES:
        ranked[_MOST_NAMES:] = [f"… {len(ranked) - _MOST_NAMES:,} more"]
    return [Unused(name) for name in ranked]

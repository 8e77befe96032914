"""Which repair to try next: the one that fits the cause, unless it was tried and failed."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from flapcast.enums import Cause, Repair
from flapcast.links.repairs import Outcome, PastRepair
from flapcast.policy.condition import RECENT, Condition, End
from flapcast.settings.policy import PolicySettings

_INCLUDED_IN = {Repair.RESEAT: Repair.REPLACE_MODULE, Repair.CLEAN: Repair.REPLACE_FIBER}
_ON_MODULE = (Repair.RESEAT, Repair.REPLACE_MODULE)
_NAMES = {
    "clean": "cleaning",
    "reseat": "reseating",
    "replace_module": "a new module",
    "replace_fiber": "a new fiber",
}


class Step(NamedTuple):
    action: str | None
    """None while the last repair is being verified."""
    end: End
    notes: list[str]

    def links_unplugged(self, link: Condition) -> set[str]:
        """The other links of the modules that it unplugs."""
        if self.action in (None, "investigate"):
            return set()
        ends = [self.end] if self.action == "replace_module" else link.ends
        return {mate for end in ends for mate in end.sibling_links or ()}


def next_step(link: Condition, policy: PolicySettings) -> Step:
    recent = [repair for repair in link.repairs if repair.ts >= link.now - RECENT]
    failed = [repair for repair in recent if link.outcome_of(repair) == Outcome.FAILED]
    if recent and link.outcome_of(recent[-1]) == Outcome.VERIFYING:
        return Step(None, link.ends[0], [f"{_describe(recent[-1], link)} is being verified"])

    notes = list(dict.fromkeys(f"{_describe(repair, link)} did not cure it" for repair in failed))
    ends = dict(zip(("suspect", "far"), link.ends, strict=False))
    for action, position in (link.cause or Cause.UNKNOWN).repairs:
        if not (end := ends.get(position)) or _tried(action, end, failed):
            continue
        if action not in _ON_MODULE or _replaceable(end, link, policy):
            return Step(action, end, notes)
        notes = list(dict.fromkeys([*notes, f"the optics of {end} are not field-replaceable"]))
    return Step("investigate", link.ends[0], notes)


def _tried(action: Repair, end: End, failed: list[PastRepair]) -> bool:
    """Only a replacement is held to its end: the others are asked for at both."""
    return any(
        repair.repair in (action, _INCLUDED_IN.get(action))
        and (action != "replace_module" or repair.side == end.side)
        for repair in failed
    )


def _replaceable(end: End, link: Condition, policy: PolicySettings) -> bool:
    names = [name.casefold() for name in (link.profile, end.part_number, end.device) if name]
    return not any(
        fnmatchcase(name, pattern.casefold()) for name in names for pattern in policy.fixed_optics
    )


def _describe(repair: PastRepair, link: Condition) -> str:
    end = next((end for end in link.ends if end.side == repair.side), link.ends[0])
    return f"{_NAMES[repair.repair]} at {end} on {repair.ts:%Y-%m-%d}"

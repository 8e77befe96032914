"""Which repair to try next: the one that fits the cause, unless it was tried and failed."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from flapcast.enums import REPAIRS, Cause, Repair
from flapcast.findings import Finding
from flapcast.links.repairs import Outcome, PastRepair
from flapcast.policy.condition import RECENT, Condition, End
from flapcast.policy.reasons import Why
from flapcast.settings.policy import PolicySettings

_INCLUDED_IN = {Repair.RESEAT: Repair.REPLACE_MODULE, Repair.CLEAN: Repair.REPLACE_FIBER}
_ON_MODULE = (Repair.RESEAT, Repair.REPLACE_MODULE)
_NAMES: dict[str, str] = {
    Repair.CLEAN: "cleaning",
    Repair.RESEAT: "reseating",
    Repair.REPLACE_MODULE: "a new module",
    Repair.REPLACE_FIBER: "a new fiber",
}


class Step(NamedTuple):
    repair: Repair | None
    """None while the last repair is being verified."""
    end: End
    notes: list[Finding]

    def links_unplugged(self, link: Condition) -> set[str]:
        """The other links of the modules that it unplugs."""
        if self.repair not in REPAIRS:
            return set()
        ends = [self.end] if self.repair == Repair.REPLACE_MODULE else link.ends
        return {sibling for end in ends for sibling in end.sibling_links or ()}


def next_step(link: Condition, policy: PolicySettings) -> Step:
    recent = [past for past in link.repairs if past.ts >= link.now - RECENT]
    if recent and link.outcome_of(recent[-1]) == Outcome.VERIFYING:
        return Step(None, link.ends[0], [_about(Why.VERIFYING_REPAIR, recent[-1], link)])

    failed = [past for past in recent if link.outcome_of(past) == Outcome.FAILED]
    notes = [_about(Why.FAILED_REPAIR, past, link) for past in failed]
    ends = dict(zip(("suspect", "far"), link.ends, strict=False))
    for repair, position in (link.cause or Cause.UNKNOWN).repairs:
        if not (end := ends.get(position)) or _tried(repair, end, failed):
            continue
        if repair not in _ON_MODULE or _replaceable(end, link, policy):
            return Step(repair, end, _distinct(notes))
        notes.append(Why.FIXED_OPTICS(end=end))
    return Step(Repair.INVESTIGATE, link.ends[0], _distinct(notes))


def _tried(repair: Repair, end: End, failed: list[PastRepair]) -> bool:
    """Only a module's replacement is specific to one end: the others are asked for at both."""
    return any(
        past.repair in (repair, _INCLUDED_IN.get(repair))
        and (repair != Repair.REPLACE_MODULE or past.side == end.side)
        for past in failed
    )


def _replaceable(end: End, link: Condition, policy: PolicySettings) -> bool:
    names = [name.casefold() for name in (link.profile, end.part_number, end.device) if name]
    return not any(
        fnmatchcase(name, pattern.casefold()) for name in names for pattern in policy.fixed_optics
    )


def _about(kind: Why, past: PastRepair, link: Condition) -> Finding:
    end = next((end for end in link.ends if end.side == past.side), link.ends[0])
    return kind(repair=_NAMES[past.repair], end=end, day=past.ts.date())


def _distinct(notes: list[Finding]) -> list[Finding]:
    return [note for at, note in enumerate(notes) if note not in notes[:at]]

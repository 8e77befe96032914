"""Which repair to try next: the one that fits the cause, unless it was tried and failed."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from flapcast.enums import REPAIRS, Cause, Repair
from flapcast.findings import Finding
from flapcast.links.repairs import Outcome, PastRepair
from flapcast.policy.condition import RECENT, Condition, End, Hardware
from flapcast.policy.reasons import Why
from flapcast.settings.policy import PolicySettings

_INCLUDED_IN = {Repair.RESEAT: Repair.REPLACE_MODULE, Repair.CLEAN: Repair.REPLACE_FIBER}
_ON_MODULE = (Repair.RESEAT, Repair.REPLACE_MODULE)
_NEW_PARTS = (Repair.REPLACE_MODULE, Repair.REPLACE_FIBER)
_IN_THE_LIGHT = (Cause.LASER_AGING, Cause.CONTAMINATION, Cause.FIBER)
_NVLINK_PROFILE = re.compile("nvl", re.IGNORECASE)
NVLINK_PORT = re.compile(r"/nvlink\d*$")
_ONE_PIECE = re.compile(r"(aoc|dac)\b[^,]*", re.IGNORECASE)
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
    recent = _recent(link)
    if recent and link.outcome_of(recent[-1]) == Outcome.VERIFYING:
        return Step(None, link.ends[0], [_about(Why.VERIFYING_REPAIR, recent[-1], link)])

    notes = [_about(Why.FAILED_REPAIR, past, link) for past in _failed(link)]
    notes += [
        Why.FIXED_OPTICS(end=end)
        for repair, end in _untried(link)
        if repair in _ON_MODULE and not _replaceable(end, link, policy)
    ]
    return steps_left(link, _distinct(notes))[0]


def first_step(link: Hardware, policy: PolicySettings) -> Step:
    """Whatever was tried before."""
    for repair, end in _routine(link):
        if repair not in _ON_MODULE or _replaceable(end, link, policy):
            return Step(repair, end, [])
    return Step(Repair.INVESTIGATE, link.ends[0], [])


def steps_left(link: Condition, notes: list[Finding]) -> list[Step]:
    """In order, down to `investigate`. The `notes` of `next_step` name the fixed optics."""
    steps = [
        Step(repair, end, notes)
        for repair, end in _untried(link)
        if repair not in _ON_MODULE or Why.FIXED_OPTICS(end=end) not in notes
    ]
    return [*steps, Step(Repair.INVESTIGATE, link.ends[0], notes)]


def is_copper_nvlink(link: Hardware) -> bool:
    """It runs through a board or a cable cartridge, unless a module or its light is reported."""
    named = _NVLINK_PROFILE.match(link.profile or "") or any(
        NVLINK_PORT.search(end.port) for end in link.ends
    )
    optical = link.cause in _IN_THE_LIGHT or any(end.serial or end.part_number for end in link.ends)
    return bool(named) and not optical


def is_one_piece(link: Hardware) -> bool:
    """A direct-attach or active optical cable cannot be parted from its modules."""
    return bool(_ONE_PIECE.fullmatch(link.cable_type or ""))


def _recent(link: Condition) -> list[PastRepair]:
    return [past for past in link.repairs if past.ts >= link.now - RECENT]


def _failed(link: Condition) -> list[PastRepair]:
    return [past for past in _recent(link) if link.outcome_of(past) == Outcome.FAILED]


def _routine(link: Hardware) -> list[tuple[Repair, End]]:
    if is_copper_nvlink(link):
        return []
    ends = dict(zip(("suspect", "far"), link.ends, strict=False))
    wanted = (link.cause or Cause.UNKNOWN).repairs
    steps = [(repair, ends[position]) for repair, position in wanted if position in ends]
    if steps and is_one_piece(link):
        reseats = [step for step in steps if step[0] == Repair.RESEAT]
        return [*reseats, (Repair.REPLACE_FIBER, link.ends[0])]
    return steps


def _untried(link: Condition) -> list[tuple[Repair, End]]:
    failed = _failed(link)
    # A new cable shows as new serials, and so as new modules.
    if is_one_piece(link) and any(past.repair in _NEW_PARTS for past in failed):
        return []
    return [(repair, end) for repair, end in _routine(link) if not _tried(repair, end, failed)]


def _tried(repair: Repair, end: End, failed: list[PastRepair]) -> bool:
    """Only a module's replacement is specific to one end: the others are asked for at both."""
    return any(
        past.repair in (repair, _INCLUDED_IN.get(repair))
        and (repair != Repair.REPLACE_MODULE or past.side == end.side)
        for past in failed
    )


def _replaceable(end: End, link: Hardware, policy: PolicySettings) -> bool:
    names = [name.casefold() for name in (link.profile, end.part_number, end.device) if name]
    return not any(
        fnmatchcase(name, pattern.casefold()) for name in names for pattern in policy.fixed_optics
    )


def _about(kind: Why, past: PastRepair, link: Condition) -> Finding:
    end = next((end for end in link.ends if end.side == past.side), link.ends[0])
    return kind(repair=_NAMES[past.repair], end=end, day=past.ts.date())


def _distinct(notes: list[Finding]) -> list[Finding]:
    return [note for at, note in enumerate(notes) if note not in notes[:at]]

"""Which repair to try next: the one that fits the cause, unless it was tried and failed."""

from datetime import timedelta
from fnmatch import fnmatchcase
from typing import NamedTuple

from flapcast.policy.condition import RECENT, Condition, End, Repair
from flapcast.settings.policy import PolicySettings

_SUSPECT, _FAR = 0, 1
_LOOSE_OR_BAD_MODULE = (
    ("reseat", _SUSPECT),
    ("replace_module", _SUSPECT),
    ("replace_module", _FAR),
    ("replace_fiber", _SUSPECT),
)
_REPAIR_STEPS = {
    "contamination": (
        ("clean", _SUSPECT),
        ("replace_fiber", _SUSPECT),
        ("replace_module", _SUSPECT),
    ),
    "fiber": (("replace_fiber", _SUSPECT), ("replace_module", _SUSPECT), ("replace_module", _FAR)),
    "laser_aging": (("replace_module", _SUSPECT),),
    "ber_drift": _LOOSE_OR_BAD_MODULE[1:],
    "intermittent": _LOOSE_OR_BAD_MODULE,
    "unknown": _LOOSE_OR_BAD_MODULE,
    "shared": (),
}
_INCLUDED_IN = {"reseat": "replace_module", "clean": "replace_fiber"}
_ON_MODULE = ("reseat", "replace_module")
# A day's readings mix those from before a repair with those from after it.
_READINGS_SETTLE = timedelta(days=2)
_VERIFYING = timedelta(days=5)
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
    failed = [repair for repair in recent if _failed(repair, link)]
    if recent and recent[-1] not in failed and link.now - recent[-1].ts <= _VERIFYING:
        return Step(None, link.ends[0], [f"{_describe(recent[-1], link)} is being verified"])

    notes = list(dict.fromkeys(f"{_describe(repair, link)} did not cure it" for repair in failed))
    for action, position in _REPAIR_STEPS[link.cause or "unknown"]:
        if position >= len(link.ends) or _tried(action, link.ends[position], failed):
            continue
        end = link.ends[position]
        if action not in _ON_MODULE or _replaceable(end, link, policy):
            return Step(action, end, notes)
        notes = list(dict.fromkeys([*notes, f"the optics of {end} are not field-replaceable"]))
    return Step("investigate", link.ends[0], notes)


def _failed(repair: Repair, link: Condition) -> bool:
    if link.flapped_ts and link.flapped_ts > repair.ts:
        return True
    seen_until = link.now if link.broken_ts else link.last_seen_ts or repair.ts
    if link.failing:
        return seen_until - repair.ts >= _READINGS_SETTLE
    return link.symptomatic and seen_until - repair.ts >= 2 * _READINGS_SETTLE


def _tried(action: str, end: End, failed: list[Repair]) -> bool:
    """Only a replacement is held to its end: the others are asked for at both."""
    return any(
        repair.action in (action, _INCLUDED_IN.get(action))
        and (action != "replace_module" or repair.side == end.side)
        for repair in failed
    )


def _replaceable(end: End, link: Condition, policy: PolicySettings) -> bool:
    names = [name.casefold() for name in (link.profile, end.part_number, end.device) if name]
    return not any(
        fnmatchcase(name, pattern.casefold()) for name in names for pattern in policy.fixed_optics
    )


def _describe(repair: Repair, link: Condition) -> str:
    end = next((end for end in link.ends if end.side == repair.side), link.ends[0])
    return f"{_NAMES[repair.action]} at {end} on {repair.ts:%Y-%m-%d}"

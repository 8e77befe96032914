"""Each link's advice as one instruction. Where it asks for a repair, its ticket's words say so."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from flapcast.enums import REPAIRS, Action, Guard, Priority
from flapcast.findings import Finding
from flapcast.policy.advice import Recommendation
from flapcast.policy.instructions import NOT_KNOWN, instruction_for, mark_command, rack_of
from flapcast.policy.reasons import Cost, Why
from flapcast.policy.repairs import is_copper_nvlink
from flapcast.settings.policy import PolicySettings
from flapcast.tables.advice import WORK_ITEMS
from flapcast.text import counted
from flapcast.tickets.faults import Fault
from flapcast.tickets.traffic import GO, WAIT, mark_drained
from flapcast.tickets.wording import WHAT_TO_DO, Sections, describe, work_for

Item = dict[str, Any]

_DUE = {
    Priority.HIGH: "High priority: today.",
    Priority.MEDIUM: "Medium priority: within days.",
    Priority.LOW: "Low priority: at the next visit.",
}
_WHY_MOVE = {
    Cost.DRAINS.name: "this drains {units} ({gpus}).",
    Cost.MIGRATE.name: "this leaves {units} too little bandwidth.",
}


def work_items(
    advice: list[Recommendation],
    faults: list[Fault],
    ticket_keys: Mapping[str, str],
    policy: PolicySettings,
) -> pl.DataFrame:
    """A link that needs a technician and is in none of the `faults` has a dismissed ticket."""
    described = [(fault, describe(fault, work_for(fault))[1]) for fault in faults]
    tickets = {link: (fault, words) for fault, words in described for link in fault.link_ids}
    items = []
    for each in advice:
        link_id, rack = each.link.link_id, rack_of(each.link, each.end)
        fault, words = tickets.get(link_id, (None, {}))
        item = _instruction(each, words, policy)
        item |= {
            "link_id": link_id,
            "work_device": each.end.device,
            "work_port": each.end.port,
            "work_rack": None if rack == NOT_KNOWN else rack,
            "other_end": _other_end(each),
            "hold_notes": _hold_notes(each, item),
            "no_ticket": None if link_id in ticket_keys else _why_no_ticket(fault, policy),
            "shared_fault": fault.scope if fault and len(fault.advice) > 1 else None,
        }
        items.append(item)
    return WORK_ITEMS.frame(items)


def _instruction(advice: Recommendation, ticket: Sections, policy: PolicySettings) -> Item:
    link, free = advice.link, not advice.hold
    paused = advice.held_by in (Guard.SNOOZE, Guard.BREAKER)
    repair = ticket[WHAT_TO_DO][0] if ticket and advice.repair and not paused else None
    due = advice.priority and _DUE[advice.priority]
    if advice.action == Action.RELEASE and free:
        record = mark_command(advice.end, "release")
        return _to_do("Release", f"Put it back in service, and record that: {record}", "Today.")
    if advice.takes_out and free:
        words = f"Have its traffic moved off. {_after_quarantine(advice, repair)}"
        return _to_do("Quarantine", words, due) | _clearance(advice, ticket)
    if link.shut_since_repair and link.quarantined and not paused:
        return _to_do("Enable", instruction_for(advice).do[0], due)
    if repair and due and advice.takes_out and _unplugs(advice) and WAIT in ticket:
        words = f"Have an engineer decide whether to override the hold. Only then: {repair}"
        return _to_do("Decide", words, due) | _clearance(advice, ticket)
    if repair and due:
        meanwhile = " Until then, keep new jobs off it." * (advice.action == Action.DAMPEN)
        return _to_do("Repair", repair, due + meanwhile) | _clearance(advice, ticket)
    if advice.action == Action.DAMPEN and free:
        return _to_do("Dampen", "Keep new jobs off it.", "From today, until it is quiet.")
    if not free:
        return _no_work("Hold", "Change nothing while the hold lasts.", None)
    if link.quarantined:
        return _no_work("Hold", "Keep it in quarantine.", "Until a night advises its release.")
    if any(note.kind == Why.VERIFYING_REPAIR for note in advice.repair_notes):
        return _no_work("Watch", instruction_for(advice).do[0], "The next nights will tell.")
    if due:
        return _no_work("Watch", "No work is asked for, as someone closed its ticket.", None)
    return _no_work("Watch", "No work is due.", _when_due(advice, policy))


def _after_quarantine(advice: Recommendation, repair: str | None) -> str:
    if repair:
        return f"{'Then' if _unplugs(advice) else 'Meanwhile'}: {repair}"
    why = "someone closed its ticket" if advice.repair else "its last repair is being verified"
    return f"Unplug nothing, as {why}. Record it: {mark_drained(advice.end)}"


def _unplugs(advice: Recommendation) -> bool:
    return advice.repair in REPAIRS or is_copper_nvlink(advice.link)


def _to_do(step: str, instruction: str, due: str | None) -> Item:
    return {"to_do": True, "step": step, "instruction": instruction, "due": due}


def _no_work(step: str, instruction: str, due: str | None) -> Item:
    return _to_do(step, instruction, due) | {"to_do": False}


def _clearance(advice: Recommendation, ticket: Sections) -> Item:
    heading = next((each for each in (GO, WAIT) if each in ticket), None)
    unplugs = advice.takes_out or _unplugs(advice)
    return {
        "clearance": heading,
        "clearance_notes": heading and ticket[heading],
        "move_jobs": _why_move(advice.impact) if unplugs and heading != GO else None,
    }


def _other_end(advice: Recommendation) -> str | None:
    """Beside a rack that is not known, the other end's would be taken for the place to go."""
    link = advice.link
    if not (far := next((end for end in link.ends if end != advice.end), None)):
        return None
    return str(far) + f", rack {rack_of(link, far)}" * (rack_of(link, advice.end) != NOT_KNOWN)


def _why_move(impact: list[Finding]) -> str | None:
    """The last finding covers the whole repair."""
    effect = impact[-1].facts.get("effect")
    if not effect or effect.kind.name not in _WHY_MOVE:
        return None
    units, gpus = " and ".join(effect.facts["units"]), counted(effect.facts["gpus"], "GPU")
    return _WHY_MOVE[effect.kind.name].format(units=units, gpus=gpus)


def _when_due(advice: Recommendation, policy: PolicySettings) -> str:
    days_left, lead = advice.link.days_left or 0, policy.lead_days
    if days_left >= lead + 1:
        return (
            f"A repair falls due in about {counted(round(days_left - lead), 'day')}, "
            f"{lead:g} days before its limit, or sooner if it worsens."
        )
    return (
        "A repair falls due if it keeps flapping, or if a fault in its readings brings its "
        f"7-day risk to {policy.ticket_risk:.0%}."
    )


def _hold_notes(advice: Recommendation, item: Item) -> list[str] | None:
    if not advice.hold:
        return None
    meanwhile = "No repair is asked for meanwhile."
    if item.get("clearance") == GO:
        meanwhile = "Repair it meanwhile: it carries no traffic."
    elif item["step"] == "Decide":
        meanwhile = (
            "Do not repair it meanwhile, unless an engineer decides so: that takes it out too."
        )
    elif item["to_do"]:
        meanwhile = "Meanwhile, do the checks that unplug nothing."
    return [str(advice.hold.lifts), meanwhile]


def _why_no_ticket(fault: Fault | None, policy: PolicySettings) -> str:
    if not fault:
        return "No ticket, as no technician is needed."
    most = policy.max_new_tickets
    return f"No ticket yet: max_new_tickets allows {most} a night, and the most urgent go first."

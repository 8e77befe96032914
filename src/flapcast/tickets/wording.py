"""A ticket's words: all that a technician needs, in plain text."""

from collections import Counter
from datetime import date
from shlex import quote

from flapcast.policy.condition import End
from flapcast.text import counted, for_terminal
from flapcast.tickets.faults import PRIORITIES, AffectedLink, Fault
from flapcast.tickets.ticket import BREAKER, Work

_LISTED = 40
_TITLE_LENGTH = 160  # ServiceNow's limit, and the least among the trackers.
_TASKS = {
    "clean": ("Clean", "Inspect and clean the connectors at {end}, then those at the other end."),
    "reseat": ("Reseat", "Reseat the module and its connector at {end}, then at the other end."),
    "replace_module": ("Replace the module in", "Replace the module in {end}."),
    "replace_fiber": ("Replace the fiber at", "Replace the fiber from {end}; clean both ports."),
    "investigate": ("Investigate", "No routine repair fits. Have an engineer look at {end}."),
    None: ("Verify the repair of", "Nothing for now: the last repair is being verified."),
}
_CAUSES = {
    "laser_aging": "the laser is wearing out",
    "ber_drift": "errors rise while the light holds",
    "contamination": "light is lost in one direction",
    "fiber": "light is lost in both directions",
    "intermittent": "the link is unsteady",
    "shared": "its neighbours suffer too",
}

Sections = dict[str, list[str]]
"""Lines by heading."""


def work_for(fault: Fault) -> Work:
    first = fault.affected[0]
    priority = min((member.priority for member in fault.affected), key=PRIORITIES.index)
    advice = tuple(sorted({_advice(member) for member in fault.affected}))
    if fault.scope == BREAKER:
        return Work("high", "shared", "investigate", None, None, None, None, ())
    if not _is_single_repair(fault):
        device = first.end.device if len({n.end.device for n in fault.affected}) == 1 else None
        repairs = sorted({member.advice.repair or "investigate" for member in fault.affected})
        return Work(
            priority, "shared", "investigate", device, None, None, None, (*advice, *repairs)
        )
    end, link = first.end, first.link
    lane = link.suspect_lane if end == link.ends[0] else None
    cause = link.cause or "unknown"
    return Work(
        priority, cause, first.advice.repair, end.device, end.port, lane, end.serial, advice
    )


def write(fault: Fault, work: Work, as_of: date) -> tuple[str, str]:
    """The title and the text."""
    if fault.scope == BREAKER:
        title, sections = _for_breaker(fault)
    elif _is_single_repair(fault):
        title, sections = _for_single_repair(fault, work)
    else:
        title, sections = _for_common_cause(fault, work)
    sections[f"Evidence as of {as_of}"] = sections.pop("Evidence")
    text = "\n\n".join(
        "\n".join([heading, *(f"- {_one_line(line)}" for line in lines)])
        for heading, lines in sections.items()
    )
    return _one_line(title)[:_TITLE_LENGTH], text


def _is_single_repair(fault: Fault) -> bool:
    return len(fault.affected) == 1 or (
        all(member.end.sibling_links for member in fault.affected)
        and len({(member.end.device, member.end.serial) for member in fault.affected}) == 1
    )


def _for_single_repair(fault: Fault, work: Work) -> tuple[str, Sections]:
    first = fault.affected[0]
    link, end = first.link, first.end
    verb, task = _TASKS[work.repair]
    lane = f", lane {work.suspect_lane}" if work.suspect_lane else ""
    trouble = "the link is down" if link.broken_ts else "the link flaps"
    places = {"Pod": link.pod, "Rack of the A end": link.rack}
    where = [
        f"Work at {_end(end, lane)}",
        *([f"Other end: {_end(far)}" for far in link.ends if far != end] or ["Other end: unknown"]),
        "Link: " + ", ".join(fault.link_ids),
        *(f"{name}: {place}" for name, place in places.items() if place),
    ]
    todo = [task.format(end=end), f"Advice for the link: {_advice(first)}."]
    if work.repair not in (None, "investigate"):
        todo.append(f"Afterwards, record it: flapcast mark {quote(str(end))} {work.repair}")
    risk = f"{link.p_flap_7d:.0%} risk of a flap within 7 days"
    evidence = first.advice.reasons.removesuffix(first.advice.impact).split("; ")
    return f"{verb} {end}{lane}: {_CAUSES.get(link.cause or '', trouble)}", {
        "What to do": todo,
        "Where": where,
        "What it costs": first.advice.impact.split("; "),
        "Evidence": [*filter(None, evidence), risk],
    }


def _for_common_cause(fault: Fault, work: Work) -> tuple[str, Sections]:
    device, links = work.suspect_device or "their devices", counted(len(fault.affected), "link")
    look = (
        f"Look for what they share on {device}: a line card, breakout, patch panel, power, "
        "cooling or a recent change. Replace no module before that is ruled out."
    )
    own = [
        f"Then, for a fault of its own: {_TASKS[member.advice.repair][1].format(end=member.end)}"
        for member in fault.affected
        if member.advice.repair not in (None, "investigate")
    ]
    places = [
        f"{member.link.link_id} at {_end(member.end)}: {_advice(member)}; {member.advice.impact}"
        for member in fault.affected
    ]
    return f"Investigate {device}: {links} suffer together", {
        "What to do": _capped([look, *own]),
        "Where, and what it costs": _capped(places),
        "Evidence": _evidence(fault),
    }


def _for_breaker(fault: Fault) -> tuple[str, Sections]:
    devices = Counter(end.device for member in fault.affected for end in member.link.ends)
    links = counted(len(fault.affected), "link")
    return f"The breaker tripped: {links} turned bad at once", {
        "What to do": [
            "Repair no single link yet. With so many bad at once, the data or a common cause is "
            "the likelier story, so the breaker holds every new quarantine.",
            "Check the collectors, their units and clocks; then power, cooling and recent changes.",
            "If it was planned work, load its window as a maintenance table and run again.",
            "If the links really are bad, raise breaker_pct under [policy] and run again.",
        ],
        "Where": [
            f"{device}: {counted(count, 'link')}" for device, count in devices.most_common(10)
        ],
        "Evidence": _evidence(fault),
    }


def _evidence(fault: Fault) -> list[str]:
    return _capped(
        [f"{n.link.link_id}: {n.link.reasons or n.advice.reasons}" for n in fault.affected]
    )


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _LISTED
    return lines[:_LISTED] + [f"and {more:,} more, in the recommendations table"] * (more > 0)


def _advice(member: AffectedLink) -> str:
    held_by = member.advice.held_by
    return f"{member.advice.action}, held by {held_by}" if held_by else member.advice.action


def _end(end: End, lane: str = "") -> str:
    module = ", ".join(filter(None, (end.serial and f"serial {end.serial}", end.part_number)))
    return f"{end}{lane} ({module})" if module else f"{end}{lane}"


def _one_line(text: str) -> str:
    return " ".join(for_terminal(text).split())

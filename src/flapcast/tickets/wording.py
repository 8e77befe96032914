"""A ticket's words: all that a technician needs, in plain text."""

from collections import Counter
from dataclasses import replace
from datetime import date

from flapcast.enums import DEVICE_CAUSES, REPAIRS, Cause, Priority, Repair
from flapcast.findings import joined
from flapcast.policy.advice import Recommendation
from flapcast.policy.condition import Condition, End
from flapcast.policy.instructions import (
    NOT_KNOWN,
    Instruction,
    device_instruction,
    instruction_for,
    rack_of,
)
from flapcast.policy.repairs import Step, is_copper_nvlink, is_one_piece
from flapcast.text import cable_text, counted, one_line
from flapcast.tickets.faults import Fault, urgency
from flapcast.tickets.ticket import BREAKER, Ticket, Work, is_about_restarts
from flapcast.tickets.traffic import GO, WAIT, clearance, way_to_go

WHAT_TO_DO = "What to do"

_LISTED = 40
_TITLE_LENGTH = 160  # ServiceNow's limit, and the least among the trackers.
_TOGETHER = {
    Cause.SHARED: "suffer together",
    Cause.OVERHEATING: "run too hot; check its airflow",
    Cause.POWER: "have abnormal power; check its supply",
    Cause.ANOMALY: "show an unusual signal",
}
_TITLE_VERBS = {
    Repair.REPLACE_MODULE: "Replace the module in",
    Repair.REPLACE_FIBER: "Replace the fiber at",
    None: "Verify the repair of",
}

Sections = dict[str, list[str]]
"""Lines by heading."""


def work_for(fault: Fault) -> Work:
    first = fault.advice[0]
    priority = min(fault.advice, key=urgency).priority or Priority.LOW
    if fault.scope == BREAKER:
        return Work(Priority.HIGH, Cause.SHARED, Repair.INVESTIGATE)
    if is_about_restarts(fault.scope):
        rack = rack_of(first.link, first.end)
        return Work(priority, Cause.SHARED, Repair.INVESTIGATE, first.end.device, advice=(rack,))
    if _is_single_repair(fault):
        end, link = first.end, first.link
        lane = link.suspect_lane if end == link.ends[0] else None
        cause, details = link.cause or Cause.UNKNOWN, _where(link, end)
        work = Work(priority, cause, first.repair, end.device, end.port, lane, end.serial)
    else:
        device = first.end.device if len({e.end.device for e in fault.advice}) == 1 else None
        cause = _common_cause(fault) if device else Cause.SHARED
        details = sorted({str(each.repair or Repair.INVESTIGATE) for each in fault.advice})
        details += sorted({rack_of(each.link, each.end) for each in fault.advice})
        work = Work(priority, cause, Repair.INVESTIGATE, device)
    actions = sorted({_advice(each) for each in fault.advice})
    killed = sorted(f"job {each.killed.job_ids[0]}" for each in fault.advice if each.killed)
    return replace(work, advice=(*actions, *details, *killed, _text(_go_or_wait(fault, work))))


def write(fault: Fault, work: Work, as_of: date) -> tuple[str, str]:
    """The title and the text."""
    title, sections = describe(fault, work)
    sections[f"Evidence as of {as_of}"] = sections.pop("Evidence")
    return one_line(title)[:_TITLE_LENGTH], _text(sections)


def describe(fault: Fault, work: Work) -> tuple[str, Sections]:
    if fault.scope == BREAKER:
        return _for_breaker(fault)
    if is_about_restarts(fault.scope):
        return _for_restarts(fault)
    for_links = _for_single_repair if _is_single_repair(fault) else _for_common_cause
    title, sections = for_links(fault, work)
    return title, _go_or_wait(fault, work) | sections


def with_go_or_wait(ticket: Ticket, links: list[Condition], off: frozenset[str]) -> Ticket:
    """For a ticket that asks for nothing new tonight. The rest of its words stay."""
    work, (said, _, rest) = ticket.work, ticket.text.partition("\n\n")
    # A device's ticket may ask for repairs of single links too, and a reseat unplugs the most.
    repair = Repair.RESEAT if set(REPAIRS).intersection(work.advice) else work.repair
    suspect = work.suspect_device, work.suspect_port
    ends = (min(link.ends, key=lambda end: (end.device, end.port) != suspect) for link in links)
    steps = [(link, Step(repair, end, [])) for link, end in zip(links, ends, strict=True)]
    heading, lines = clearance(steps, off)
    if not said.startswith(WAIT if heading == GO else GO):
        return ticket
    said = _text({heading: lines})
    work = replace(work, advice=(*work.advice[:-1], said))
    return replace(ticket, work=work, text=f"{said}\n\n{rest}")


def _text(sections: Sections) -> str:
    return "\n\n".join(
        "\n".join([heading, *(f"- {one_line(line)}" for line in lines)])
        for heading, lines in sections.items()
        if lines
    )


def _is_single_repair(fault: Fault) -> bool:
    return len(fault.advice) == 1 or (
        all(each.end.sibling_links for each in fault.advice)
        and len({(each.end.device, each.end.serial) for each in fault.advice}) == 1
    )


def _common_cause(fault: Fault) -> Cause:
    cause, *others = {each.link.cause for each in fault.advice}
    return cause if cause in DEVICE_CAUSES and not others else Cause.SHARED


def _go_or_wait(fault: Fault, work: Work) -> Sections:
    if work.repair is None:
        return {}
    steps = [(each.link, Step(each.repair, each.end, [])) for each in fault.advice]
    heading, lines = clearance(steps, fault.off)
    return {heading: lines + (way_to_go(fault.advice, work.repair) if heading == WAIT else [])}


def _for_single_repair(fault: Fault, work: Work) -> tuple[str, Sections]:
    first = fault.advice[0]
    link, end, instruction = first.link, first.end, instruction_for(first)
    verb = _TITLE_VERBS.get(work.repair, str(work.repair).capitalize())
    if work.repair == Repair.REPLACE_FIBER and is_one_piece(link):
        verb = "Replace the cable at"
    lane = f", lane {work.suspect_lane}" if work.suspect_lane else ""
    risk = f"{link.p_flap_7d:.0%} risk of a flap within 7 days"
    return f"{verb} {end}{lane}: {work.cause.summary or _trouble(link)}", {
        "Where": [*_where(link, end, lane), "Link: " + ", ".join(fault.link_ids)],
        **_steps(instruction),
        "What it costs": [*map(str, first.impact), f"Advice for the link: {_advice(first)}."],
        "Evidence": [*map(str, first.reasons), risk],
    }


def _steps(instruction: Instruction) -> Sections:
    return {
        "Bring": _capped(instruction.bring),
        WHAT_TO_DO: _capped(instruction.do),
        "It is cured when": _capped(instruction.cured_when),
        "If it is not": instruction.if_not,
    }


def _where(link: Condition, end: End, lane: str = "") -> list[str]:
    rack = rack_of(link, end)
    lines = [f"Work at {_end(end, lane)}", f"Rack of {end.device}: {rack}"]
    far = next((each for each in link.ends if each != end), None)
    lines.append(f"Other end: {_end(far) if far else NOT_KNOWN}")
    # As the only rack on the ticket, the other end's would be taken for the place to go.
    if far and rack != NOT_KNOWN:
        lines.append(f"Rack of {far.device}: {rack_of(link, far)}")
    label = link.cable_label and f"label {link.cable_label}"
    cable = cable_text(label, link.cable_type, link.cable_length_m)
    if cable or not is_copper_nvlink(link):
        lines.append(f"Cable: {cable or NOT_KNOWN}")
    return lines + ([f"Pod: {link.pod}"] if link.pod else [])


def _trouble(link: Condition) -> str:
    if link.down:
        return "the link is down" if link.broken_ts else "the link is shut"
    return "its readings are out of limits" if link.out_of_limits else "the link flaps"


def _for_common_cause(fault: Fault, work: Work) -> tuple[str, Sections]:
    device, links = work.suspect_device or "their devices", counted(len(fault.advice), "link")
    instruction = device_instruction([each.link for each in fault.advice], work.cause, device)
    for own in (instruction_for(each) for each in fault.advice if each.repair in REPAIRS):
        instruction.do.append(f"Then, for a fault of its own: {' '.join(own.do)}")
        instruction.bring.extend(part for part in own.bring if part not in instruction.bring)
    places = [
        f"{each.link.link_id} at {_end(each.end)}, rack {rack_of(each.link, each.end)}: "
        f"{_advice(each)}; {joined(each.impact)}"
        for each in fault.advice
    ]
    return f"Investigate {device}: {links} {_TOGETHER[work.cause]}", {
        "Where, and what it costs": _capped(places),
        **_steps(instruction),
        "Evidence": _evidence(fault),
    }


def _for_restarts(fault: Fault) -> tuple[str, Sections]:
    first = fault.advice[0]
    device, rack = first.end.device, rack_of(first.link, first.end)
    return f"Investigate {device}: it went down, and nothing explains why", {
        WHAT_TO_DO: [
            f"Look at the crash logs, power and cooling of {device}. Repair none of its links.",
            "If it was planned work, load its window as a maintenance table and run again.",
        ],
        "Where": [f"{device}, rack {rack}: {counted(len(fault.advice), 'link')}"],
        "Evidence": [*map(str, first.why)],
    }


def _for_breaker(fault: Fault) -> tuple[str, Sections]:
    devices = Counter(end.device for each in fault.advice for end in each.link.ends)
    links = counted(len(fault.advice), "link")
    return f"The breaker tripped: {links} turned bad at once", {
        WHAT_TO_DO: [
            "Repair no single link yet. With so many bad at once, the data or a common cause is "
            "the likelier story, so the breaker holds every new quarantine.",
            "Check the collectors, their units and clocks; then power, cooling and recent changes.",
            "If it was planned work, load its window as a maintenance table and run again.",
            "If the links really are bad, raise breaker_pct under [policy] and run again.",
        ],
        "Where": [f"{device}: {counted(n, 'link')}" for device, n in devices.most_common(10)],
        "Evidence": _evidence(fault),
    }


def _evidence(fault: Fault) -> list[str]:
    def findings(advice: Recommendation) -> str:
        own = advice.link.evidence
        return joined([*own, *advice.about_killed] if own else advice.reasons)

    return _capped([f"{each.link.link_id}: {findings(each)}" for each in fault.advice])


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _LISTED
    return lines[:_LISTED] + [f"and {more:,} more, in the recommendations table"] * (more > 0)


def _advice(advice: Recommendation) -> str:
    return f"{advice.action}, held by {advice.held_by}" if advice.hold else str(advice.action)


def _end(end: End, lane: str = "") -> str:
    module = ", ".join(filter(None, (end.serial and f"serial {end.serial}", end.part_number)))
    return f"{end}{lane} ({module})" if module else f"{end}{lane}"

"""A ticket's words: all that a technician needs, in plain text."""

from collections import Counter
from datetime import date
from shlex import quote

from flapcast.enums import DEVICE_CAUSES, REPAIRS, Cause, Priority, Repair
from flapcast.findings import joined
from flapcast.policy.advice import Recommendation
from flapcast.policy.condition import Condition, End
from flapcast.text import counted, one_line
from flapcast.tickets.faults import Fault, urgency
from flapcast.tickets.ticket import BREAKER, Work, is_about_restarts

ENABLE = "Enable the link, with traffic kept off it, so that the repair can be verified."

_LISTED = 40
_TITLE_LENGTH = 160  # ServiceNow's limit, and the least among the trackers.
_TASKS = {
    Repair.CLEAN: "Inspect and clean the connectors at {end}, then those at the other end.",
    Repair.RESEAT: "Reseat the module and its connector at {end}, then at the other end.",
    Repair.REPLACE_MODULE: "Replace the module in {end}.",
    Repair.REPLACE_FIBER: "Replace the fiber from {end}; clean both ports.",
    Repair.INVESTIGATE: "No routine repair fits. Have an engineer look at {end}.",
    None: "Nothing for now: the last repair is being verified.",
}
_TASKS_BY_CAUSE: dict[tuple[Cause, Repair | None], str] = {
    (Cause.OVERHEATING, Repair.INVESTIGATE): (
        "Restore the airflow at {end}: check the fans, filters, blanking panels and inlet "
        "temperature. A new module would run as hot."
    ),
    (Cause.POWER, Repair.INVESTIGATE): (
        "Check the supply at {end}: the PSUs, their feeds and the rail to the cage. "
        "Replace no module before that is ruled out."
    ),
    (Cause.COHORT, Repair.REPLACE_MODULE): (
        "Replace the module in {end} with one of ANOTHER part, lot or firmware than the evidence "
        "names. A spare from the same batch is as likely to fail."
    ),
    (Cause.ANOMALY, Repair.INVESTIGATE): (
        "Have an engineer look at {end}, starting from the signal that the evidence names. "
        "Flapcast cannot tell which part is at fault."
    ),
}
_TOGETHER = {
    Cause.SHARED: "suffer together",
    Cause.OVERHEATING: "run too hot; check its airflow",
    Cause.POWER: "have abnormal power; check its supply",
    Cause.ANOMALY: "show an unusual signal",
}
_LOOK_FOR_SHARED = (
    "Look for what they share on {end}: a line card, breakout, patch panel, power, "
    "cooling or a recent change. Replace no module before that is ruled out."
)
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
    actions = tuple(sorted({_advice(each) for each in fault.advice}))
    if fault.scope == BREAKER:
        return Work(Priority.HIGH, Cause.SHARED, Repair.INVESTIGATE)
    if is_about_restarts(fault.scope):
        return Work(priority, Cause.SHARED, Repair.INVESTIGATE, first.end.device)
    if not _is_single_repair(fault):
        device = first.end.device if len({e.end.device for e in fault.advice}) == 1 else None
        repairs = sorted({str(each.repair or Repair.INVESTIGATE) for each in fault.advice})
        cause = _common_cause(fault) if device else Cause.SHARED
        return Work(priority, cause, Repair.INVESTIGATE, device, advice=(*actions, *repairs))
    end, link = first.end, first.link
    lane = link.suspect_lane if end == link.ends[0] else None
    cause = link.cause or Cause.UNKNOWN
    return Work(priority, cause, first.repair, end.device, end.port, lane, end.serial, actions)


def write(fault: Fault, work: Work, as_of: date) -> tuple[str, str]:
    """The title and the text."""
    if fault.scope == BREAKER:
        title, sections = _for_breaker(fault)
    elif is_about_restarts(fault.scope):
        title, sections = _for_restarts(fault)
    elif _is_single_repair(fault):
        title, sections = _for_single_repair(fault, work)
    else:
        title, sections = _for_common_cause(fault, work)
    sections[f"Evidence as of {as_of}"] = sections.pop("Evidence")
    text = "\n\n".join(
        "\n".join([heading, *(f"- {one_line(line)}" for line in lines)])
        for heading, lines in sections.items()
    )
    return one_line(title)[:_TITLE_LENGTH], text


def _is_single_repair(fault: Fault) -> bool:
    return len(fault.advice) == 1 or (
        all(each.end.sibling_links for each in fault.advice)
        and len({(each.end.device, each.end.serial) for each in fault.advice}) == 1
    )


def _common_cause(fault: Fault) -> Cause:
    cause, *others = {each.link.cause for each in fault.advice}
    return cause if cause in DEVICE_CAUSES and not others else Cause.SHARED


def _task(advice: Recommendation) -> str:
    key = advice.link.cause or Cause.UNKNOWN, advice.repair
    return _TASKS_BY_CAUSE.get(key, _TASKS[advice.repair]).format(end=advice.end)


def _for_single_repair(fault: Fault, work: Work) -> tuple[str, Sections]:
    first = fault.advice[0]
    link, end = first.link, first.end
    verb = _TITLE_VERBS.get(work.repair, str(work.repair).capitalize())
    lane = f", lane {work.suspect_lane}" if work.suspect_lane else ""
    places = {"Pod": link.pod, "Rack of the A end": link.rack}
    where = [
        f"Work at {_end(end, lane)}",
        *([f"Other end: {_end(far)}" for far in link.ends if far != end] or ["Other end: unknown"]),
        "Link: " + ", ".join(fault.link_ids),
        *(f"{name}: {place}" for name, place in places.items() if place),
    ]
    task = ENABLE if link.shut_since_repair else _task(first)
    todo = [task, f"Advice for the link: {_advice(first)}."]
    if work.repair in REPAIRS:
        todo.append(f"Afterwards, record it: flapcast mark {quote(str(end))} {work.repair}")
    risk = f"{link.p_flap_7d:.0%} risk of a flap within 7 days"
    return f"{verb} {end}{lane}: {work.cause.summary or _trouble(link)}", {
        "What to do": todo,
        "Where": where,
        "What it costs": [*map(str, first.impact)],
        "Evidence": [*map(str, first.reasons), risk],
    }


def _trouble(link: Condition) -> str:
    if link.down:
        return "the link is down" if link.broken_ts else "the link is shut"
    return "its readings are out of limits" if link.out_of_limits else "the link flaps"


def _for_common_cause(fault: Fault, work: Work) -> tuple[str, Sections]:
    device, links = work.suspect_device or "their devices", counted(len(fault.advice), "link")
    look = _TASKS_BY_CAUSE.get((work.cause, work.repair), _LOOK_FOR_SHARED).format(end=device)
    own = [
        f"Then, for a fault of its own: {_task(each)}"
        for each in fault.advice
        if each.repair in REPAIRS
    ]
    places = [
        f"{each.link.link_id} at {_end(each.end)}: {_advice(each)}; {joined(each.impact)}"
        for each in fault.advice
    ]
    return f"Investigate {device}: {links} {_TOGETHER[work.cause]}", {
        "What to do": _capped([look, *own]),
        "Where, and what it costs": _capped(places),
        "Evidence": _evidence(fault),
    }


def _for_restarts(fault: Fault) -> tuple[str, Sections]:
    first = fault.advice[0]
    device = first.end.device
    return f"Investigate {device}: it went down, and nothing explains why", {
        "What to do": [
            f"Look at the crash logs, power and cooling of {device}. Repair none of its links.",
            "If it was planned work, load its window as a maintenance table and run again.",
        ],
        "Where": [f"{device}: {counted(len(fault.advice), 'link')}"],
        "Evidence": [*map(str, first.why)],
    }


def _for_breaker(fault: Fault) -> tuple[str, Sections]:
    devices = Counter(end.device for each in fault.advice for end in each.link.ends)
    links = counted(len(fault.advice), "link")
    return f"The breaker tripped: {links} turned bad at once", {
        "What to do": [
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
    found = ((each.link.link_id, each.link.evidence or each.reasons) for each in fault.advice)
    return _capped([f"{link_id}: {joined(findings)}" for link_id, findings in found])


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _LISTED
    return lines[:_LISTED] + [f"and {more:,} more, in the recommendations table"] * (more > 0)


def _advice(advice: Recommendation) -> str:
    return f"{advice.action}, held by {advice.held_by}" if advice.hold else str(advice.action)


def _end(end: End, lane: str = "") -> str:
    module = ", ".join(filter(None, (end.serial and f"serial {end.serial}", end.part_number)))
    return f"{end}{lane} ({module})" if module else f"{end}{lane}"

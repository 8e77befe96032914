"""Go or wait: whether traffic is off every link that a ticket's work would unplug."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from flapcast.enums import REPAIRS, Action, Repair
from flapcast.models.diagnosis.evidence import Evidence
from flapcast.policy.advice import Recommendation
from flapcast.policy.condition import Condition, End
from flapcast.policy.instructions import mark_command
from flapcast.policy.repairs import Step, is_copper_nvlink
from flapcast.text import first_few

GO, WAIT = "GO: traffic is off", "WAIT: unplug nothing yet"

_DRAINED = " --note drained"  # Or a link that stays lit would count as never taken out.
_STAYS_DOWN = (Evidence.SHUT, Evidence.MODULE_OUT, Evidence.LASERS_OFF)


class Clearance(NamedTuple):
    """Its words hold no reading, so they change only when a link leaves service or returns."""

    heading: str
    lines: list[str]


def without_traffic(links: Iterable[Condition]) -> frozenset[str]:
    off = (link for link in links if (link.quarantined and not link.still_up) or _stays_down(link))
    return frozenset(link.link_id for link in off)


def clearance(work: list[tuple[Condition, Step]], off: Collection[str]) -> Clearance:
    """`off` names the links without traffic, besides those that are worked on."""
    links = sorted((link for link, _ in work), key=lambda link: link.link_id)
    own = {link.link_id for link in links}
    siblings = {sibling for link, step in work for sibling in step.links_unplugged(link)} - own
    live, live_siblings = sorted(own - without_traffic(links)), sorted(siblings.difference(off))
    hosts = first_few(sorted({link.a_device for link in links if is_copper_nvlink(link)}))
    lines = []
    if live and hosts:
        lines.append(f"Jobs may be running on {hosts}, and a reset would end them all.")
    elif live:
        lines.append(f"In service: {first_few(live)}.")
    if doubted := [link.link_id for link in links if link.still_up and link.link_id in live]:
        lines.append(f"Marked as quarantined, but still up: {first_few(doubted)}.")
    if live_siblings:
        lines.append(f"In service, and in a module that this unplugs: {first_few(live_siblings)}.")
    if lines:
        return Clearance(WAIT, lines)
    marked = [link.link_id for link in links if link.quarantined]
    for state, names in (("In quarantine", marked), ("Down", sorted(own.difference(marked)))):
        if names:
            lines.append(f"{state}: {first_few(names)}.")
    return Clearance(GO, [*lines, _last_check(links)])


def way_to_go(advice: list[Recommendation], repair: Repair | None) -> list[str]:
    """What turns a wait into a go. It never asks for what a guard holds back."""
    first = advice[0]
    mark = mark_drained(first.end)
    if all(is_copper_nvlink(each.link) for each in advice):
        return [f"Have the host drained. Once its last job has ended, record that: {mark}"]
    lines = [] if repair in REPAIRS else ["Checks that unplug nothing can be done now."]
    if guards := sorted({str(each.held_by) for each in advice if each.held_by}):
        held = f"Held by {' and '.join(guards)}"
        return [*lines, f"{held}: take nothing out of service until an engineer has weighed that."]
    guarded = all(each.action == Action.QUARANTINE for each in advice)
    if not guarded and repair not in REPAIRS:
        return lines
    if advice[1:] or first.end.sibling_links:
        mark = f"flapcast mark DEVICE:PORT quarantine{_DRAINED}, for each link"
    weigh = "" if guarded else "weigh what it costs, which no guard has checked, then "
    return [
        *lines,
        f"Have an engineer {weigh}move the traffic off and record that: {mark}",
        "The next night's run then changes this to GO.",
    ]


def mark_drained(end: End) -> str:
    return mark_command(end, "quarantine") + _DRAINED


def _stays_down(link: Condition) -> bool:
    """A short outage may end at any moment, and an NVLink's host runs jobs without it."""
    lasting = link.broken_ts or any(each.kind in _STAYS_DOWN for each in link.evidence)
    return bool(lasting) and not is_copper_nvlink(link)


def _last_check(links: list[Condition]) -> str:
    """A mark is someone's word, a draining host still runs jobs, and a night's data is old."""
    if all(map(is_copper_nvlink, links)):
        return "Before the reset, confirm that no job is left on the host."
    return (
        "Before you unplug it, confirm that the port is down or carries nothing, "
        "and that no job is left on a host at either end."
    )

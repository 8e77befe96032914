"""What a technician is told about one repair, wherever it is shown."""

from collections.abc import Sequence
from shlex import join
from typing import NamedTuple

from flapcast.enums import REPAIRS, Cause, Repair
from flapcast.policy.advice import Recommendation
from flapcast.policy.condition import Condition, End, Hardware
from flapcast.policy.cures import cures
from flapcast.policy.repairs import Step, is_copper_nvlink, is_one_piece, steps_left
from flapcast.text import cable_text, first_few

NOT_KNOWN = "not known"
ENABLE = "Enable the link, with traffic kept off it, so that the repair can be verified."

_TASKS = {
    Repair.CLEAN: "Inspect and clean the connectors at {end}, then those at the other end.",
    Repair.RESEAT: "Reseat the module and its connector at {end}, then at the other end.",
    Repair.REPLACE_MODULE: "Replace the module in {end}.",
    Repair.REPLACE_FIBER: "Replace the fiber from {end}; clean both ports.",
    Repair.INVESTIGATE: "No routine repair fits. Have an engineer look at {end}.",
    None: "Nothing for now: the last repair is being verified.",
}
_TASKS_BY_CAUSE: dict[tuple[Cause | None, Repair | None], str] = {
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
    (Cause.SHARED, Repair.INVESTIGATE): (
        "Look for what the links share on {device}: a line card, breakout, patch panel, power, "
        "cooling or a recent change. Replace no module before that is ruled out."
    ),
}
_WHOLE_CABLE = "Replace the whole cable from {end}: its modules are part of it."
_RESET = (
    "An NVLink has no module or fiber to work on. On {host}, run nvidia-bug-report.sh and keep "
    "its output, then reset the GPUs or restart the host."
)
_AFTER_RESET = (
    "Send that output to the server's vendor. The GPU, its board or tray, or the cable cartridge "
    "needs their service."
)
_ESCALATE = "No routine repair is left. Hand this to a network engineer, with what you found."
_TO_VENDOR = "Open a case with the vendor, with the evidence and what you found."
_AROUND_THE_LINK = (Cause.OVERHEATING, Cause.POWER)
_CLEANING_KIT = "A fiber inspection scope and a connector cleaner"


class Instruction(NamedTuple):
    """Each field is a list of sentences, which may be empty."""

    do: list[str]
    bring: list[str]
    cured_when: list[str]
    if_not: list[str]


def instruction_for(advice: Recommendation) -> Instruction:
    link, step = advice.link, Step(advice.repair, advice.end, advice.repair_notes)
    cured_when = cures(link)
    if is_copper_nvlink(link):
        cured_when.append("nvidia-smi nvlink -s shows the link active, and -e no rising errors")
    cured_when.append("The link is up, and does not flap again")
    if link.shut_since_repair or not step.repair:
        return Instruction([ENABLE if link.shut_since_repair else _TASKS[None]], [], cured_when, [])
    if step.repair == Repair.INVESTIGATE:
        return Instruction([task(link, step)], [], cured_when, [_escalation([link], link.cause)])
    following = steps_left(link, step.notes)[1]
    bring = [] if is_one_piece(link) else [_CLEANING_KIT]
    if part := _part(link, step):
        bring.insert(0, f"A {part}")
    if spare := _part(link, following):
        bring.append(f"For the next step, a {spare}")
    do = [task(link, step), _record(step)]
    return Instruction(do, bring, cured_when, _if_not(link, step, following))


def device_instruction(links: list[Condition], cause: Cause, device: str) -> Instruction:
    """For links that suffer from one cause."""
    cured_when = [cure for link in links for cure in cures(link)[:1]]
    cured_when = [*dict.fromkeys(cured_when), "The links are up, and do not flap again"]
    words = _RESET if _needs_reset(links, cause) else _TASKS_BY_CAUSE[cause, Repair.INVESTIGATE]
    hosts = first_few(sorted({link.a_device for link in links}))
    do = words.format(end=device, device=device, host=hosts)
    return Instruction([do], [], cured_when, [_escalation(links, cause)])


def rack_of(link: Hardware, end: End) -> str:
    return (link.rack if end.side == "a" else link.z_rack) or NOT_KNOWN


def mark_command(end: End, action: str) -> str:
    no_option = ["--"] if end.device.startswith("-") else []
    return join(["flapcast", "mark", *no_option, str(end), action])


def task(link: Hardware, step: Step) -> str:
    words = _TASKS_BY_CAUSE.get((link.cause, step.repair), _TASKS[step.repair])
    if _needs_reset([link], link.cause):
        words = _RESET
    elif is_one_piece(link) and step.repair == Repair.REPLACE_FIBER:
        words = _WHOLE_CABLE
    return words.format(end=step.end, device=step.end.device, host=link.a_device)


def _needs_reset(links: Sequence[Hardware], cause: Cause | None) -> bool:
    return cause not in _AROUND_THE_LINK and all(map(is_copper_nvlink, links))


def _escalation(links: list[Condition], cause: Cause | None) -> str:
    if _needs_reset(links, cause):
        return _AFTER_RESET
    return _ESCALATE if cause in _AROUND_THE_LINK else _TO_VENDOR


def _record(step: Step) -> str:
    return f"Afterwards, record it: {mark_command(step.end, str(step.repair))}"


def _part(link: Condition, step: Step) -> str | None:
    part_number = f"part number {step.end.part_number or NOT_KNOWN}"
    if step.repair == Repair.REPLACE_MODULE:
        batch = ", but of another part, lot or firmware" if link.cause == Cause.COHORT else ""
        return f"module like that in {step.end} ({part_number}){batch}"
    if step.repair != Repair.REPLACE_FIBER:
        return None
    length = "" if link.cable_length_m else f"; length {NOT_KNOWN}"
    size = cable_text(None, link.cable_type or f"type {NOT_KNOWN}", link.cable_length_m) + length
    return f"cable ({size}; {part_number})" if is_one_piece(link) else f"fiber ({size})"


def _if_not(link: Condition, step: Step, following: Step) -> list[str]:
    if following.repair not in REPAIRS:
        return [_ESCALATE]
    lines = [task(link, following), _record(following)]
    if more := sorted(following.links_unplugged(link) - step.links_unplugged(link)):
        lines.insert(
            0, f"First have {first_few(more)} taken out of service: this unplugs them too."
        )
    return lines

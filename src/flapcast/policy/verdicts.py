"""The action and the priority for each link, before the guards are applied."""

from datetime import date, timedelta
from typing import NamedTuple

from flapcast.enums import Action, Priority, Status
from flapcast.findings import Finding
from flapcast.policy.condition import Condition
from flapcast.policy.reasons import Why
from flapcast.policy.savings import Savings
from flapcast.settings.policy import PolicySettings
from flapcast.tables.schema import midnight

_MAX_DOUBLINGS = 3
_URGENT_DAYS = 3


class Verdict(NamedTuple):
    action: Action
    why: list[Finding]
    too_costly: bool = False
    """It would be taken out, if that did not cost jobs more than its flaps do."""


def decide(
    link: Condition, last_action: str | None, savings: Savings, policy: PolicySettings
) -> Verdict | None:
    """None is for a link that needs nothing."""
    if link.quarantined:
        return _in_quarantine(link, last_action, policy)
    unrecovered = not recovered(link, policy)
    weighed = [Why.SAVINGS(**savings._asdict())] if savings.from_jobs else []
    grounds = _grounds_for_quarantine(link, savings, policy) if unrecovered else None
    if grounds and not (savings.from_jobs and savings.net < 0):
        return Verdict(Action.QUARANTINE, [grounds, *weighed])
    unrepaired_fault = link.symptomatic and not link.last_repair_ts
    if last_action == Action.QUARANTINE and (unrecovered or unrepaired_fault):
        return Verdict(Action.QUARANTINE, [Why.ADVISED_EARLIER(), *weighed])
    if grounds:
        return Verdict(Action.DAMPEN, [grounds, Why.TOO_COSTLY(**savings._asdict())], True)
    reuse_penalty = policy.dampen_penalty / 2
    suppressed = last_action in (Action.DAMPEN, Action.QUARANTINE)
    if link.penalty > (reuse_penalty if suppressed else policy.dampen_penalty):
        why = Why.OCCASIONAL_FLAPPER(penalty=link.penalty, flaps=link.flaps, until=reuse_penalty)
        return Verdict(Action.DAMPEN, [why])
    if link.broken_ts:
        return Verdict(Action.WATCH, [])  # The evidence says since when it is down.
    if _on_probation(link, policy):
        return Verdict(Action.WATCH, [Why.ON_PROBATION(released_ts=link.released_ts)])
    if link.penalty > reuse_penalty:
        return Verdict(Action.WATCH, [Why.PENALTY(penalty=link.penalty, flaps=link.flaps)])
    noticed = link.status in (Status.WATCH, Status.AT_RISK) or _near_limit(link, policy.lead_days)
    return Verdict(Action.WATCH, []) if noticed else None


def priority(
    link: Condition, verdict: Verdict, drains: bool, policy: PolicySettings
) -> Priority | None:
    """How soon a technician is needed, if at all. A link that is out and stops no GPU can wait."""
    action = verdict.action
    if action == Action.QUARANTINE:
        return Priority.MEDIUM if link.quarantined and not drains else Priority.HIGH
    if link.broken_ts or verdict.too_costly:
        return Priority.HIGH
    if action == Action.RELEASE:
        return None
    if link.failing or link.out_of_limits or _near_limit(link, _URGENT_DAYS):
        return Priority.MEDIUM
    if action == Action.DAMPEN and link.status == Status.AT_RISK and not recovered(link, policy):
        return Priority.LOW
    likely_to_flap = link.symptomatic and link.p_flap_7d >= policy.ticket_risk
    return Priority.LOW if likely_to_flap or _near_limit(link, policy.lead_days) else None


def repair_can_wait(link: Condition, action: Action, policy: PolicySettings) -> bool:
    """It stays in service, and little shows that a technician would find a fault."""
    pressing = (
        link.broken_ts
        or link.out_of_limits
        or link.penalty >= policy.quarantine_penalty
        or _near_limit(link, _URGENT_DAYS)
    )
    return link.inconclusive and action != Action.QUARANTINE and not pressing


def recovered(link: Condition, policy: PolicySettings) -> bool:
    """It has been seen to work for long enough, which is sooner after a repair."""
    return not link.failing and link.quiet_for() >= _hold_down(link, policy)


def ticket_resolves(link: Condition, needed_as_of: date, policy: PolicySettings) -> bool:
    """Its signals have recovered and stayed so."""
    if link.failing or link.symptomatic:
        return False
    least = timedelta(days=policy.resolve_days)
    if link.last_repair_ts:
        return link.quiet_for() >= least
    settled = not link.sampled or link.quiet_for(midnight(needed_as_of)) >= least
    return settled and recovered(link, policy)


def _grounds_for_quarantine(
    link: Condition, savings: Savings, policy: PolicySettings
) -> Finding | None:
    if link.penalty >= policy.quarantine_penalty:
        return Why.HEAVY_OFFENDER(penalty=link.penalty, flaps=link.flaps)
    if link.flaps and _on_probation(link, policy):
        return Why.FLAPPED_ON_PROBATION(released_ts=link.released_ts)
    if link.down:  # It does no further harm.
        return None
    likely = link.failing and link.p_flap_7d >= policy.min_risk
    pays = savings.saved > savings.given_up_if_busy
    if not savings.from_jobs:  # Where flaps are all the evidence, the penalty has weighed it.
        costly = Why.COSTLY_FLAPS(harm=savings.saved, cost=savings.given_up)
        return costly if likely and pays else None
    if likely:
        return Why.LIKELY_TO_FLAP(risk=link.p_flap_7d)
    if pays and link.penalty > policy.dampen_penalty:
        return Why.ENDANGERS_JOBS(penalty=link.penalty, flaps=link.flaps)
    return None


def _in_quarantine(link: Condition, last_action: str | None, policy: PolicySettings) -> Verdict:
    quiet = link.quiet_for(None if link.last_repair_ts else link.quarantined_ts)
    # A quarantine hides flaps, so quiet says little about a link that is still at risk.
    doublings = link.release_count + (link.status == Status.AT_RISK and not link.last_repair_ts)
    hold = _hold_down(link, policy) * 2 ** min(doublings, _MAX_DOUBLINGS)
    probation = Why.PROBATION(days=policy.probation_days)
    if link.status == Status.UNKNOWN or link.last_seen_ts is None:
        waiting = Why.NOT_REPORTED()
    elif link.shut_since_repair:
        return Verdict(Action.QUARANTINE, [Why.ENABLE_TO_VERIFY()])
    elif link.failing or link.symptomatic:
        waiting = Why.STILL_FAULTY()
    elif link.down and link.last_repair_ts and not link.sampled:
        return Verdict(Action.RELEASE, [Why.RETURN_TO_TEST(), probation])
    elif link.down:
        waiting = Why.STILL_SHUT()
    elif link.awaits_readings and link.last_repair_ts:
        waiting = Why.AWAITS_READINGS()
    elif quiet >= hold:
        kind = Why.QUIET_SINCE_REPAIR if link.last_repair_ts else Why.QUIET
        return Verdict(Action.RELEASE, [kind(quiet=quiet), probation])
    else:
        waiting = Why.HOLD_DOWN(quiet=quiet, hold=hold)
    faulty = (
        link.failing
        or (link.symptomatic and bool(link.repairs))
        or link.penalty > policy.dampen_penalty
    )
    stays_out = faulty or last_action == Action.QUARANTINE
    return Verdict(Action.QUARANTINE if stays_out else Action.WATCH, [waiting])


def _hold_down(link: Condition, policy: PolicySettings) -> timedelta:
    return timedelta(hours=policy.verify_hours if link.last_repair_ts else 24 * policy.hold_days)


def _on_probation(link: Condition, policy: PolicySettings) -> bool:
    length = timedelta(days=policy.probation_days)
    return link.released_ts is not None and link.now <= link.released_ts + length


def _near_limit(link: Condition, days: float) -> bool:
    """A link that is `ok` all the same has a symptom that proved harmless."""
    near = link.days_left is not None and link.days_left <= days
    return near and link.status not in (Status.UNKNOWN, Status.OK)

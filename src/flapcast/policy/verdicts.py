"""What each link deserves, before any guard has a say."""

from datetime import date, timedelta
from math import log1p
from typing import NamedTuple

from flapcast.policy.condition import Condition
from flapcast.settings.policy import PolicySettings
from flapcast.tables.schema import midnight
from flapcast.text import counted

_MAX_DOUBLINGS = 3
_MAX_P = 0.999
_URGENT_DAYS = 3


class Verdict(NamedTuple):
    action: str
    why: str | None = None


def decide(
    link: Condition, last_action: str | None, idle_gpus: float, policy: PolicySettings
) -> Verdict | None:
    """`idle_gpus` is what taking the link out costs. None is for a link that needs nothing."""
    if link.quarantined:
        return _in_quarantine(link, last_action, policy)
    has_recovered = recovered(link, policy)
    if not has_recovered and (why := _quarantine_reason(link, idle_gpus, policy)):
        return Verdict("quarantine", why)
    if last_action == "quarantine" and (
        not has_recovered or (link.symptomatic and not link.repaired_ts)
    ):
        return Verdict("quarantine", "advised earlier, and not yet seen to have recovered")
    reuse_penalty = policy.dampen_penalty / 2
    suppressed = last_action in ("dampen", "quarantine")
    if link.penalty > (reuse_penalty if suppressed else policy.dampen_penalty):
        until = f"keep new jobs off it until that has decayed to {reuse_penalty:g}"
        return Verdict("dampen", f"occasional flapper: {_flapping(link)}, so {until}")
    if link.broken_ts:
        return Verdict("watch", f"down since {link.broken_ts:%Y-%m-%d %H:%M} UTC")
    if _on_probation(link, policy):
        return Verdict("watch", f"on probation since its release on {link.released_ts:%Y-%m-%d}")
    if link.penalty > reuse_penalty:
        return Verdict("watch", _flapping(link))
    noticed = link.status in ("watch", "at_risk") or _near_limit(link, policy.lead_days)
    return Verdict("watch") if noticed else None


def priority(link: Condition, action: str, drains: bool, policy: PolicySettings) -> str | None:
    """How soon a technician is needed, if at all. A link that is out and stops no GPU can wait."""
    if action == "quarantine":
        return "medium" if link.quarantined and not drains else "high"
    if link.broken_ts:
        return "high"
    if action == "release":
        return None
    if link.failing or _near_limit(link, _URGENT_DAYS):
        return "medium"
    repeating = action == "dampen" and link.status == "at_risk" and not recovered(link, policy)
    likely_to_flap = link.symptomatic and link.p_flap_7d >= policy.ticket_risk
    return "low" if repeating or likely_to_flap or _near_limit(link, policy.lead_days) else None


def recovered(link: Condition, policy: PolicySettings) -> bool:
    """It has been seen to work for long enough, which is sooner after a repair."""
    return not link.failing and link.quiet_for() >= _hold(link, policy)


def cured(link: Condition, needed_as_of: date, policy: PolicySettings) -> bool:
    """Its signals have recovered and stayed so, which is what resolves a ticket."""
    if link.failing or link.symptomatic:
        return False
    stay = timedelta(days=policy.resolve_days)
    if link.repaired_ts:
        return link.quiet_for() >= stay
    needed_ts = midnight(needed_as_of)
    return recovered(link, policy) and (not link.sampled or link.quiet_for(needed_ts) >= stay)


def _quarantine_reason(link: Condition, idle_gpus: float, policy: PolicySettings) -> str | None:
    if link.penalty >= policy.quarantine_penalty:
        return f"heavy offender: {_flapping(link)}"
    if link.flaps and _on_probation(link, policy):
        return f"flapped on probation, after its release on {link.released_ts:%Y-%m-%d}"
    # Where flaps are all the evidence, the penalty has weighed it. A link that is down does no
    # further harm.
    if link.down or not link.failing or link.p_flap_7d < policy.min_risk:
        return None
    expected_flaps = -log1p(-min(link.p_flap_7d, _MAX_P))
    harm, cost = expected_flaps * policy.flap_cost_gpu_hours, idle_gpus * policy.repair_hours
    if harm <= cost:
        return None
    return (
        f"its flaps are expected to cost {harm:,.0f} GPU-hours within 7 days, "
        f"against {cost:,.0f} for taking it out"
    )


def _in_quarantine(link: Condition, last_action: str | None, policy: PolicySettings) -> Verdict:
    since = None if link.repaired_ts else link.quarantined_ts
    quiet, hold = link.quiet_for(since), _hold(link, policy) * 2 ** _doublings(link)
    probation = f"on probation for {policy.probation_days:g} days"
    if link.status == "unknown" or link.last_seen_ts is None:
        waiting = "nothing reports on it, so nothing shows that it has recovered"
    elif link.failing or link.symptomatic:
        waiting = "the fault still shows"
    elif link.down and link.repaired_ts and not link.sampled:
        return Verdict("release", f"repaired, and only its return can test that; {probation}")
    elif link.down:
        waiting = "it is shut, so nothing shows that it has recovered"
    elif quiet >= hold:
        after = "its repair" if link.repaired_ts else "its last flap and its quarantine"
        return Verdict("release", f"quiet for {_days(quiet)} since {after}; {probation}")
    else:
        waiting = f"quiet for {_days(max(quiet, timedelta(0)))} of a hold of {_days(hold)}"
    at_fault = last_action == "quarantine" or link.failing or link.penalty > policy.dampen_penalty
    return Verdict("quarantine" if at_fault else "watch", f"already in quarantine: {waiting}")


def _hold(link: Condition, policy: PolicySettings) -> timedelta:
    if link.repaired_ts:
        return timedelta(hours=policy.verify_hours)
    return timedelta(days=policy.hold_days)


def _doublings(link: Condition) -> int:
    """A quarantine hides flaps, so quiet says little about a link that is still at risk."""
    at_risk = link.status == "at_risk" and not link.repaired_ts
    return min(link.release_count + at_risk, _MAX_DOUBLINGS)


def _on_probation(link: Condition, policy: PolicySettings) -> bool:
    length = timedelta(days=policy.probation_days)
    return link.released_ts is not None and link.now <= link.released_ts + length


def _near_limit(link: Condition, days: float) -> bool:
    return link.days_left is not None and link.days_left <= days and link.status != "unknown"


def _flapping(link: Condition) -> str:
    return f"a penalty of {link.penalty:.1f} from {counted(link.flaps, 'unplanned flap')}"


def _days(span: timedelta) -> str:
    hours = int(span / timedelta(hours=1))
    return counted(hours, "hour") if hours < 48 else counted(hours // 24, "day")

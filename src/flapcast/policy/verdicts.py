"""What each link deserves, before any guard has a say."""

from datetime import UTC, date, datetime, time, timedelta
from math import log1p
from typing import NamedTuple

from flapcast.policy.condition import RECENT, Condition
from flapcast.settings.policy import PolicySettings
from flapcast.text import counted

_MAX_DOUBLINGS = 3
_SUREST = 0.999
_URGENT_DAYS = 3


class Verdict(NamedTuple):
    action: str
    why: str | None = None


def judge(
    link: Condition, last_action: str | None, idle_gpus: float, policy: PolicySettings
) -> Verdict | None:
    """`idle_gpus` is what taking the link out costs. None is for a link that needs nothing."""
    if link.quarantined:
        return _in_quarantine(link, last_action, policy)
    well = recovered(link, policy)
    if not well and (why := _grounds_for_quarantine(link, idle_gpus, policy)):
        return Verdict("quarantine", why)
    if last_action == "quarantine" and (not well or (link.symptomatic and not _mended(link))):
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
    noticed = link.status in ("watch", "at_risk") or _nearly_spent(link, policy.lead_days)
    return Verdict("watch") if noticed else None


def priority(link: Condition, action: str, drains: bool, policy: PolicySettings) -> str | None:
    """How soon a technician is needed, if at all. A link that is out and stops no GPU can wait."""
    if action == "quarantine":
        return "medium" if link.quarantined and not drains else "high"
    if link.broken_ts:
        return "high"
    if action == "release":
        return None
    if link.ailing or _nearly_spent(link, _URGENT_DAYS):
        return "medium"
    repeating = action == "dampen" and link.status == "at_risk" and not recovered(link, policy)
    brewing = link.symptomatic and link.p_flap_7d >= policy.ticket_risk
    return "low" if repeating or brewing or _nearly_spent(link, policy.lead_days) else None


def recovered(link: Condition, policy: PolicySettings) -> bool:
    """It has been seen to work for long enough, which is sooner after a repair."""
    return not link.ailing and link.quiet_for() >= _hold(link, policy)


def cured(link: Condition, ailed_as_of: date, policy: PolicySettings) -> bool:
    """Its signals have recovered and stayed so, which is what resolves a ticket."""
    if link.ailing or link.symptomatic:
        return False
    stay = timedelta(days=policy.resolve_days)
    if _mended(link):
        return link.quiet_for() >= stay
    ailed = datetime.combine(ailed_as_of, time(), UTC)
    return recovered(link, policy) and (not link.sampled or link.quiet_for(ailed) >= stay)


def _grounds_for_quarantine(
    link: Condition, idle_gpus: float, policy: PolicySettings
) -> str | None:
    if link.penalty >= policy.quarantine_penalty:
        return f"heavy offender: {_flapping(link)}"
    if link.flaps and _on_probation(link, policy):
        return f"flapped on probation, after its release on {link.released_ts:%Y-%m-%d}"
    # Where flaps are all the evidence, the penalty has weighed it. A link that is down does no
    # further harm.
    if link.down or not link.ailing or link.p_flap_7d < policy.min_risk:
        return None
    expected_flaps = -log1p(-min(link.p_flap_7d, _SUREST))
    harm, cost = expected_flaps * policy.flap_cost_gpu_hours, idle_gpus * policy.repair_hours
    if harm <= cost:
        return None
    return (
        f"its flaps are expected to cost {harm:,.0f} GPU-hours within 7 days, "
        f"against {cost:,.0f} for taking it out"
    )


def _in_quarantine(link: Condition, last_action: str | None, policy: PolicySettings) -> Verdict:
    since = None if _mended(link) else link.quarantined_ts
    quiet, hold = link.quiet_for(since), _hold(link, policy) * 2 ** _doublings(link)
    probation = f"on probation for {policy.probation_days:g} days"
    if link.status == "unknown" or link.last_seen_ts is None:
        waiting = "nothing reports on it, so nothing shows that it has recovered"
    elif link.ailing or link.symptomatic:
        waiting = "the fault still shows"
    elif link.down and _mended(link) and not link.sampled:
        return Verdict("release", f"repaired, and only its return can test that; {probation}")
    elif link.down:
        waiting = "it is shut, so nothing shows that it has recovered"
    elif quiet >= hold:
        after = "its repair" if _mended(link) else "its last flap and its quarantine"
        return Verdict("release", f"quiet for {_days(quiet)} since {after}; {probation}")
    else:
        waiting = f"quiet for {_days(max(quiet, timedelta(0)))} of a hold of {_days(hold)}"
    at_fault = last_action == "quarantine" or link.ailing or link.penalty > policy.dampen_penalty
    return Verdict("quarantine" if at_fault else "watch", f"already in quarantine: {waiting}")


def _mended(link: Condition) -> bool:
    """Its last repair was for the trouble at hand, and has held."""
    if link.repaired_ts and link.quarantined and link.quarantined_ts:
        return link.repaired_ts >= link.quarantined_ts - timedelta(days=1)
    return link.repaired_ts is not None and link.repaired_ts >= link.now - RECENT


def _hold(link: Condition, policy: PolicySettings) -> timedelta:
    if _mended(link):
        return timedelta(hours=policy.verify_hours)
    return timedelta(days=policy.hold_days)


def _doublings(link: Condition) -> int:
    """A quarantine hides flaps, so quiet says little about a link that is still at risk."""
    doubted = link.status == "at_risk" and not _mended(link)
    return min(link.comebacks + doubted, _MAX_DOUBLINGS)


def _on_probation(link: Condition, policy: PolicySettings) -> bool:
    length = timedelta(days=policy.probation_days)
    return link.released_ts is not None and link.now <= link.released_ts + length


def _nearly_spent(link: Condition, days: float) -> bool:
    return link.days_left is not None and link.days_left <= days and link.status != "unknown"


def _flapping(link: Condition) -> str:
    return f"a penalty of {link.penalty:.1f} from {counted(link.flaps, 'unplanned flap')}"


def _days(span: timedelta) -> str:
    hours = int(span / timedelta(hours=1))
    return counted(hours, "hour") if hours < 48 else counted(hours // 24, "day")

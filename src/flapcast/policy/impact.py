"""What taking a link out and repairing it costs."""

from flapcast.findings import Finding
from flapcast.policy.network import Impact
from flapcast.policy.reasons import Cost
from flapcast.settings.policy import PolicySettings


def impact_findings(
    alone: Impact, repair: Impact, siblings: list[str], policy: PolicySettings
) -> list[Finding]:
    """`repair` includes the `siblings`, which go dark when their module is unplugged."""
    findings = [Cost.LINK_IMPACT(effect=_effect(alone, policy))]
    if siblings:
        findings.append(Cost.REPAIR_IMPACT(links=siblings, effect=_effect(repair, policy)))
    return findings


def _effect(impact: Impact, policy: PolicySettings) -> Finding:
    units = [unit.name for unit in impact.cut_off or impact.slowed]
    if impact.cut_off:
        return Cost.DRAINS(units=units, gpus=sum(unit.gpus for unit in impact.cut_off))
    if not impact.slowed:
        return Cost.FABRIC(gpus=impact.gpus) if impact.gpus else Cost.NONE()
    if not impact.gpus:
        return Cost.BACKUP(units=units)
    kind = Cost.MIGRATE if impact.share_left < policy.job_service_level else Cost.SLOWS
    return kind(gpus=impact.gpus, units=units, share=impact.share_left)

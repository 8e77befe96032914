"""What taking a link out and repairing it costs, in words."""

from flapcast.policy.network import Impact
from flapcast.policy.topologies import Unit
from flapcast.settings.policy import PolicySettings
from flapcast.text import counted

FAR_END_UNKNOWN = "unknown, since no links table names its far end"


def describe_impact(
    alone: Impact, repair: Impact, sibling_links: list[str], policy: PolicySettings
) -> str:
    """`repair` includes the `sibling_links`, which go dark when their module is unplugged."""
    words = f"taking it out {_effect(alone, policy)}"
    if sibling_links:
        words += (
            f"; the repair also darkens {', '.join(sibling_links)} in the same module, "
            f"which {_effect(repair, policy)}"
        )
    return words


def _effect(impact: Impact, policy: PolicySettings) -> str:
    if impact.cut_off:
        gpus = counted(sum(unit.gpus for unit in impact.cut_off), "GPU")
        return f"cuts a last path and drains {_names(impact.cut_off)} ({gpus}), so move jobs first"
    if not impact.slowed:
        share = f", and costs the fabric bandwidth of {counted(impact.gpus, 'GPU')}"
        return f"stops no GPU{share if impact.gpus else ''}"
    if not impact.gpus:
        return f"costs nothing: a backup hop remains for {_names(impact.slowed)}"
    left = f"leaves {counted(impact.gpus, 'GPU')} of {_names(impact.slowed)}"
    left += f" {impact.share_left:.0%} of the bandwidth"
    if impact.share_left < policy.job_service_level:
        return f"{left}, which is under the service level, so migrate the job first"
    return left


def _names(units: list[Unit]) -> str:
    return " and ".join(unit.name for unit in units)

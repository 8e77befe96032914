"""When so much turns bad at once that the data or a common cause is more likely."""

from collections import Counter

from flapcast.findings import Finding
from flapcast.policy.condition import Condition
from flapcast.policy.reasons import Held
from flapcast.settings.policy import PolicySettings

_FEWEST_LINKS = 6
_SMALL_FLEET_SHARE, _LARGE_FLEET_SHARE, _LINKS_BETWEEN = 0.25, 0.05, 100


def tripped(newly_bad: list[Condition], fleet_size: int, policy: PolicySettings) -> Finding | None:
    """Why the breaker trips, if it does."""
    limit = max(_FEWEST_LINKS, _limit(fleet_size, policy))
    by_device = Counter(device for link in newly_bad for device in {e.device for e in link.ends})
    # One device's trouble is believable, and the capacity guard contains it.
    elsewhere = len(newly_bad) - max(by_device.values(), default=0)
    if len(newly_bad) < limit or elsewhere < limit / 3:
        return None
    return Held.BREAKER(links=len(newly_bad), fleet=fleet_size)


def _limit(fleet_size: int, policy: PolicySettings) -> float:
    if policy.breaker_pct is not None:
        return fleet_size * policy.breaker_pct / 100
    return min(
        fleet_size * _SMALL_FLEET_SHARE, max(_LINKS_BETWEEN, fleet_size * _LARGE_FLEET_SHARE)
    )

"""What a quarantine would save jobs within 7 days, and what it would take from them."""

from math import log1p
from typing import NamedTuple

from flapcast.policy.condition import Condition
from flapcast.policy.jobs.stakes import Stake
from flapcast.settings.policy import PolicySettings

_MAX_P = 0.999


class Savings(NamedTuple):
    """In GPU-hours."""

    saved: float
    given_up: float
    given_up_if_busy: float
    from_jobs: bool
    """Otherwise both rest on the settings alone."""

    @property
    def net(self) -> float:
        return self.saved - self.given_up


def savings_of(
    link: Condition, idle_gpus: float, stake: Stake | None, policy: PolicySettings
) -> Savings:
    """`idle_gpus` is what taking the link out costs."""
    episodes, most = -log1p(-min(link.p_flap_7d, _MAX_P)), idle_gpus * policy.repair_hours
    if stake is None:
        return Savings(episodes * policy.flap_cost_gpu_hours, most, most, from_jobs=False)
    # A probability says how likely one episode is, and little of how many will come.
    episodes = max(episodes, stake.week_episodes * link.p_flap_7d)
    return Savings(episodes * stake.episode_gpu_hours, most * stake.busy_share, most, True)

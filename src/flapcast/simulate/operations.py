"""What operators do: reactive repairs, routine module swaps, upgrades and restarts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flapcast.enums import REPAIRS
from flapcast.simulate.faults import BEST_REPAIR
from flapcast.simulate.topology import Floats, Topology


class Job(NamedTuple):
    link: int
    end: int
    action: str
    logged: bool = True


def repairs(rng: np.random.Generator, recent_flaps: Floats, faults: np.ndarray) -> Iterator[Job]:
    """Links that keep flapping get a visit. Half of the visits are guesses, a third go unlogged."""
    chance = np.select([recent_flaps > 1.6, recent_flaps > 0.6], [0.25, 0.03])
    for link in np.flatnonzero(rng.random(len(recent_flaps)) < chance):
        present, logged = faults[faults["link"] == link], rng.random() < 0.67
        if len(present) and rng.random() < 0.5:
            yield Job(int(link), int(present["end"][0]), BEST_REPAIR[present["cause"][0]], logged)
        else:
            guess = rng.choice(REPAIRS, p=(0.35, 0.35, 0.22, 0.08))
            yield Job(int(link), int(rng.integers(2)), str(guess), logged)


def routine_swaps(rng: np.random.Generator, links: int) -> Iterator[Job]:
    for link, end in np.argwhere(rng.random((links, 2)) < 2e-4):
        yield Job(int(link), int(end), "replace_module", rng.random() < 0.5)


def device_maintenance(
    rng: np.random.Generator, topology: Topology, span_days: float
) -> Iterator[tuple[int, bool, bool]]:
    """Each device that is worked on, whether it restarts, and whether the work is announced."""
    every_days = np.where(topology.is_host, 70, 150)
    for device in np.flatnonzero(rng.random(len(every_days)) < span_days / every_days):
        restart = rng.random() < 0.7
        yield int(device), restart, not restart or rng.random() < 0.3


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())

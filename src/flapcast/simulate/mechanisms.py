"""How to describe a change that the link model does not know, and how it starts and acts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from flapcast.simulate.faults import FAULT
from flapcast.simulate.lots import Lots
from flapcast.simulate.modules import Modules
from flapcast.simulate.sensors import SENSORS
from flapcast.simulate.topology import LANES, Bools, Floats, Topology

NO_CAUSE = -1
_MAX_CHANCE_A_DAY = 0.03


class Site(NamedTuple):
    topology: Topology
    modules: Modules
    lots: Lots


class Struck(NamedTuple):
    """One mechanism's ports at one moment, a row each."""

    rng: np.random.Generator
    rows: np.ndarray
    level: Floats
    modules: np.ndarray
    laser: np.ndarray
    room_c: Floats

    @property
    def size(self) -> Floats:
        return np.asarray(self.level * self.rows["gain"])[:, None]


def on_its_lanes(struck: Struck) -> Floats:
    lane = struck.rows["lane"][:, None]
    return np.asarray(struck.size * ((lane < 0) | (lane == np.arange(LANES))))


def on_its_laser(struck: Struck) -> Floats:
    own = np.take_along_axis(struck.laser, struck.rows["lane"][:, None], axis=1)
    return np.asarray(struck.size * (struck.laser == own))


def any_port(site: Site, day: int) -> Floats:
    return np.ones(site.topology.device.shape)


def any_device(site: Site, day: int) -> Floats:
    device = site.topology.device
    return 1 / np.bincount(device.ravel())[device]


def whole_device(site: Site, link: int, end: int) -> Bools:
    return np.asarray(site.topology.device == site.topology.device[link, end])


def power_rail(site: Site, link: int, end: int) -> Bools:
    """Four ports of a leaf, and one port elsewhere."""
    group = site.topology.port_group
    return np.asarray(whole_device(site, link, end) & (group == group[link])[:, None])


@dataclass(frozen=True)
class Mechanism:
    name: str
    cause: int
    """`NO_CAUSE` for a harmless change."""
    rate: float
    """Onsets a link-day."""
    symptoms: Mapping[str, float] = field(default_factory=dict)
    """Each reading's change at level 1: a share for bias, decades for BER, else its own unit."""
    shape: Callable[[Struck], Floats] = on_its_lanes
    """The factor on the symptoms, by row and lane."""
    stress: Callable[[Struck], Floats] = lambda struck: struck.level
    """Most links flap from near 1."""
    prone: Callable[[Site, int], Floats | Bools] = any_port
    """Each port's weight as the origin, on a day."""
    reach: Callable[[Site, int, int], Bools] | None = None
    """The ports that are struck together with the origin."""
    ramp_days: tuple[float, float] = (8, 30)
    sudden_share: float = 0.2
    one_lane_share: float = 0
    transient_share: float = 0.1
    held_out: bool = False

    @property
    def is_harmless(self) -> bool:
        return self.cause == NO_CAUSE

    @property
    def is_in_module(self) -> bool:
        return all(SENSORS[name].table == "optics" for name in self.symptoms if name in SENSORS)

    def draw(self, rng: np.random.Generator, site: Site, scale: float, day: int) -> np.ndarray:
        """A day's onsets. The ports of one onset share its course, and differ in what they bear."""
        weight = self.prone(site, day)
        chance = scale * self.rate * site.topology.size * weight / (weight.sum() or 1)
        origins = np.argwhere(rng.random(weight.shape) < chance.clip(max=_MAX_CHANCE_A_DAY))
        onsets = [self._onset(rng, site, link, end, day) for link, end in origins]
        return np.concatenate([np.zeros(0, FAULT), *onsets])

    def _onset(
        self, rng: np.random.Generator, site: Site, link: int, end: int, day: int
    ) -> np.ndarray:
        links, ends = np.nonzero(self.reach(site, link, end)) if self.reach else ([link], [end])
        new = np.zeros(len(links), FAULT)
        new["link"], new["end"], new["cause"], new["mechanism"] = links, ends, self.cause, self.name
        new["lane"] = rng.integers(LANES) if rng.random() < self.one_lane_share else -1
        new["gradual"] = rng.random() >= self.sudden_share
        new["onset"], new["ramp_days"] = day + rng.random(), rng.uniform(*self.ramp_days)
        ends_day = new["onset"] + new["ramp_days"] * new["gradual"] + rng.exponential(15)
        new["ended"] = ends_day if rng.random() < self.transient_share else np.inf
        new["curve"], new["depth"], new["phase"] = rng.uniform((0.7, 0.6, 0), (2.2, 1.7, 2 * np.pi))
        new["gain"] = rng.uniform(0.7, 1.3, len(new))
        new["tolerance"] = rng.normal(0.95, 0.15, len(new)).clip(0.6)
        new["flaps_per_day"] = rng.lognormal(np.log(0.55), 0.5, len(new))
        return new

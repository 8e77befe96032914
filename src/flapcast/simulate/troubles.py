"""A fleet's faults and harmless changes: those it starts with, and each day's new ones."""

import numpy as np

from flapcast.simulate import faults
from flapcast.simulate.mechanisms import NO_CAUSE, Site
from flapcast.simulate.scenarios import Scenario
from flapcast.simulate.streams import PAST_DAYS, Streams


class Troubles:
    def __init__(
        self,
        rng: np.random.Generator,
        streams: Streams,
        site: Site,
        scenario: Scenario,
        fault_scale: float,
        built_in: np.ndarray,
    ) -> None:
        self._streams, self._site, self._scenario = streams, site, scenario
        self._fault_scale = fault_scale
        self._is_bad = site.modules.installed["model"] == site.modules.bad_model
        past, changes = _split(np.concatenate([self._onsets(day) for day in range(-PAST_DAYS, 0)]))
        self.faults = np.concatenate([_unrepaired(rng, past), built_in])
        self.changes = changes.compress(changes["ended"] > 0)

    def begin(self, day: int) -> None:
        new_faults, new_changes = _split(self._onsets(day))
        self.faults = np.concatenate([self.faults, new_faults])
        self.changes = np.concatenate([self.changes, new_changes])

    def present(self, day: float) -> np.ndarray:
        return self.faults.compress(faults.active(self.faults, day))

    def take_out_module(self, link: int, end: int, day: float) -> None:
        """The quirks of a module's readings leave the port with it."""
        changes = self.changes
        in_module = [each.name for each in self._scenario.mechanisms if each.is_in_module]
        here = (changes["link"] == link) & (changes["end"] == end) & faults.active(changes, day)
        changes["ended"][here & np.isin(changes["mechanism"], in_module)] = day

    def _onsets(self, day: int) -> np.ndarray:
        scenario, site, scale = self._scenario, self._site, self._fault_scale
        rng, familiar_scale = self._streams("faults", day), scale * scenario.familiar_scale
        drawn = [faults.draw(rng, site.topology, self._is_bad, scenario.mix, familiar_scale, day)]
        rngs = self._streams("mechanisms", day).spawn(len(scenario.mechanisms))
        for rng, each in zip(rngs, scenario.mechanisms, strict=True):
            drawn.append(each.draw(rng, site, 1 if each.is_harmless else scale, day))
        new = np.concatenate(drawn)
        new["depth"][new["cause"] != NO_CAUSE] *= scenario.physics.depth
        new["ramp_days"] *= scenario.physics.ramp
        return new


def _unrepaired(rng: np.random.Generator, past: np.ndarray) -> np.ndarray:
    """Those that would still stand at the start. A mechanism's ports are repaired together."""
    wait_days = rng.exponential(12, len(past))
    _, first, onset = np.unique(past["onset"], return_index=True, return_inverse=True)
    wait_days = np.where(past["mechanism"] == "", wait_days, wait_days[first][onset])
    noticed_day = past["onset"] + past["ramp_days"] * past["gradual"]
    return past.compress((noticed_day + wait_days > 0) & (past["ended"] > 0))


def _split(onsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The faults, and the harmless changes."""
    harmless = onsets["cause"] == NO_CAUSE
    return onsets[~harmless], onsets[harmless]

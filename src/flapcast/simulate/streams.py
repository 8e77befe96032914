"""Separate random streams, so that what happens in one part of a fleet moves no other."""

from dataclasses import dataclass

import numpy as np

PAST_DAYS = 100
_NAMES = (
    *("build", "faults", "links", "flaps", "devices", "swaps", "repairs", "logs", "telemetry"),
    *("orders", "callouts", "late shift", "defects"),
    *("scenario", "lots", "fittings", "mechanisms", "symptoms", "sensors"),
    *("jobs", "job failures"),
)


@dataclass(frozen=True)
class Streams:
    seed: int

    def __call__(self, name: str, tick: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, _NAMES.index(name), PAST_DAYS + tick])

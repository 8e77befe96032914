"""Links that are bad from their first sample, as in a new pod."""

import numpy as np

from flapcast.simulate.faults import CONTAMINATION, DRIFT, FAULT, LASER
from flapcast.simulate.modules import Modules

# Each is a fault at its full size: a cause, a lane and a depth. Heat alone harms no signal.
_FAULTS = {
    "dark_lane": (LASER, 1, 12),
    "loss": (CONTAMINATION, -1, 10 / 4.5),
    "weak_tx": (LASER, 2, 2.1),
    "high_ber": (DRIFT, -1, 2),
}
DEFECTS = (*_FAULTS, "hot")
_HOT_RISE_C = 56


def plant(
    rng: np.random.Generator, modules: Modules, count: int
) -> tuple[list[tuple[int, int, str]], np.ndarray]:
    """Give `count` links the defects in turn. Gives each link, end and defect, and the faults."""
    planted, faults = [], np.zeros(0, FAULT)
    for number, link in enumerate(rng.choice(len(modules.installed), count, replace=False)):
        end, defect = int(rng.integers(2)), DEFECTS[number % len(DEFECTS)]
        planted.append((int(link), end, defect))
        if defect == "hot":
            modules.installed["temperature_rise_c"][link, end] = _HOT_RISE_C
            continue
        fault = np.zeros(1, FAULT)
        fault[["link", "end", "cause", "lane", "depth"]] = link, end, *_FAULTS[defect]
        fault[["onset", "ended", "ramp_days"]] = -rng.uniform(1, 2), np.inf, 1
        faults = np.concatenate([faults, fault])
    return planted, faults

"""Fault types, how they grow, and which repairs fix them."""

from dataclasses import dataclass

import numpy as np

from flapcast.simulate.topology import LANES, Bools, Floats, Ints, Topology

CAUSES = ("laser_aging", "ber_drift", "contamination", "fiber", "intermittent", "shared", "unknown")
LASER, DRIFT, CONTAMINATION, FIBER, INTERMITTENT, SHARED, UNKNOWN = range(len(CAUSES))
ALL_CAUSES = (*CAUSES, "overheating", "power", "cohort", "anomaly")
"""The familiar causes, then those of the mechanisms."""
OVERHEATING, POWER, COHORT, ANOMALY = range(len(CAUSES), len(ALL_CAUSES))

_ERRORS = ("pre_fec_ber",)
SIGNS = (
    ("bias_ma", "tx_power_dbm"),
    _ERRORS,
    *[("rx_power_dbm", *_ERRORS)] * 3,
    ("temperature_c", *_ERRORS),
    (),
)
"""By familiar cause, the readings that change as it grows."""


@dataclass(frozen=True)
class Mix:
    weights: tuple[float, ...]
    """By cause, in the order of CAUSES."""
    sudden_share: float
    random_flaps_per_day: float
    """Isolated flaps of healthy links, which cannot be predicted."""


MIXES = {
    "mixed": Mix((0.18, 0.20, 0.25, 0.09, 0.15, 0.02, 0.11), 0.25, 7e-4),
    "dirty": Mix((0.05, 0.08, 0.55, 0.12, 0.12, 0.01, 0.07), 0.35, 7e-4),
    "sudden": Mix((0.10, 0.12, 0.12, 0.08, 0.23, 0.03, 0.32), 0.50, 1.5e-3),
}

_FAULTS_PER_LINK_DAY = 0.0032
_BAD_COHORT_FACTOR = 4
_RAMP_DAYS = np.array([(25, 80), (7, 35), (6, 35), (8, 40), (5, 25), (7, 25), (1, 2)])
_ONE_LANE_SHARE = np.array([1, 0.6, 0.65, 0, 0.3, 0, 0])
_TRANSIENT_SHARE = np.array([0, 0.1, 0.05, 0, 0.3, 0.5, 0.6])

# The chance that a repair works, by cause: at the faulty end, and at the other.
REPAIR_SUCCESS = {
    "clean": (
        (0, 0, 0.85, 0.1, 0.3, 0, 0.05, 0, 0, 0, 0),
        (0, 0, 0.2, 0.1, 0, 0, 0, 0, 0, 0, 0),
    ),
    "reseat": (
        (0, 0.1, 0.15, 0, 0.7, 0, 0.4, 0, 0, 0.05, 0.1),
        (0, 0, 0, 0, 0.05, 0, 0.05, 0, 0, 0, 0),
    ),
    "replace_module": (
        (0.97, 0.9, 0.5, 0, 0.9, 0.05, 0.85, 0, 0, 0.97, 0.95),
        (0, 0.1, 0.1, 0, 0.05, 0, 0.05, 0, 0, 0, 0),
    ),
    "replace_fiber": ((0, 0, 0.7, 0.95, 0.3, 0, 0, 0, 0, 0, 0),) * 2,
    "investigate": (
        (0.3, 0.3, 0.4, 0.3, 0.3, 0.8, 0.3, 0.85, 0.85, 0.2, 0.2),
        (0.1, 0.1, 0.2, 0.3, 0.1, 0.4, 0.1, 0.2, 0.2, 0.05, 0.05),
    ),
}
BEST_REPAIR = (
    *("replace_module", "replace_module", "clean", "replace_fiber"),
    *("reseat", "investigate", "reseat"),
    *("investigate", "investigate", "replace_module", "replace_module"),
)

FAULT = np.dtype(
    [
        *((name, np.int64) for name in ("link", "end", "lane", "cause")),
        *((name, float) for name in ("onset", "ended", "ramp_days", "curve", "depth", "phase")),
        ("gradual", bool),
        ("repaired", bool),
        # These are blank for a familiar fault.
        ("mechanism", "U20"),
        *((name, float) for name in ("gain", "tolerance", "flaps_per_day")),
    ]
)
"""Times are days since the start. A lane of -1 is every lane. Most links fail at a depth near 1."""


def draw(
    rng: np.random.Generator, topology: Topology, is_bad: Bools, mix: Mix, scale: float, day: int
) -> np.ndarray:
    """A day's new faults. Modules of the bad cohort have more module faults."""
    in_module = np.isin(np.arange(len(CAUSES)), (LASER, DRIFT, INTERMITTENT, UNKNOWN))
    cohort_factor = np.where(is_bad[..., None] & in_module, _BAD_COHORT_FACTOR, 1)
    rate = scale * _FAULTS_PER_LINK_DAY / 2 * cohort_factor * np.array(mix.weights)
    link, end, cause = np.nonzero(rng.random(rate.shape) < rate)
    count = len(link)
    new = np.zeros(count, FAULT)
    new["link"], new["end"], new["cause"] = link, end, cause
    one_lane = rng.random(count) < _ONE_LANE_SHARE[cause]
    new["lane"] = np.where(one_lane, rng.integers(LANES, size=count), -1)
    new["gradual"] = (rng.random(count) > mix.sudden_share) & (cause != UNKNOWN)
    new["onset"] = day + rng.random(count)
    transient = rng.random(count) < _TRANSIENT_SHARE[cause]
    new["ramp_days"] = rng.uniform(*_RAMP_DAYS[cause].T)
    lasts_days = new["ramp_days"] * new["gradual"] + rng.exponential(12, count)
    new["ended"] = np.where(transient, new["onset"] + lasts_days, np.inf)
    new["curve"] = rng.uniform(0.7, 2.2, count)
    new["depth"] = rng.uniform(0.6, 1.7, count)
    new["phase"] = rng.uniform(0, 2 * np.pi, count)
    spread = [_copy_to_port_group(fault, topology) for fault in new[cause == SHARED]]
    return np.concatenate([new[cause != SHARED], *spread])


def _copy_to_port_group(fault: np.void, topology: Topology) -> np.ndarray:
    links = np.flatnonzero(topology.port_group == topology.port_group[fault["link"]])
    copies = np.full(len(links), fault)
    copies["link"], copies["end"] = links, topology.leaf_end[links]
    return copies


def active(faults: np.ndarray, day: float) -> Bools:
    return np.asarray((faults["onset"] <= day) & (day < faults["ended"]))


def growth(faults: np.ndarray, day: float) -> tuple[Floats, Floats]:
    """Each active fault's progress along its ramp, and its level, which stops at its depth."""
    age_days, depth = day - faults["onset"], faults["depth"]
    # Growth is uneven, so no curve fits it exactly.
    jittered_days = age_days + 1.2 * np.sin(age_days / 2 + faults["phase"]) * (age_days > 2)
    progress = (jittered_days / faults["ramp_days"]) ** faults["curve"]
    return progress, np.where(faults["gradual"], np.minimum(progress, depth), depth)


def repair(
    rng: np.random.Generator, faults: np.ndarray, link: int, end: int, action: str, day: float
) -> tuple[int, int]:
    """End some of a link's faults, by chance. Gives how many it had, and how many ended."""
    present, ended = faults[(faults["link"] == link) & active(faults, day)], 0
    for fault in present:
        if rng.random() < REPAIR_SUCCESS[action][int(fault["end"] != end)][fault["cause"]]:
            # Repairing one retimer fixes all the links that it serves.
            repaired = (faults["onset"] == fault["onset"]) & active(faults, day)
            faults["ended"][repaired], faults["repaired"][repaired] = day, True
            ended += 1
    return len(present), ended


class Damage:
    """What the faults do to each lane at one moment."""

    def __init__(self, faults: np.ndarray, day: float, laser: Ints) -> None:
        faults = faults[active(faults, day) & (faults["cause"] < len(CAUSES))]
        link, end, cause, depth = (faults[name] for name in ("link", "end", "cause", "depth"))
        age_days = day - faults["onset"]
        progress, level = growth(faults, day)
        lane = faults["lane"][:, None]
        lanes = np.where(lane < 0, 1.0, lane == np.arange(LANES))
        same_laser = laser[link, end] == laser[link, end, faults["lane"]][:, None]

        def total(of: int, amount: Floats, share: Floats | Bools = lanes) -> Floats:
            out = np.zeros(laser.shape)
            np.add.at(out, (link, end), ((cause == of) * amount)[:, None] * share)
            return out

        # Power control raises the bias until the driver reaches its limit; then power drops.
        headroom = 0.10 + 0.12 * depth
        wear = np.where(faults["gradual"], progress, 0)
        drop_db = np.where(faults["gradual"], (14 * (wear - 1)).clip(0, 7), 4 * depth)
        self.bias_rise = total(LASER, headroom * wear.clip(max=1), same_laser)
        self.tx_drop_db = total(LASER, drop_db, same_laser)
        laser_noise_db = total(LASER, 0.4 * wear.clip(max=1) ** 3 + 0.25 * drop_db, same_laser)

        contamination_db = total(CONTAMINATION, 4.5 * level, np.maximum(lanes, 0.12))
        bend_db = total(FIBER, 5.5 * level)
        self.loss_db = contamination_db + bend_db + bend_db[:, ::-1] * 0.9
        # Dirt also reflects, and the multipath noise costs more than the lost light.
        self.penalty_db = (
            total(DRIFT, 2.3 * level)
            + total(SHARED, 2.2 * level)
            + 0.25 * contamination_db
            + 0.08 * self.loss_db
            + laser_noise_db[:, ::-1]
        )
        self.temperature_rise_c = total(SHARED, 4 * level).max(axis=2)

        is_active = np.sin(age_days * 1.1 + faults["phase"]) + np.sin(age_days * 0.37) > -0.3
        self.intermittency = total(INTERMITTENT, level * np.where(is_active, 1, 0.1))
        self.unexplained_flaps_per_day = total(UNKNOWN, 0.22 * depth**2).max(axis=(1, 2))

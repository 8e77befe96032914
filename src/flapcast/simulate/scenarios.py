"""What the name of a mix stands for: faults, harmless changes, physics and readings."""

from dataclasses import dataclass, field, replace

import numpy as np

from flapcast.simulate import harmless
from flapcast.simulate.faults import MIXES, Mix
from flapcast.simulate.fitted import fitted
from flapcast.simulate.held_out import HELD_OUT
from flapcast.simulate.mechanisms import Mechanism
from flapcast.simulate.operations import log_uniform
from flapcast.simulate.physics import Physics
from flapcast.simulate.sensors import SENSORS
from flapcast.tables.inputs import FEC_BINS

_WIDE_MIXES = ("unfamiliar", "held_out", "random")

_DRIFTING = ("tec_current_ma", "eq_gain_db", "detuning_ghz")
_BER = ("pre_fec_ber", "ber_window_s", "fec_corrected", *FEC_BINS)
_REPORTED_SHARE: dict[tuple[str, ...], float] = {
    ("rx_power_dbm",): 0.92,
    ("tx_power_dbm",): 0.85,
    ("bias_ma",): 0.85,
    ("temperature_c",): 0.9,
    _BER: 0.85,
    FEC_BINS: 0.7,
    ("fec_uncorrectable",): 0.85,
    **{(name,): 0.8 for name in SENSORS},
}


@dataclass(frozen=True)
class Scenario:
    mix: Mix
    """The familiar faults."""
    familiar_scale: float = 1
    mechanisms: tuple[Mechanism, ...] = ()
    sensors: tuple[str, ...] = ()
    has_lots: bool = False
    unreported: frozenset[str] = frozenset()
    physics: Physics = field(default_factory=Physics)
    samples_per_day: int = 4


def draw(rng: np.random.Generator, name: str) -> Scenario:
    if name in MIXES:
        return Scenario(MIXES[name])
    if name not in _WIDE_MIXES:
        raise ValueError(f"the simulator knows no mix {name!r}")
    telling, idle = (str(column) for column in rng.choice(_DRIFTING, 2, replace=False))
    signs = rng.choice((-1, 1), 2).tolist()
    faults, look_alikes = fitted(telling, signs[0]), harmless.look_alikes(idle, signs[1])
    steps = [step for sensor in SENSORS.values() for step in harmless.steps(sensor)]
    wide = Scenario(
        MIXES["mixed"],
        sensors=tuple(SENSORS),
        has_lots=True,
        unreported=frozenset(each for each in ("snr_db", "date_code") if rng.random() < 0.5),
    )
    if name == "unfamiliar":
        return replace(wide, familiar_scale=0.5, mechanisms=(*faults, *look_alikes, *steps))
    if name == "held_out":
        return replace(wide, familiar_scale=0.25, mechanisms=(*HELD_OUT, *look_alikes, *steps))
    return _randomise(rng, wide, faults, [*look_alikes, *steps])


def _randomise(
    rng: np.random.Generator, wide: Scenario, faults: list[Mechanism], changes: list[Mechanism]
) -> Scenario:
    scale, unfamiliar_share = log_uniform(rng, 0.15, 1), rng.uniform(0.05, 0.75)
    sudden_share = rng.uniform(0.1, 0.5)
    weights = rng.dirichlet(8 * np.array(wide.mix.weights) + 0.1)
    mix = Mix(tuple(weights.tolist()), sudden_share, log_uniform(rng, 1.5e-4, 1.5e-3))
    factors = 2 * scale * unfamiliar_share * len(faults) * rng.dirichlet(np.full(len(faults), 0.8))
    faults = [
        replace(each, rate=each.rate * factor, sudden_share=sudden_share if each.symptoms else 1)
        for each, factor in zip(faults, factors, strict=True)
    ]
    harmless_scale = scale**0.5 * log_uniform(rng, 0.2, 1.5)
    changes = [
        replace(each, rate=each.rate * harmless_scale * rng.exponential()) for each in changes
    ]
    absent = [names for names, share in _REPORTED_SHARE.items() if rng.random() > share]
    return replace(
        wide,
        mix=mix,
        familiar_scale=scale * (1 - unfamiliar_share),
        mechanisms=tuple(_resize(rng, each) for each in (*faults, *changes)),
        unreported=wide.unreported.union(*absent),
        physics=Physics(
            break_decades=rng.uniform(-0.7, 0.5),
            floor_decades=rng.uniform(-1.5, 2),
            loss=rng.uniform(0.6, 1.1),
            depth=rng.uniform(0.8, 1.3),
            ramp=log_uniform(rng, 0.5, 2),
            flap_rate=log_uniform(rng, 0.3, 2),
            heat_effect=log_uniform(rng, 0.4, 1.5),
            wander=log_uniform(rng, 0.5, 1.5),
            noise=log_uniform(rng, 0.5, 3),
        ),
        samples_per_day=int(rng.choice((1, 2, 3, 4, 6, 8))),
    )


def _resize(rng: np.random.Generator, mechanism: Mechanism) -> Mechanism:
    factor = log_uniform(rng, 0.6, 1.4)
    symptoms = {name: factor * size for name, size in mechanism.symptoms.items()}
    return replace(mechanism, symptoms=symptoms)

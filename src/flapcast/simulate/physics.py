"""The ways in which one fleet's links differ from another's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Physics:
    """Decades are added to the usual BER, and the rest are factors on the usual values."""

    break_decades: float = 0
    floor_decades: float = 0
    loss: float = 1
    depth: float = 1
    ramp: float = 1
    flap_rate: float = 1
    heat_effect: float = 1
    wander: float = 1
    noise: float = 1

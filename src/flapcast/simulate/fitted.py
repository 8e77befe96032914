"""Faults with unfamiliar symptoms on which a prior may be fitted."""

import numpy as np

from flapcast.simulate.faults import ANOMALY, COHORT, OVERHEATING, POWER
from flapcast.simulate.mechanisms import Mechanism, Struck, any_device, power_rail, whole_device
from flapcast.simulate.sensors import SENSORS
from flapcast.simulate.topology import Floats

_FAN_C, _CAGE_C = 14, 22
_USUAL_RISE_C, _MARGIN_C = 24, 22


def _heat_stress(struck: Struck, added_c: float) -> Floats:
    """Modules reset from near 70 °C, so those that ran hottest go first."""
    rise_c = struck.modules["temperature_rise_c"] + struck.room_c + added_c * struck.size[:, 0]
    return np.asarray((rise_c - _USUAL_RISE_C) / _MARGIN_C)


def fitted(drifting: str, sign: int) -> list[Mechanism]:
    """Which optics column drifts before a failure, and which way, differs by fleet."""
    return [
        Mechanism(
            "failing_fan",
            OVERHEATING,
            7e-5,
            {"fan_rpm": -SENSORS["fan_rpm"].swing, "temperature_c": _FAN_C},
            stress=lambda struck: _heat_stress(struck, _FAN_C),
            prone=any_device,
            reach=whole_device,
            transient_share=1,
        ),
        Mechanism(
            "blocked_cage",
            OVERHEATING,
            2.5e-4,
            {"temperature_c": _CAGE_C},
            stress=lambda struck: _heat_stress(struck, _CAGE_C),
        ),
        Mechanism(
            "sagging_supply",
            POWER,
            1.7e-4,
            {"voltage_v": -SENSORS["voltage_v"].swing},
            reach=power_rail,
        ),
        Mechanism("drifting_reading", ANOMALY, 5e-4, {drifting: sign * SENSORS[drifting].swing}),
        Mechanism(
            "bad_lot", COHORT, 2.5e-4, prone=lambda site, _: site.lots.is_bad(), sudden_share=1
        ),
    ]

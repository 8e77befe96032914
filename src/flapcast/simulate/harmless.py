"""Changes in readings that never make a link flap."""

from functools import partial

from flapcast.simulate.mechanisms import (
    NO_CAUSE,
    Mechanism,
    any_device,
    on_its_laser,
    whole_device,
)
from flapcast.simulate.sensors import SENSORS, Sensor

_change = partial(Mechanism, cause=NO_CAUSE, ramp_days=(6, 40))


def look_alikes(drifting: str, sign: int) -> list[Mechanism]:
    """Which optics column drifts to no effect, and which way, differs by fleet."""
    return [
        _change(
            "rx_monitor",
            rate=3e-4,
            symptoms={"rx_power_dbm": -2.3},
            sudden_share=0.4,
            one_lane_share=0.5,
        ),
        _change("tx_monitor", rate=1e-4, symptoms={"tx_power_dbm": -1.5}, one_lane_share=0.5),
        _change(
            "bias_monitor",
            rate=2e-4,
            symptoms={"bias_ma": 0.11},
            shape=on_its_laser,
            ramp_days=(20, 70),
            sudden_share=0,
            one_lane_share=1,
        ),
        _change(
            "settling_ber",
            rate=2.5e-4,
            symptoms={"pre_fec_ber": 3},
            ramp_days=(5, 20),
            sudden_share=0,
            one_lane_share=0.6,
        ),
        _change("idle_drift", rate=3e-4, symptoms={drifting: sign * SENSORS[drifting].swing}),
    ]


def steps(sensor: Sensor) -> list[Mechanism]:
    """A recalibration or a new setting moves a reading at once, by less than most faults do."""
    step = partial(_change, sudden_share=1, transient_share=0.5, rate=1e-4)
    if sensor.scope == "device":
        step = partial(step, rate=2e-5, prone=any_device, reach=whole_device)
    return [
        step(f"{sensor.name}_{way}", symptoms={sensor.name: share * sensor.swing})
        for way, share in (("up", 0.4), ("down", -0.4))
    ]

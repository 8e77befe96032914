"""The readings beyond light, bias, temperature and BER, and how they vary on healthy links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from flapcast.physics.fec import q_from_ber
from flapcast.simulate.link_model import LaneState, autoregress
from flapcast.simulate.physics import Physics
from flapcast.simulate.topology import LANES, Floats, Topology

_FLEET_SHIFT_EVERY_DAYS = 90


@dataclass(frozen=True)
class Sensor:
    """A counter's numbers are those of log10 of its count a day."""

    name: str
    table: Literal["optics", "counters", "signals"]
    scope: Literal["lane", "port", "device"]
    mean: float
    swing: float
    """A large change."""
    offsets: tuple[float, float, float]
    """Standard deviations between devices, modules and lanes."""
    wander: float
    noise: float
    daily: float = 0
    per_c: float = 0
    decimals: int = 2
    bounds: tuple[float, float] = (0, np.inf)


_ANY, _PERCENT = (-np.inf, np.inf), (0, 100)
SENSORS = {
    sensor.name: sensor
    for sensor in (
        Sensor("voltage_v", "optics", "port", 3.3, 0.13, (0.025, 0.015, 0), 0.005, 0.005, 0, 0, 3),
        Sensor("snr_db", "optics", "lane", 7, 1.5, (0, 0.5, 0.2), 0.08, 0.12, bounds=_ANY),
        Sensor("tec_current_ma", "optics", "port", 220, 60, (0, 35, 0), 4, 3, per_c=2.5),
        Sensor("eq_gain_db", "optics", "lane", 8, 1.8, (0.3, 0.8, 0.4), 0.12, 0.12, per_c=0.02),
        Sensor("detuning_ghz", "optics", "lane", 0, 8, (0, 3, 2), 0.5, 0.5, 0, 0.15, 1, _ANY),
        Sensor("cdr_relocks", "counters", "port", -0.9, 2.2, (0.1, 0.6, 0), 0.2, 0.2, bounds=_ANY),
        Sensor("rx_packets", "counters", "port", 11, 0.5, (0.2, 0.2, 0), 0.15, 0.1, 0.1),
        Sensor("load_pct", "signals", "port", 35, 40, (6, 6, 0), 6, 5, 6, 0, 1, _PERCENT),
        Sensor("fan_rpm", "signals", "device", 9000, 3000, (700, 0, 0), 150, 80, 0, 90, 0),
        Sensor("psu_ripple_mv", "signals", "device", 32, 25, (6, 0, 0), 1.5, 2, decimals=1),
        Sensor("humidity_pct", "signals", "device", 42, 12, (4, 0, 0), 3, 1, 2, -1, 1, _PERCENT),
        Sensor("cpu_pct", "signals", "device", 28, 25, (7, 0, 0), 5, 4, 5, 0, 1, _PERCENT),
    )
}


def blank(name: str, topology: Topology) -> Floats:
    """Zeros for a reading: by device and one lane, or by link, end and lane."""
    scope = SENSORS[name].scope if name in SENSORS else "lane"
    if scope == "device":
        return np.zeros((len(topology.devices), 1))
    return np.zeros((topology.size, 2, LANES if scope == "lane" else 1))


class Sensors:
    """Offsets go with the module. Now and then a setting shifts a reading across the fleet."""

    def __init__(
        self,
        rng: np.random.Generator,
        topology: Topology,
        names: Sequence[str],
        physics: Physics,
    ) -> None:
        self._topology, self._physics = topology, physics
        self._wander = {name: rng.normal(size=blank(name, topology).shape) for name in names}
        self._fleet_shift = dict.fromkeys(names, 0.0)
        self._by_device, self._by_module = {}, {}
        for name, wander in self._wander.items():
            device_sd, module_sd, lane_sd = SENSORS[name].offsets
            modules = 4 * topology.size
            self._by_device[name] = rng.normal(0, device_sd, (len(topology.devices), 1))
            by_lane = rng.normal(0, lane_sd, (modules, wander.shape[-1]))
            self._by_module[name] = by_lane + rng.normal(0, module_sd, (modules, 1))
        self._noisiness = rng.lognormal(0, 0.3, (len(names), 4 * topology.size, 1))

    def read(
        self,
        rng: np.random.Generator,
        day: float,
        span_days: float,
        modules: np.ndarray,
        state: LaneState,
        room_c: Floats,
        symptoms: Mapping[str, Floats],
    ) -> dict[Sensor, Floats]:
        """`room_c` is each device's warming. A counter gives its mean count a day."""
        module, values = modules["serial"] % (4 * self._topology.size), {}
        warming_c = (state.temperature_c - 24 - modules["temperature_rise_c"])[..., None]
        for name, noisiness in zip(self._wander, self._noisiness, strict=True):
            sensor = SENSORS[name]
            wander = self._wander[name] = autoregress(rng, self._wander[name], span_days / 3)
            if rng.random() < span_days / _FLEET_SHIFT_EVERY_DAYS:
                self._fleet_shift[name] = rng.normal(0, 0.25 * sensor.swing)
            noise = rng.normal(0, sensor.noise * self._physics.noise, wander.shape)
            if sensor.scope == "device":
                value = self._by_device[name] + sensor.per_c * room_c[:, None] + noise
            else:
                value = self._by_device[name][self._topology.device] + self._by_module[name][module]
                value += sensor.per_c * warming_c + noise * noisiness[module]
            value += sensor.mean + self._fleet_shift[name] + symptoms.get(name, 0)
            value += sensor.wander * self._physics.wander * wander
            value += sensor.daily * np.sin(2 * np.pi * (day - 0.3))
            if name == "snr_db":
                value += 20 * np.log10(q_from_ber(state.ber))
            value = value.clip(*sensor.bounds)
            values[sensor] = (
                10**value if sensor.table == "counters" else value.round(sensor.decimals)
            )
        return values

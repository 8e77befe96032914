"""Each lane's BER from temperature, optical power and faults, and the flap rate from BER."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from flapcast.physics.fec import ber_from_q, q_from_ber
from flapcast.simulate.faults import Damage
from flapcast.simulate.physics import Physics
from flapcast.simulate.topology import LANES, Floats, Topology

_LIMIT_BER = 2.4e-4


@dataclass(frozen=True)
class LaneState:
    """The true state of every lane, without measurement error."""

    temperature_c: Floats
    bias_ma: Floats
    tx_dbm: Floats
    rx_dbm: Floats
    ber: Floats
    bursts_per_day: Floats
    flaps_per_day: Floats


class LinkModel:
    """Fiber loss and room temperature, with the slow noise that healthy links have."""

    def __init__(self, rng: np.random.Generator, topology: Topology, physics: Physics) -> None:
        links = topology.size
        self._topology, self._physics = topology, physics
        lossy_db = (rng.random((links, 1, 1)) < 0.06) * rng.uniform(1.5, 3.2, (links, 2, 1))
        self._loss_db = rng.gamma(6, 0.17, (links, 2, 1)) + lossy_db
        self._loss_db = physics.loss * (self._loss_db + rng.uniform(0, 0.4, (links, 2, LANES)))
        # Burst errors break a link well below the limit for random ones.
        max_log_ber = rng.normal(np.log10(_LIMIT_BER) - 0.6, 0.55, (links, 1))
        self._max_log_ber = max_log_ber.clip(-5.4, -3.2) + physics.break_decades
        self._harmless_bursts = (rng.random((links, 2)) < 0.03) * rng.lognormal(0, 1, (links, 2))
        self._ber_noise = rng.normal(size=(links, 2, LANES))
        self._rx_noise = rng.normal(size=(links, 2, 1))
        self._step_decades = np.zeros((links, 2, 1))
        self._load = rng.normal(size=len(topology.devices))
        # A pod's cooling is sometimes weak for a few days, which adds these degrees.
        self._hot_c = np.zeros(topology.pod.max() + 1)
        self._hot_until_day = np.zeros_like(self._hot_c)
        self._device_pod = np.zeros(len(topology.devices), np.int64)
        self._device_pod[topology.device] = topology.pod[:, None]

    def advance(self, rng: np.random.Generator, day: float, span_days: float) -> None:
        self._ber_noise = autoregress(rng, self._ber_noise, span_days / 1.5)
        self._rx_noise = autoregress(rng, self._rx_noise, span_days / 5)
        self._load = autoregress(rng, self._load, span_days / 2)
        # An equaliser that retrains settles at another BER.
        shape = self._step_decades.shape
        steps = rng.random(shape) < span_days / 150
        self._step_decades = np.where(steps, rng.uniform(-0.9, 1.1, shape), self._step_decades)
        pods = len(self._hot_c)
        turns_hot = rng.random(pods) < span_days / 45
        self._hot_c = np.where(turns_hot, rng.uniform(4, 10, pods), self._hot_c)
        until_day = day + rng.uniform(2, 8, pods)
        self._hot_until_day = np.where(turns_hot, until_day, self._hot_until_day)

    def lane_state(
        self, rng: np.random.Generator, day: float, modules: np.ndarray, damage: Damage
    ) -> LaneState:
        warming_c = self.room_c(day)[self._topology.device] + damage.temperature_rise_c
        wear = modules["wear_per_day"] * (day - modules["installed_day"])
        drive = np.exp(modules["bias_per_c"] * warming_c + wear)[..., None] * (1 + damage.bias_rise)
        tx_dbm = modules["tx_dbm"] - 0.012 * warming_c[..., None] - damage.tx_drop_db
        rx_dbm = (
            tx_dbm[:, ::-1]
            - self._loss_db
            - damage.loss_db
            + 0.08 * self._physics.wander * self._rx_noise
        )
        shape = self._step_decades.shape
        dips_db = (rng.random(shape) < 0.35) * rng.exponential(1.3, shape) * damage.intermittency
        noise_decades = (
            self._step_decades
            + modules["ber_noise_decades"][..., None] * self._ber_noise
            + (modules["ber_per_c"] * warming_c)[..., None]
        )
        # Noise shows fully at a low BER floor, and less once a fault sets the BER.
        floor_q = q_from_ber(10 ** (modules["log_ber_floor"] + noise_decades).clip(max=-4.7))
        floor_q = floor_q * 10 ** (-damage.penalty_db / 10)
        margin_db = rx_dbm - dips_db - modules["sensitivity_dbm"]
        light_q = q_from_ber(_LIMIT_BER) * 10 ** (margin_db / 10)
        ber = ber_from_q((floor_q**-2 + light_q**-2) ** -0.5).clip(1e-18, 0.02)

        # A link that was accepted into service tolerates its initial BER.
        initial_log_ber = modules["log_ber_floor"].max(axis=2)
        max_log_ber = np.maximum(self._max_log_ber, initial_log_ber + 2).clip(max=-3.2)
        excess_decades = np.log10(ber.max(axis=2)) - max_log_ber
        intermittency = damage.intermittency.max(axis=2)
        flaps_per_day = 1.2 * expit(excess_decades / 0.22) + 0.3 * intermittency**3
        bursts = self._harmless_bursts + 8 * intermittency + 6 * expit(excess_decades / 0.35)
        return LaneState(
            temperature_c=24 + modules["temperature_rise_c"] + warming_c,
            bias_ma=modules["bias_ma"] * drive,
            tx_dbm=tx_dbm,
            rx_dbm=rx_dbm - dips_db,
            ber=ber,
            bursts_per_day=bursts,
            flaps_per_day=flaps_per_day.sum(axis=1) + damage.unexplained_flaps_per_day,
        )

    def room_c(self, day: float) -> Floats:
        """How much warmer than usual each device's air is."""
        hot_c = (self._hot_c * (day < self._hot_until_day))[self._device_pod]
        daily_c = 1.2 * np.sin(2 * np.pi * (day - 0.35))
        return np.asarray(hot_c + daily_c + 1.5 * self._load)


def autoregress(rng: np.random.Generator, state: Floats, lifetimes: float) -> Floats:
    kept = np.exp(-lifetimes)
    return np.asarray(kept * state + np.sqrt(1 - kept**2) * rng.normal(size=state.shape))

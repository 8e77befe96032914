"""What devices report: rounded, noisy, with gaps, and in each platform's own way."""

import numpy as np
import polars as pl
from scipy.special import pdtrc

from flapcast.physics.fec import RS544
from flapcast.simulate.link_model import LaneState
from flapcast.simulate.modules import Modules
from flapcast.simulate.sensors import Sensor
from flapcast.simulate.topology import DAY_S, LANES, Bools, Floats, Ints, Topology
from flapcast.tables.inputs import FEC_BINS, NO_LIGHT_DBM, SIGNALS

_CODEWORDS_PER_S = 78.125e6
_BITS_PER_LANE_READING = 1e12
_BURST_TAIL = np.r_[np.zeros(3), 40 * 0.7 ** np.arange(13)]


class Telemetry:
    """Hosts report BER since the last clear. Switches report recent BER, some by lane too."""

    def __init__(
        self, rng: np.random.Generator, topology: Topology, state: LaneState, noise: float
    ) -> None:
        devices = len(topology.devices)
        self._topology, self._noise = topology, noise
        self._since_clear = topology.is_host[topology.device]
        self._by_lane = (rng.random(devices) < 0.7)[topology.device] & ~self._since_clear
        self._has_bins = (rng.random(devices) < 0.6)[topology.device] & ~self._since_clear
        self._boot_day = -rng.uniform(3, 120, devices)
        self._clear_day = self._boot_day[topology.device] * rng.uniform(0.2, 1, (topology.size, 2))
        self._unreachable_until_day = np.zeros(devices)
        self._reachable = np.ones((topology.size, 2), bool)
        self.silences: list[list[float]] = []
        """A device, and the days of the first and last polls that it missed in a row."""
        self._open_silences: dict[int, list[float]] = {}
        self._read_day = 0.0
        shape = (topology.size, 2)
        self._ber_days = state.ber.mean(axis=2).clip(max=1e-6) * -self._clear_day
        self._counts = {
            "link_downs": rng.poisson(1.5, shape),
            "fec_corrected": np.zeros(shape, np.int64),
            "fec_uncorrectable": rng.poisson(3, shape) * (rng.random(shape) < 0.2),
        }
        self._bins = np.zeros((self._has_bins.sum(), len(FEC_BINS)), np.int64)

    def count(
        self,
        rng: np.random.Generator,
        day: float,
        state: LaneState,
        downs: Ints,
        is_down: Bools,
        sensed: dict[Sensor, Floats],
    ) -> None:
        """Advance the counters to `day`."""
        span_days, self._read_day = day - self._read_day, day
        self._update_reachability(rng, day, span_days)
        clears = rng.random(self._clear_day.shape) < span_days / 200
        ber = state.ber.mean(axis=2)
        codewords = _CODEWORDS_PER_S * DAY_S * span_days * ~is_down[:, None]
        errors = ber * RS544.bits
        bursts = rng.poisson(state.bursts_per_day * span_days)
        lost = codewords * pdtrc(RS544.correctable, errors) + 0.6 * bursts + 20 * downs[:, None]
        self._ber_days += ber * span_days
        self._counts["link_downs"] += downs[:, None]
        self._counts["fec_corrected"] += rng.poisson(codewords * -np.expm1(-errors))
        self._counts["fec_uncorrectable"] += rng.poisson(lost.clip(max=1e7))
        binned = self._has_bins
        ratios = errors[binned, None] / np.arange(1, len(FEC_BINS))
        shares = np.exp(-errors[binned, None]) * np.insert(ratios, 0, 1, axis=1).cumprod(axis=1)
        expected = np.broadcast_to(codewords, ber.shape)[binned, None] * shares
        self._bins += rng.poisson(expected + bursts[binned, None] * _BURST_TAIL)
        for name, per_day in _of("counters", sensed).items():
            self._counts[name] = self._counts.get(name, 0) + rng.poisson(
                per_day[..., 0] * span_days
            )
        self._clear(clears, day - span_days / 2, ber)

    def restart(self, device: int, day: float, state: LaneState) -> None:
        self._boot_day[device] = day
        self._clear(self._topology.device == device, day, state.ber.mean(axis=2))

    def optics(
        self,
        rng: np.random.Generator,
        state: LaneState,
        modules: Modules,
        is_down: Bools,
        is_shut: Bools,
        labels: pl.DataFrame,
        sensed: dict[Sensor, Floats],
    ) -> pl.DataFrame:
        """A port that is shut turns its laser off, and still receives the far end's light."""
        shape = state.ber.shape
        error_db = modules.installed["monitor_error_db"][..., None]
        rx_dbm = state.rx_dbm + error_db + rng.normal(0, 0.05 * self._noise, shape)
        bias_ma = state.bias_ma * (1 + rng.normal(0, 0.003 * self._noise, shape))
        shared_ma = np.take_along_axis(bias_ma, modules.laser(), axis=2)
        temperature_c = state.temperature_c + rng.normal(0, 0.25 * self._noise, shape[:2])
        tx_dbm = state.tx_dbm - error_db / 2 + rng.normal(0, 0.03 * self._noise, shape)
        ber = self._read_ber(rng, state.ber, _BITS_PER_LANE_READING)
        laser_off = is_shut[..., None]
        dark = is_down[:, None, None] & ~laser_off
        readings = {
            "lane": np.broadcast_to(np.arange(1, LANES + 1), shape),
            "rx_power_dbm": np.where(dark, NO_LIGHT_DBM, rx_dbm.round(2).clip(NO_LIGHT_DBM)),
            "tx_power_dbm": np.where(laser_off, NO_LIGHT_DBM, tx_dbm.round(2).clip(NO_LIGHT_DBM)),
            "bias_ma": np.where(laser_off, 0, shared_ma.round(2)),
            "temperature_c": np.broadcast_to(temperature_c.round(1)[..., None], shape),
            "pre_fec_ber": np.where((self._by_lane & ~is_down[:, None])[..., None], ber, np.nan),
            **{
                name: np.broadcast_to(value, shape) for name, value in _of("optics", sensed).items()
            },
        }
        ports = self._topology.ports.hstack(labels)
        lanes = ports[np.arange(len(ports)).repeat(LANES)].hstack(_frame(readings))
        rounded = lanes.with_columns(pl.col("pre_fec_ber").round_sig_figs(3))
        return rounded.filter(self._reachable.ravel().repeat(LANES))

    def counters(self, rng: np.random.Generator, state: LaneState, is_down: Bools) -> pl.DataFrame:
        window_days = self._read_day - self._clear_day
        recent = self._read_ber(rng, state.ber.mean(axis=2), LANES * _BITS_PER_LANE_READING)
        recent[is_down] = np.nan
        bins = np.full((*recent.shape, len(FEC_BINS)), np.nan)
        bins[self._has_bins] = self._bins
        readings = {
            "pre_fec_ber": np.where(self._since_clear, self._ber_days / window_days, recent),
            "ber_window_s": np.where(self._since_clear, (window_days * DAY_S).round(), np.nan),
            "uptime_s": ((self._read_day - self._boot_day[self._topology.device]) * DAY_S).round(),
            **self._counts,
            **{name: bins[..., errors] for errors, name in enumerate(FEC_BINS)},
        }
        ports = self._topology.ports.hstack(_frame(readings))
        rounded = ports.with_columns(pl.col("pre_fec_ber").round_sig_figs(4))
        return rounded.filter(self._reachable.ravel())

    def signals(self, sensed: dict[Sensor, Floats]) -> pl.DataFrame:
        topology, frames = self._topology, [SIGNALS.frame([]).drop("ts")]
        answered = np.isin(np.arange(len(topology.devices)), topology.device[self._reachable])
        for name, value in _of("signals", sensed).items():
            by_device = value.ndim == 2
            places = topology.devices.to_frame() if by_device else topology.ports
            rows = places.with_columns(name=pl.lit(name), value=value.ravel())
            frames.append(rows.filter(answered if by_device else self._reachable.ravel()))
        return pl.concat(frames, how="diagonal")

    def _read_ber(self, rng: np.random.Generator, ber: Floats, bits: float) -> Floats:
        return rng.poisson(ber * bits * rng.lognormal(0, 0.2 * self._noise**0.5, ber.shape)) / bits

    def _update_reachability(self, rng: np.random.Generator, day: float, span_days: float) -> None:
        devices = len(self._unreachable_until_day)
        lost = rng.random(devices) < span_days / np.where(self._topology.is_host, 120, 400)
        self._unreachable_until_day[lost] = (day + rng.exponential(1.5, devices))[lost]
        reachable = (self._unreachable_until_day <= day) & (rng.random(devices) > 0.01)
        self._reachable = reachable[self._topology.device]
        earlier, self._open_silences = self._open_silences, {}
        for device in np.flatnonzero(~reachable).tolist():
            if not (silence := earlier.get(device)):
                self.silences.append(silence := [device, day, day])
            silence[2], self._open_silences[device] = day, silence

    def _clear(self, ports: Bools, day: float, ber: Floats) -> None:
        self._clear_day[ports] = day
        self._ber_days[ports] = ber[ports] * (self._read_day - day)
        self._bins[ports[self._has_bins]] = 0
        for counts in self._counts.values():
            counts[ports] = 0


def _of(table: str, sensed: dict[Sensor, Floats]) -> dict[str, Floats]:
    return {sensor.name: value for sensor, value in sensed.items() if sensor.table == table}


def _frame(arrays: dict[str, np.ndarray]) -> pl.DataFrame:
    return pl.DataFrame({name: array.flatten() for name, array in arrays.items()}, nan_to_null=True)

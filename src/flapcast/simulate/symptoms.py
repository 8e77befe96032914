"""What the mechanisms do to readings and to flap rates at one moment."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from flapcast.simulate.faults import active, growth
from flapcast.simulate.link_model import LaneState
from flapcast.simulate.mechanisms import Mechanism, Site, Struck
from flapcast.simulate.sensors import blank
from flapcast.simulate.topology import Floats

_BUILT_IN = ("temperature_c", "rx_power_dbm", "tx_power_dbm", "bias_ma", "pre_fec_ber")
_SAFE_LEVEL = 0.35
_HARMLESS_BER = 5e-6


class Symptoms:
    def __init__(
        self,
        rng: np.random.Generator,
        site: Site,
        mechanisms: Iterable[Mechanism],
        rows: np.ndarray,
        day: float,
        room_c: Floats,
    ) -> None:
        self._topology = topology = site.topology
        self.readings = {name: blank(name, topology) for name in _BUILT_IN}
        self._flaps_per_day = np.zeros(topology.size)
        rows, laser = rows[active(rows, day)], site.modules.laser()
        for mechanism in mechanisms:
            own = rows[rows["mechanism"] == mechanism.name]
            ports = own["link"], own["end"]
            _, level = growth(own, day)
            modules, warming_c = site.modules.installed[ports], room_c[topology.device[ports]]
            struck = Struck(rng, own, level, modules, laser[ports], warming_c)
            shape = mechanism.shape(struck)
            for name, size in mechanism.symptoms.items():
                self._add(name, own, size * shape)
            if not mechanism.is_harmless:
                excess = mechanism.stress(struck) - own["tolerance"]
                rate = own["flaps_per_day"] * expit(excess / 0.05) * (level > _SAFE_LEVEL)
                np.add.at(self._flaps_per_day, own["link"], rate)

    @property
    def heat_c(self) -> Floats:
        """Heat is real, and so moves bias, light and BER a little."""
        return self.readings["temperature_c"][..., 0]

    def shown(self, state: LaneState) -> LaneState:
        """The lanes as they are reported. A changed reading does not itself harm a link."""
        added_ber = state.ber * (10 ** self.readings["pre_fec_ber"] - 1)
        return replace(
            state,
            rx_dbm=state.rx_dbm + self.readings["rx_power_dbm"],
            tx_dbm=state.tx_dbm + self.readings["tx_power_dbm"],
            bias_ma=state.bias_ma * (1 + self.readings["bias_ma"]),
            ber=state.ber + added_ber / (1 + added_ber / _HARMLESS_BER),
            flaps_per_day=state.flaps_per_day + self._flaps_per_day,
        )

    def _add(self, name: str, rows: np.ndarray, change: Floats) -> None:
        if name not in self.readings:
            self.readings[name] = blank(name, self._topology)
        total, ports = self.readings[name], (rows["link"], rows["end"])
        if total.ndim == 2:
            # A device's reading changes once, however many of its ports are struck.
            _, first = np.unique(rows["onset"], return_index=True)
            np.add.at(total, self._topology.device[ports][first], change[first, :1])
        else:
            np.add.at(total, ports, change[:, : total.shape[2]])

"""Transceivers of made-up vendors, each with quirks of its own."""

import numpy as np
import polars as pl

from flapcast.simulate.physics import Physics
from flapcast.simulate.topology import LANES, Floats, Ints

CATALOG = pl.DataFrame(
    [
        ("Auralux", "AX-400DR4", "3.2", 0.30, 70.0, 0.008, 1),
        ("Auralux", "AX-400DR4", "3.4", 0.15, 70.0, 0.008, 1),
        ("Brightfen", "BF4-DR-S", "1.7", 0.15, 250.0, 0.012, 4),
        ("Brightfen", "BF4-DR-S", "2.0", 0.12, 250.0, 0.012, 4),
        ("Corvane", "CV-Q112-D4", "5.1", 0.16, 45.0, 0.001, 1),
        ("Corvane", "CV-Q112-P2", "5.1", 0.12, 140.0, 0.016, 2),
    ],
    schema=[
        *("vendor", "part_number", "firmware"),
        *("share", "bias_ma", "bias_per_c", "lanes_per_laser"),
    ],
    orient="row",
)

_MODULE = np.dtype(
    [
        *((name, np.int64) for name in ("serial", "model")),
        *((name, float) for name in ("installed_day", "wear_per_day", "temperature_rise_c")),
        *((name, float) for name in ("bias_per_c", "ber_per_c", "ber_noise_decades")),
        ("monitor_error_db", float),
        *((name, float, LANES) for name in ("tx_dbm", "bias_ma", "sensitivity_dbm")),
        ("log_ber_floor", float, LANES),
    ]
)


class Modules:
    """The module in every port. `log_ber_floor` is the BER that more power would not improve."""

    def __init__(self, rng: np.random.Generator, links: int, physics: Physics) -> None:
        self._physics = physics
        model = rng.choice(len(CATALOG), 2 * links, p=CATALOG["share"].to_numpy())
        self._created = 0
        self.installed = self._create(rng, model, 0).reshape(links, 2)
        self.bad_model = int(rng.integers(1, len(CATALOG)))

    def replace(self, rng: np.random.Generator, link: int, end: int, day: float) -> None:
        """Spares are like for like, so a port stays in its cohort."""
        self.installed[link, end] = self._create(rng, self.installed["model"][link, [end]], day)[0]

    def exchange(self, link: int, other: int, end: int) -> None:
        self.installed[[link, other], end] = self.installed[[other, link], end]

    def laser(self) -> Ints:
        """For each lane, the first of the lanes that share its laser."""
        lanes_per_laser = CATALOG["lanes_per_laser"].to_numpy()[self.installed["model"], None]
        return np.asarray(np.arange(LANES) // lanes_per_laser * lanes_per_laser)

    def labels(self) -> pl.DataFrame:
        model = CATALOG.select("vendor", "part_number", "firmware")[self.installed["model"].ravel()]
        number = pl.Series(self.installed["serial"].ravel()).cast(pl.String).str.zfill(7)
        return model.select((pl.col("part_number").str.head(2) + number).alias("serial"), pl.all())

    def _create(self, rng: np.random.Generator, model: Ints, day: float) -> np.ndarray:
        count, physics = len(model), self._physics

        def by_lane(mean: float, module_sd: float, lane_sd: float) -> Floats:
            return rng.normal(mean, module_sd, (count, 1)) + rng.normal(0, lane_sd, (count, LANES))

        new = np.zeros(count, _MODULE)
        new["serial"] = 2_400_001 + self._created + np.arange(count)
        new["model"] = model
        new["installed_day"] = day
        new["temperature_rise_c"] = rng.normal(24, 4, count)
        new["bias_per_c"] = CATALOG["bias_per_c"].to_numpy()[model] * rng.uniform(0.7, 1.3, count)
        new["wear_per_day"] = rng.exponential(4e-5, count)
        new["ber_per_c"] = rng.uniform(0, 0.06, count)
        new["ber_noise_decades"] = rng.lognormal(np.log(0.12), 0.6, count).clip(max=0.45)
        new["monitor_error_db"] = rng.normal(0, 0.7, count)
        new["tx_dbm"] = by_lane(1.5, 0.6, 0.35)
        new["bias_ma"] = CATALOG["bias_ma"].to_numpy()[model, None] * np.exp(by_lane(0, 0.1, 0.04))
        new["sensitivity_dbm"] = by_lane(-7.3, 0.6, 0.3)
        new["log_ber_floor"] = by_lane(-11.8 + physics.floor_decades, 1.5, 0.5).clip(max=-7)
        noisy = rng.random(count) < 0.035
        new["log_ber_floor"][noisy] = by_lane(-6.4, 0.5, 0.3).clip(max=-5.3)[noisy]
        new["bias_per_c"] *= physics.heat_effect
        new["ber_per_c"] *= physics.heat_effect
        new["ber_noise_decades"] *= physics.wander
        self._created += count
        return new

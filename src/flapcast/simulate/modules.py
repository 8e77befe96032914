"""Transceivers of made-up vendors, each with quirks of its own."""

import numpy as np
import polars as pl

from flapcast.simulate.topology import LANES, Floats, Ints

STOCK = pl.DataFrame(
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
        ("serial", np.int64),
        ("stock", np.int64),
        *((name, float) for name in ("heat_c", "bias_per_c", "wear_per_day", "fitted_day")),
        *((name, float) for name in ("ber_per_c", "wander_decades", "monitor_error_db")),
        *((name, float, LANES) for name in ("tx_dbm", "bias_ma", "sensitivity_dbm", "floor")),
    ]
)


class Modules:
    """The module in every port. `floor` is the log10 BER that more light would not improve."""

    def __init__(self, rng: np.random.Generator, links: int) -> None:
        stock = rng.choice(len(STOCK), 2 * links, p=STOCK["share"].to_numpy())
        self._made = 0
        self.fitted = self._make(rng, stock, 0).reshape(links, 2)
        self.bad_stock = int(rng.integers(1, len(STOCK)))

    def replace(self, rng: np.random.Generator, link: int, end: int, day: float) -> None:
        """Spares are like for like, so a port stays in its cohort."""
        self.fitted[link, end] = self._make(rng, self.fitted["stock"][link, [end]], day)[0]

    def exchange(self, link: int, other: int, end: int) -> None:
        self.fitted[[link, other], end] = self.fitted[[other, link], end]

    def laser(self) -> Ints:
        """For each lane, the first of the lanes that share its laser."""
        lanes_per_laser = STOCK["lanes_per_laser"].to_numpy()[self.fitted["stock"], None]
        return np.asarray(np.arange(LANES) // lanes_per_laser * lanes_per_laser)

    def labels(self) -> pl.DataFrame:
        stock = STOCK.select("vendor", "part_number", "firmware")[self.fitted["stock"].ravel()]
        number = pl.Series(self.fitted["serial"].ravel()).cast(pl.String).str.zfill(7)
        return stock.select((pl.col("part_number").str.head(2) + number).alias("serial"), pl.all())

    def _make(self, rng: np.random.Generator, stock: Ints, day: float) -> np.ndarray:
        count = len(stock)

        def by_lane(mean: float, module_sd: float, lane_sd: float) -> Floats:
            return rng.normal(mean, module_sd, (count, 1)) + rng.normal(0, lane_sd, (count, LANES))

        made = np.zeros(count, _MODULE)
        made["serial"] = 2_400_001 + self._made + np.arange(count)
        made["stock"] = stock
        made["fitted_day"] = day
        made["heat_c"] = rng.normal(24, 4, count)
        made["bias_per_c"] = STOCK["bias_per_c"].to_numpy()[stock] * rng.uniform(0.7, 1.3, count)
        made["wear_per_day"] = rng.exponential(4e-5, count)
        made["ber_per_c"] = rng.uniform(0, 0.06, count)
        made["wander_decades"] = rng.lognormal(np.log(0.12), 0.6, count).clip(max=0.45)
        made["monitor_error_db"] = rng.normal(0, 0.7, count)
        made["tx_dbm"] = by_lane(1.5, 0.6, 0.35)
        made["bias_ma"] = STOCK["bias_ma"].to_numpy()[stock, None] * np.exp(by_lane(0, 0.1, 0.04))
        made["sensitivity_dbm"] = by_lane(-7.3, 0.6, 0.3)
        made["floor"] = by_lane(-11.8, 1.5, 0.5).clip(max=-7)
        noisy = rng.random(count) < 0.035
        made["floor"][noisy] = by_lane(-6.4, 0.5, 0.3).clip(max=-5.3)[noisy]
        self._made += count
        return made

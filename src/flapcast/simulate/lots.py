"""Production lots: a vendor's modules of one week."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from flapcast.simulate.modules import CATALOG, Modules
from flapcast.simulate.topology import Bools, Ints

_FIRST_LOTS, _SPARE_LOTS, _BAD_LOTS = 16, 3, 2
_VENDOR = (CATALOG["vendor"].rank("dense") - 1).cast(pl.Int64).to_numpy()


class Lots:
    """Spares come from later lots than the modules that a fleet starts with."""

    def __init__(self, rng: np.random.Generator, modules: Modules, start: date) -> None:
        self._modules = modules
        self._draws = rng.integers(2**30, size=2 * modules.installed.size)
        weeks_ago = np.sort(rng.choice(np.arange(6, 70), _FIRST_LOTS + _SPARE_LOTS, replace=False))
        monday = start - timedelta(days=start.weekday())
        days = pl.Series(
            monday + timedelta(weeks=-int(weeks), days=weekday)
            for weeks in weeks_ago[::-1]
            for weekday in range(5)
        )
        self._week_codes, self._date_codes = days.dt.strftime("%g%V"), days.dt.strftime("%y%m%d")
        self._bad = rng.choice(self._lot().ravel(), _BAD_LOTS)

    def is_bad(self) -> Bools:
        return np.isin(self._lot(), self._bad)

    def labels(self) -> pl.DataFrame:
        """The modules' labels, with the year and week in the serial, and a `date_code`."""
        made, serial = self._working_day().ravel(), pl.col("serial")
        week = pl.lit(self._week_codes[made])
        return self._modules.labels().with_columns(
            serial=pl.concat_str(serial.str.head(2), week, pl.lit("F"), serial.str.slice(2)),
            date_code=self._date_codes[made],
        )

    def _working_day(self) -> Ints:
        installed = self._modules.installed
        draw = self._draws[installed["serial"] % len(self._draws)]
        first, spare = 5 * _FIRST_LOTS, 5 * _SPARE_LOTS
        is_spare = installed["installed_day"] > 0
        return np.asarray(np.where(is_spare, first + draw % spare, draw % first))

    def _lot(self) -> Ints:
        vendor = _VENDOR[self._modules.installed["model"]]
        return np.asarray(self._working_day() // 5 * len(CATALOG) + vendor)

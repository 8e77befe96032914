"""Bad production lots, which show in a date code or in the first characters of a serial."""

import numpy as np
import polars as pl
from scipy.special import expit, gammaln, logit

from flapcast.models.features.series import Array

_BAD_LOT_SHARE = 0.03
_LOG_SOUND = np.log1p(-_BAD_LOT_SHARE)
_BAD_LOT_RATIO, _BAD_LOT_SHAPE = 4.0, 2.0
"""The mean and the shape of the gamma distribution of a bad lot's flap rate over the usual one."""
_NAMED_FROM_RATIO = 1.2
_MOST_COUNTER_DIGITS = 7

col = pl.col
_SERIAL, _DATE_CODE = col("serial"), col("date_code")
_LOT_NAMES = (
    pl.format("date code {}", _DATE_CODE),
    pl.format("date code {}*", _DATE_CODE.str.extract(r"^(\d{4})\d\d")),
    *(
        pl.format("serial {}*", _SERIAL.str.extract(f"^(.{{2,}}).{{{digits}}}$"))
        for digits in range(2, _MOST_COUNTER_DIGITS + 1)
    ),
)


def with_lots(modules: pl.DataFrame) -> pl.DataFrame:
    """Add `lots`: the number of the module's lot, by each way in which one may be told."""
    numbers = (
        pl.when(name.is_not_null()).then(pl.struct("vendor", name=name).rank("dense")).fill_null(0)
        for name in _LOT_NAMES
    )
    return modules.with_columns(lots=pl.concat_arr(list(numbers)))


def lot_ratios(modules: pl.DataFrame, flapped: Array, expected: Array) -> tuple[Array, pl.Series]:
    """For each module, how much likelier the others of its lot were to flap, and the lot's name.

    Vendors do not say which characters of a serial name the lot, so the grouping that best
    explains the flaps is taken. A lot is presumed sound until its flaps say otherwise.
    """
    lots = modules["lots"].to_numpy().T
    totals = ([np.bincount(lot, of * (lot > 0)) for of in (flapped, expected)] for lot in lots)
    evidence = [np.sum(np.logaddexp(0, _log_odds_bad(*each)) + _LOG_SOUND) for each in totals]
    best = int(np.argmax(evidence))
    lot = lots[best]
    seen, due = (of_other_links(modules, lot, of) for of in (flapped, expected))
    if_bad = (seen + _BAD_LOT_SHAPE) / (due + _BAD_LOT_SHAPE / _BAD_LOT_RATIO)
    ratios = 1 + expit(_log_odds_bad(seen, due)) * (if_bad - 1).clip(0) * (lot > 0)
    suspect = pl.Series(ratios > _NAMED_FROM_RATIO)
    return ratios, modules.select(pl.when(suspect).then(_LOT_NAMES[best])).to_series()


def of_other_links(modules: pl.DataFrame, group: Array, amounts: Array) -> Array:
    """For each module, the total of its group less its own link, whose flaps count elsewhere."""
    pairs = group.astype(np.int64) << 32 | modules["link"].to_numpy()
    _, own = np.unique(pairs, return_inverse=True)
    return np.asarray((np.bincount(group, amounts)[group] - np.bincount(own, amounts)[own]).clip(0))


def _log_odds_bad(seen: Array, due: Array) -> Array:
    """Negative binomial against Poisson."""
    shape, rate = _BAD_LOT_SHAPE, _BAD_LOT_SHAPE / _BAD_LOT_RATIO
    if_bad = gammaln(seen + shape) - gammaln(shape) + shape * np.log(rate)
    if_bad -= (seen + shape) * np.log(due + rate)
    return np.asarray(logit(_BAD_LOT_SHARE) + if_bad + due)

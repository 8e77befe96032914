"""The ways in which collectors spoil a healthy fleet's data."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import inf
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from flapcast.enums import WarningKind as Kind
from flapcast.tables.inputs import CUMULATIVE, NO_LIGHT_DBM

_READINGS = ("rx_power_dbm", "tx_power_dbm", "bias_ma", "temperature_c")
_SAMPLES = ("optics", "counters")
_ALL = (*_SAMPLES, "events")
_ONE_POLL = (0, 0)
_FOR_GOOD = (inf, inf)

col = pl.col


class Context(NamedTuple):
    start: datetime
    before: pl.DataFrame
    """The same ports' rows of a day or two before the start, or else their first poll."""
    rng: np.random.Generator


Spoil = Callable[[pl.DataFrame, Context], pl.DataFrame]


@dataclass(frozen=True)
class Form:
    name: str
    kind: Kind | None
    """The warning that it deserves; None if it should be understood without one."""
    strikes: Literal["port", "device", "host", "switch"]
    days: tuple[float, float]
    """The shortest and the longest that it lasts."""
    tables: tuple[str, ...] = ()
    """Those whose rows it spoils. The collector itself does what is done to a file."""
    spoil: Spoil = lambda rows, _: rows
    from_first_day: bool = False


def _set(*values: pl.Expr, **named: pl.Expr | float) -> Spoil:
    return lambda rows, _: rows.with_columns(*values, **named).cast(rows.schema)


def _repeat(poll: pl.Expr) -> Spoil:
    """Serve an earlier poll again, under the new time."""

    def spoil(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
        cached = context.before.filter(col("ts") == poll)
        key = [name for name in ("device", "port", "lane") if name in rows]
        return rows.update(cached.drop("ts", "^true_.*$"), on=key, include_nulls=True)

    return spoil


def _now_and_then(**values: float) -> Spoil:
    def spoil(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
        polls = rows["true_ts"].unique(maintain_order=True)
        hit = col("true_ts").is_in(polls.filter(context.rng.random(len(polls)) < 0.5).implode())
        return rows.with_columns(
            pl.when(hit).then(value).otherwise(name).alias(name) for name, value in values.items()
        )

    return spoil


def _counts_read(value: int) -> Spoil:
    return _set(*(pl.when(col(c.name).is_not_null()).then(value).alias(c.name) for c in CUMULATIVE))


def _since_1970(rows: pl.DataFrame, context: Context) -> pl.DataFrame:
    return rows.with_columns(col("ts") - (context.start - datetime(1970, 1, 1, tzinfo=UTC)))


def _in_two_domains(rows: pl.DataFrame, _: Context) -> pl.DataFrame:
    return rows.with_columns(col("device") + (".dc1.example" if "lane" in rows else ".oob.example"))


_NEWEST, _OLDEST = col("ts").max(), col("ts").min()
_EMPTY = _set(*(pl.lit(None).alias(name) for name in (*_READINGS, "pre_fec_ber")))
_IN_MW = _set((10 ** (col("rx_power_dbm", "tx_power_dbm") / 10)).round(4).name.keep())
# What a module's registers decode to when its bus reads all zeros, or all ones.
_ZEROS = dict(zip(_READINGS, (NO_LIGHT_DBM, NO_LIGHT_DBM, 0, 0), strict=True))
_ONES = dict(zip(_READINGS, (8.16, 8.16, 131.07, 0), strict=True))
_ONE_DIGIT = _set(col("pre_fec_ber").round_sig_figs(1), (col("ber_window_s") / 6).round() * 6)
_NEW_PORT_NAME = col("port").str.replace("/1$", "").str.replace(r"^eth(\d)", "enp${1}s0np0")
_SHORT_NAMES = _set(col("device").str.to_uppercase(), col("port").str.replace("Ethernet", "Et"))

_OPTICS, _COUNTERS = ("optics",), ("counters",)

LOCAL_TIME = Form("local_time", Kind.REPEATED_HOUR, "device", _FOR_GOOD, from_first_day=True)
CUT_CSV = Form("cut_csv", Kind.CUT_LINE, "device", (1, 1))
CUT_LOG = Form("cut_log", Kind.CUT_LINE, "switch", _FOR_GOOD)
NEW_NAME = Form("new_name", Kind.RENAMED_PORT, "port", _FOR_GOOD, _ALL, _set(_NEW_PORT_NAME))
STALE_CABLE = Form("stale_cable", Kind.PORT_CLAIMED_TWICE, "port", _FOR_GOOD)

FORMS = (
    Form("silent", Kind.SILENT, "device", (3, 10), _SAMPLES, lambda rows, _: rows.clear()),
    Form("frozen_device", Kind.FROZEN, "device", (3, 10), _SAMPLES, _repeat(_NEWEST)),
    Form("frozen_module", Kind.FROZEN, "port", (3, 10), _OPTICS, _repeat(_NEWEST)),
    Form("empty_device", Kind.NO_READINGS, "device", (3, 10), _OPTICS, _EMPTY),
    Form("empty_module", Kind.NO_READINGS, "port", (3, 10), _OPTICS, _EMPTY),
    Form("milliwatts", Kind.WRONG_UNIT, "host", (3, 20), _OPTICS, _IN_MW),
    Form("always_milliwatts", Kind.WRONG_UNIT, "host", _FOR_GOOD, _OPTICS, _IN_MW, True),
    Form("bad_cell", Kind.BAD_VALUES, "port", (1, 10), _OPTICS, _now_and_then(temperature_c=65535)),
    Form("module_zeros", Kind.BAD_VALUES, "port", _ONE_POLL, _OPTICS, _set(**_ZEROS)),
    Form("module_ones", Kind.BAD_VALUES, "port", _ONE_POLL, _OPTICS, _set(**_ONES)),
    Form("counter_zeros", Kind.COUNTER_GLITCH, "device", _ONE_POLL, _COUNTERS, _counts_read(0)),
    Form(
        "counter_ones", Kind.COUNTER_GLITCH, "port", _ONE_POLL, _COUNTERS, _counts_read(2**32 - 1)
    ),
    Form("stale_poll", Kind.COUNTER_GLITCH, "device", _ONE_POLL, _COUNTERS, _repeat(_OLDEST)),
    Form("stuck_ones", Kind.COUNTER_SATURATED, "port", (2, 10), _COUNTERS, _set(link_downs=65535)),
    Form("full", Kind.COUNTER_SATURATED, "port", _FOR_GOOD, _COUNTERS, _set(link_downs=255), True),
    Form("one_digit_ber", Kind.BER_ROUNDING, "host", _FOR_GOOD, _COUNTERS, _ONE_DIGIT, True),
    Form("no_lane_label", Kind.AMBIGUOUS_ROWS, "device", (1, 10), _OPTICS, _set(lane=1)),
    Form("clock_1970", Kind.WRONG_CLOCK, "device", (0.3, 2), _ALL, _since_1970),
    Form("year_behind", Kind.WRONG_CLOCK, "device", (1, 5), _ALL, _set(col("ts") - timedelta(365))),
    Form(
        "hours_behind", Kind.WRONG_CLOCK, "device", (1, 5), _ALL, _set(col("ts") - timedelta(1 / 3))
    ),
    NEW_NAME,
    Form("two_domains", Kind.AMBIGUOUS_NAME, "device", _FOR_GOOD, _ALL, _in_two_domains),
    Form("respelled", None, "device", _FOR_GOOD, _ALL, _SHORT_NAMES),
    STALE_CABLE,
    LOCAL_TIME,
    CUT_CSV,
    CUT_LOG,
)
"""In the order in which they are applied."""

"""From readings that accumulate to what happened between two samples.

The expressions expect rows sorted by series and time, with a `series` number. Building
them costs more than a small day does, so they are cached.
"""

from functools import cache

import polars as pl

# InfiniBand counters of 8 to 32 bits stick at all ones, and tools write all ones for "unknown".
_CEILINGS = [2**8 - 1, 2**16 - 1, 2**32 - 1]
_UNKNOWN = 2**64 - 2
_WRAPPING_WIDTHS = (2**16, 2**32)
_TIMETICKS_WRAP_S = 2**32 / 100


@cache
def previous(value: str, reported: str) -> pl.Expr:
    """`value` at the series' last earlier sample that has `reported`."""

    def carried(name: str) -> pl.Expr:
        return pl.when(pl.col(reported).is_not_null()).then(name).forward_fill().shift()

    return pl.when(carried("series") == pl.col("series")).then(carried(value))


def elapsed_s(reported: str) -> pl.Expr:
    return (pl.col("ts") - previous("ts", reported)).dt.total_seconds()


@cache
def increase(name: str) -> pl.Expr:
    """A counter's rise over `<name>_before`.

    A fall is a wrap or a reset; a first or stuck sample says nothing.
    """
    now, before = pl.col(name), pl.col(f"{name}_before")
    wrapped = []
    for width in _WRAPPING_WIDTHS:
        near_ends = before.is_between(width - width // 16, width - 2) & (now < width // 16)
        wrapped.append(pl.when(near_ends).then(now + width - before))
    stuck = now.is_in(_CEILINGS) & (now == before)
    jumped_to_ceiling = now.is_in(_CEILINGS[1:]) & (before < now // 2)
    return (
        pl.when(before.is_null() | stuck | jumped_to_ceiling)
        .then(None)
        .when(now >= before)
        .then(now - before)
        .otherwise(pl.coalesce(*wrapped, now))
        .cast(pl.Float64)
    )


@cache
def valid_count(name: str) -> pl.Expr:
    return pl.when(pl.col(name) < pl.lit(_UNKNOWN, pl.UInt64)).then(name)


@cache
def boot_ts() -> pl.Expr:
    """When the device restarted, at samples whose uptime shows that it did."""
    now, before = pl.col("uptime_s"), previous("uptime_s", "uptime_s")
    elapsed = elapsed_s("uptime_s")
    reset = (now < before) | ((now > before) & (now < elapsed - 60))
    snmp_wrapped = (before + elapsed - _TIMETICKS_WRAP_S - now).abs() < 60
    return pl.when(reset & ~snmp_wrapped).then(pl.col("ts") - pl.duration(seconds=now))


@cache
def recent_ber() -> dict[str, pl.Expr]:
    """`ber` over the time since the sample before, and `ber_weight_s` where it was differenced.

    An average since a clear is slow: after 100 days, a day at 100 times the BER reads as twice.
    Rounding in the source can make a difference negative; it cancels in the weighted daily mean.
    """
    ber, window = pl.col("pre_fec_ber"), pl.col("ber_window_s")
    ber_before = previous("pre_fec_ber", "ber_window_s")
    window_before = previous("ber_window_s", "ber_window_s")
    grown = window - window_before
    continues = (grown > 0) & (grown > elapsed_s("ber_window_s") / 2)
    differenced = (ber * window - ber_before * window_before) / grown
    return {
        "ber": pl.when(continues).then(differenced).otherwise(ber),
        "ber_weight_s": pl.when(continues).then(grown),
    }

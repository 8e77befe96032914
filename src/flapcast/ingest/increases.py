"""From readings that accumulate to what happened between two samples.

The expressions expect rows sorted by series and time, with a `series` number. Building
them costs more than a small day does, so they are cached.
"""

from functools import cache

import polars as pl

from flapcast.storage.sorting import differs_from_previous

# InfiniBand counters of 8 to 32 bits stick at all ones, and tools write all ones for "unknown".
_CEILINGS = [2**8 - 1, 2**16 - 1, 2**32 - 1]
_UNKNOWN = 2**64 - 2
_WRAPPING_WIDTHS = (2**16, 2**32)
_TIMETICKS_WRAP_S = 2**32 / 100
_LEAP_FALLS, _LEAP_ERRORS, _LEAP_TO_CEILING = 200, 10_000, 16
_CLOCK_SLACK_S = 300
_BER_ALWAYS_COUNTED = 1e-10
_ROUNDED_DIGITS = range(1, 5)
_LARGEST_COEFFICIENT = 15  # NVIDIA's tools hold a BER as a power of ten, times four bits.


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

    A fall is a wrap, a restart or a clear. A first or stuck sample says nothing, and nor does a
    small fall, which is likelier a stale reading than a clear and as many counts again.
    """
    now, before = pl.col(name), pl.col(f"{name}_before")
    wrapped = (pl.when(_wraps(now, before, w)).then(now + w - before) for w in _WRAPPING_WIDTHS)
    cleared = pl.col("boot_ts").is_not_null() | ((now <= before // 2) & ~before.is_in(_CEILINGS))
    jumped_to_ceiling = now.is_in(_CEILINGS[1:]) & (before < now // 2)
    return (
        pl.when(before.is_null() | is_stuck(name) | jumped_to_ceiling)
        .then(None)
        .when(now >= before)
        .then(now - before)
        .otherwise(pl.coalesce(*wrapped, pl.when(cleared).then(now)))
        .cast(pl.Float64)
    )


@cache
def is_stuck(name: str) -> pl.Expr:
    """Only the count of falls is as narrow as 8 bits."""
    ceilings = _CEILINGS if name == "link_downs" else _CEILINGS[1:]
    return pl.col(name).is_in(ceilings) & (pl.col(name) == pl.col(f"{name}_before"))


def is_wrap(now: pl.Expr, before: pl.Expr) -> pl.Expr:
    return pl.any_horizontal(_wraps(now, before, width) for width in _WRAPPING_WIDTHS)


def _wraps(now: pl.Expr, before: pl.Expr, width: int) -> pl.Expr:
    return before.is_between(width - width // 16, width - 2) & (now < width // 16)


def is_leap(now: pl.Expr, before: pl.Expr, name: str) -> pl.Expr:
    """A rise so steep that a bad poll is the likelier story."""
    least = _LEAP_FALLS if name == "link_downs" else _LEAP_ERRORS
    rise = now.cast(pl.Float64) - before
    return (rise > before + least) | (now.is_in(_CEILINGS) & (rise > _LEAP_TO_CEILING))


@cache
def valid_count(name: str) -> pl.Expr:
    return pl.when(pl.col(name) < pl.lit(_UNKNOWN, pl.UInt64)).then(name)


@cache
def boot_ts() -> pl.Expr:
    """When the device restarted, at samples whose uptime shows that it did since the one before."""
    now, before = pl.col("uptime_s"), previous("uptime_s", "uptime_s")
    elapsed = elapsed_s("uptime_s")
    fell = (now < before) & (now < elapsed + _CLOCK_SLACK_S)
    reset = fell | ((now > before) & (now < elapsed - 60))
    snmp_wrapped = (before + elapsed - _TIMETICKS_WRAP_S - now).abs() < 60
    return pl.when(reset & ~snmp_wrapped).then(pl.col("ts") - pl.duration(seconds=now))


def is_stale() -> pl.Expr:
    """An old reading from a cache: the uptime ran back, but less far than a restart takes it."""
    now = pl.col("uptime_s")
    went_back = now < previous("uptime_s", "uptime_s") - _CLOCK_SLACK_S
    return (went_back & (now > elapsed_s("uptime_s") + _CLOCK_SLACK_S)).fill_null(False)


def is_repeat(names: list[str]) -> pl.Expr:
    """The sample before, served again: even the uptime stood still, or a count of errors seen."""
    moving = pl.col("uptime_s").is_not_null() | (
        (pl.col("fec_corrected") > 0) & (pl.col("pre_fec_ber") > _BER_ALWAYS_COUNTED)
    )
    same = ~differs_from_previous(pl.col("series", *names))
    later = pl.col("ts").diff().dt.total_seconds() > _CLOCK_SLACK_S
    return pl.all_horizontal(moving, later, same).fill_null(False)


def with_recent_ber(samples: pl.DataFrame) -> pl.DataFrame:
    """`ber` over the time since the sample before, and `ber_weight_s` where it was differenced.

    An average since a clear is slow: after 100 days, a day at 100 times the BER reads as twice.
    So one step of its last printed digit can read as a hundredfold rise. `ber_rounding` is as much
    of `ber` times `ber_weight_s` as such a step would explain.
    """
    steps = _last_digits(samples["pre_fec_ber"].unique().to_frame())
    earlier = ("pre_fec_ber", "ber_window_s", "step", "ts")
    both = (
        samples.lazy()
        .select("series", "ts", "pre_fec_ber", "ber_window_s")
        .join(steps.lazy(), "pre_fec_ber", "left", nulls_equal=True, maintain_order="left")
        .with_columns(previous(name, "ber_window_s").alias(f"{name}_before") for name in earlier)
        .collect(engine="in-memory")
    )
    ber, window, step, ts = map(pl.col, earlier)
    ber_before, window_before, step_before, ts_before = (pl.col(f"{n}_before") for n in earlier)
    grown = window - window_before
    continues = (grown > 0) & (grown > (ts - ts_before).dt.total_seconds() / 2)
    differenced = (ber * window - ber_before * window_before) / grown
    coarse = pl.max_horizontal(ber / step, ber_before / step_before) < _LARGEST_COEFFICIENT + 0.5
    step = (
        pl.when(coarse)
        .then((step + step_before) / 2)
        .otherwise(pl.min_horizontal(step, step_before))
    )
    recent = both.with_columns(continues=continues).select(
        ber=pl.when("continues").then(differenced).otherwise(ber),
        ber_weight_s=pl.when("continues").then(grown),
        ber_rounding=pl.when("continues", ber != ber_before).then(step * window_before),
    )
    return samples.hstack(recent)


def _last_digits(values: pl.DataFrame) -> pl.DataFrame:
    """Add `step`: what one in a BER's last digit is worth. 1e-9 for 2.5e-8; 0 if unrounded."""
    value, decade = pl.col("pre_fec_ber"), pl.col("step")
    steps = [decade / 10 ** (digits - 1) for digits in _ROUNDED_DIGITS]
    fits = (
        pl.when((value / step - (value / step).round()).abs() < 1e-5).then(step) for step in steps
    )
    decades = values.with_columns(step=10 ** (value.log10() + 1e-9).floor())
    return decades.with_columns(step=pl.coalesce(*fits, 0.0))

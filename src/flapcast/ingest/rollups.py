"""Daily aggregates of the raw samples.

Each function takes one day's rows, after the earlier rows that its differences start from.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import polars as pl

from flapcast.ingest import increases
from flapcast.ingest.bad_polls import without_bad_polls
from flapcast.storage.sorting import in_key_order, run_of
from flapcast.tables.inputs import ALARMS, COUNTERS, CUMULATIVE, MODULE, OPTICS, SIGNALS
from flapcast.tables.rollups import COUNTER_STEPS, COUNTERS_DAILY, OPTICS_DAILY, SIGNALS_DAILY
from flapcast.tables.schema import Table

DARK_DBM = -30.0  # EOS reports no light as -30 dBm, others as -40 or less.
_FULL_SCALE_DBM = (8.15, 8.17)  # 65535 times 0.1 microwatts.
_MAX_FALLS_PER_SAMPLE = 10_000
_CARRIED_FOR = timedelta(days=35)
_COUNTS = [column.name for column in CUMULATIVE]
_COARSE_ROUNDING = 3  # Times the BER itself.
_ANALOG = ("rx_power_dbm", "tx_power_dbm", "bias_ma", "temperature_c", "snr_db", "pre_fec_ber")
_BER_WINDOW = pl.when(pl.col("pre_fec_ber").is_not_null()).then("ber_window_s")


class _Cleaned(NamedTuple):
    readings: pl.DataFrame
    """The samples, less what is plainly no reading."""
    believed: pl.DataFrame
    """Those, less what the readings around contradict."""
    unsettled: list[int]
    """The rows to carry on, besides each series' last."""


@dataclass(frozen=True)
class Rollup:
    source: Table
    accumulating: tuple[str, ...]
    outputs: tuple[Table, ...]
    clean: Callable[[pl.DataFrame], _Cleaned]
    aggregate: Callable[[pl.DataFrame, date], tuple[pl.DataFrame, ...]]

    @property
    def carry(self) -> Table:
        """Each series' last accumulating readings, which the next day starts from."""
        kept = {*self.source.key, *self.accumulating, "pre_fec_ber"}
        columns = tuple(column for column in self.source.columns if column.name in kept)
        return Table(f"{self.source.name}_carry", "", columns, self.source.key)

    def roll_up(
        self, day: date, samples: pl.DataFrame, carried: pl.DataFrame
    ) -> tuple[tuple[pl.DataFrame, ...], pl.DataFrame]:
        """The output tables' rows, and the rows to carry on."""
        samples = samples.with_columns(own=True)
        if "ambiguous" not in samples.columns:
            samples = samples.with_columns(ambiguous=False)
        if not carried.is_empty():
            samples = in_key_order(pl.concat([samples, carried], how="diagonal"), self.source.key)
        samples = samples.with_columns(series=run_of(*self.source.key[:-1]))
        readings, believed, unsettled = self.clean(samples)
        present = [pl.col(name).is_not_null() for name in _reported(readings, self.accumulating)]
        lasts = (has & pl.when(has).then("series").is_last_distinct() for has in present)
        last = pl.any_horizontal(pl.row_index().is_in(unsettled), *lasts)
        carry = readings.filter(last).filter(pl.col("ts").dt.date() > day - _CARRIED_FOR)
        return self.aggregate(believed, day), self.carry.conform(carry)


def _clean_optics(samples: pl.DataFrame) -> _Cleaned:
    """A module that did not answer reads as zeros, or as registers of all zeros or all ones."""
    rx, tx, bias, temperature = map(pl.col, _ANALOG[:4])
    zeros = (rx == 0) & (tx == 0) & ((bias == 0) | (temperature == 0))
    zero_bits = (rx <= DARK_DBM) & (tx <= DARK_DBM) & (temperature == 0)
    one_bits = rx.is_between(*_FULL_SCALE_DBM) & tx.is_between(*_FULL_SCALE_DBM)
    samples = samples.with_columns(_BER_WINDOW, unanswered=zeros | zero_bits | one_bits)
    if samples["unanswered"].any():
        samples = samples.with_columns(_blanked((*_ANALOG, "voltage_v"), pl.col("unanswered")))
    return _Cleaned(samples, samples, [])


def _clean_counters(samples: pl.DataFrame) -> _Cleaned:
    counts = _reported(samples, _COUNTS)
    values = ["uptime_s", "pre_fec_ber", "ber_window_s", *counts]
    readings = (
        samples.with_columns(
            _BER_WINDOW,
            *map(increases.valid_count, counts),
            uptime_s=pl.when(pl.col("uptime_s") > 0).then("uptime_s"),
        )
        .with_columns(repeat=increases.is_repeat(values), stale=increases.is_stale())
        .with_columns(_blanked(values, pl.col("repeat") | pl.col("stale")))
        .with_columns(boot_ts=increases.boot_ts())
        .with_columns(since_boot=pl.col("series") + pl.col("boot_ts").is_not_null().cum_sum())
    )
    return _Cleaned(readings, *without_bad_polls(readings, counts))


def _clean_signals(samples: pl.DataFrame) -> _Cleaned:
    """Nothing is known of what a signal means, so every value is believed."""
    return _Cleaned(samples, samples, [])


def _blanked(names: Iterable[str], where: pl.Expr) -> list[pl.Expr]:
    return [pl.when(~where.fill_null(False)).then(name) for name in names]


def _optics(samples: pl.DataFrame, day: date) -> tuple[pl.DataFrame]:
    rx, tx, bias = map(pl.col, ("rx_power_dbm", "tx_power_dbm", "bias_ma"))
    temperature, serial = pl.col("temperature_c"), pl.col("serial")
    paired_temperature = pl.when(bias.is_not_null()).then(temperature)
    daily = (
        _with_ber(samples)
        .filter("own")
        .with_columns(
            dark=rx <= DARK_DBM,
            off=tx <= DARK_DBM,
            rx_power_dbm=pl.when(rx > DARK_DBM).then(rx),
            tx_power_dbm=pl.when(tx > DARK_DBM).then(tx),
            bias_ma=pl.when((bias > 0) & (tx > DARK_DBM).fill_null(True)).then(bias),
        )
        .with_columns(paired_temperature=paired_temperature, bias_by_temperature=bias * temperature)
        .group_by("series")
        .agg(
            pl.col("device", "port", "lane").first(),
            pl.col(column.name for column in (*MODULE, *ALARMS)).last(ignore_nulls=True),
            **_SPAN,
            **_BER_PARTS,
            dark_samples=pl.col("dark").sum(),
            ambiguous=pl.col("ambiguous").any(),
            unanswered_polls=pl.col("unanswered").sum(),
            laser_off_samples=pl.col("off").sum(),
            rx_mean_dbm=rx.mean(),
            rx_min_dbm=rx.min(),
            rx_sd_db=rx.std(),
            tx_mean_dbm=tx.mean(),
            tx_min_dbm=tx.min(),
            tx_sd_db=tx.std(),
            bias_mean_ma=bias.mean(),
            bias_sd_ma=bias.std(),
            voltage_mean_v=pl.col("voltage_v").mean(),
            voltage_min_v=pl.col("voltage_v").min(),
            voltage_sd_v=pl.col("voltage_v").std(),
            temperature_mean_c=temperature.mean(),
            temperature_max_c=temperature.max(),
            temperature_sd_c=temperature.std(),
            snr_mean_db=pl.col("snr_db").mean(),
            snr_sd_db=pl.col("snr_db").std(),
            first_serial=serial.first(ignore_nulls=True),
            paired=pl.col("bias_by_temperature").count() == bias.count(),
            product=pl.col("bias_by_temperature").mean(),
            temperature_mean=pl.col("paired_temperature").mean(),
            temperature_variance=pl.col("paired_temperature").var(ddof=0),
        )
    )
    covariance = pl.col("product") - pl.col("bias_mean_ma") * pl.col("temperature_mean")
    varies = pl.col("paired") & (pl.col("temperature_variance") > 1e-6)
    slope = pl.when(varies).then(covariance / pl.col("temperature_variance"))
    mixed = pl.col("first_serial").ne_missing(serial)
    return (_finish(daily, day).with_columns(swapped=mixed, bias_slope_ma_per_c=slope),)


def _counters(samples: pl.DataFrame, day: date) -> tuple[pl.DataFrame, pl.DataFrame]:
    counts = _reported(samples, _COUNTS)
    read = (
        pl.col(name).is_not_null() & ~increases.is_stuck(name).fill_null(False) for name in counts
    )
    stuck = (pl.when(increases.is_stuck(name)).then(pl.lit(name)) for name in counts)
    changes = (
        _with_ber(samples)
        .with_columns(increases.previous(name, name).alias(f"{name}_before") for name in counts)
        .with_columns(
            *(increases.increase(name).alias(name) for name in counts),
            span_s=increases.elapsed_s("ts"),
            read=pl.any_horizontal(pl.col("pre_fec_ber").is_not_null(), *read),
            saturated=pl.coalesce(*stuck, pl.lit(None, pl.String)),
            since_ts=pl.coalesce(increases.previous("ts", n) for n in ("link_downs", "uptime_s")),
        )
        .filter("own")
    )
    daily = changes.group_by("series").agg(
        pl.col("device", "port").first(),
        pl.col("profile").last(ignore_nulls=True),
        pl.col("saturated").last(),
        *(pl.when(pl.col(n).count() > 0).then(pl.col(n).sum()) for n in (*counts, "span_s")),
        readings=pl.col("read").sum(),
        repeated_polls=pl.col("repeat").sum(),
        uptime_s=pl.col("uptime_s").last(ignore_nulls=True),
        bad_polls=(pl.col("after_bad_poll") | pl.col("stale")).sum(),
        **_SPAN,
        **_BER_PARTS,
    )
    falls = pl.col("link_downs").fill_null(0).clip(upper_bound=_MAX_FALLS_PER_SAMPLE)
    steps = changes.with_columns(falls).filter((falls > 0) | pl.col("boot_ts").is_not_null())
    return _finish(daily, day), steps


def _signals(samples: pl.DataFrame, day: date) -> tuple[pl.DataFrame]:
    value = pl.col("value")
    daily = samples.group_by("series").agg(
        pl.col("device", "port", "lane", "name").first(),
        **_SPAN,
        value_mean=value.mean(),
        value_min=value.min(),
        value_max=value.max(),
        value_sd=value.std(),
        value_last=value.last(),
    )
    return (daily.sort("series").with_columns(day=day),)


def _reported(samples: pl.DataFrame, names: tuple[str, ...] | list[str]) -> list[str]:
    return [name for name in names if samples[name].null_count() < samples.height]


def _with_ber(samples: pl.DataFrame) -> pl.DataFrame:
    if _reported(samples, ["ber_window_s"]):
        samples = increases.with_recent_ber(samples)
    else:
        samples = samples.with_columns(
            ber="pre_fec_ber", ber_weight_s="ber_window_s", ber_rounding="ber_window_s"
        )
    ber, weight = pl.col("ber"), pl.col("ber_weight_s")
    return samples.with_columns(
        ber_log=pl.when(ber > 0).then(ber.log10()),
        ber_weighted=ber * weight,
        ber_as_printed=pl.col("pre_fec_ber") * weight,
    )


_SPAN = {"samples": pl.len(), "first_ts": pl.col("ts").min(), "last_ts": pl.col("ts").max()}
_BER_PARTS = {
    "ber_mean": pl.col("ber").mean(),
    "ber_max": pl.col("ber").max(),
    "ber_log_mean": pl.col("ber_log").mean(),
    "ber_log_sd": pl.col("ber_log").std(),
    "ber_samples": pl.col("ber").count(),
    "ber_positives": pl.col("ber_log").count(),
    "ber_weighted": pl.col("ber_weighted").sum(),
    "ber_weight_s": pl.col("ber_weight_s").sum(),
    "ber_as_printed": pl.col("ber_as_printed").sum(),
    "ber_rounding": pl.col("ber_rounding").min(),
}


def _finish(daily: pl.DataFrame, day: date) -> pl.DataFrame:
    """Add the day, and sum up differenced BERs, of which only the whole day's is trustworthy.

    Of its departure from the printed average, only what rounding cannot explain is believed.
    """
    printed, rounding = pl.col("ber_as_printed"), 1.01 * pl.col("ber_rounding").fill_null(0)
    departure = pl.col("ber_weighted") - printed
    errors = printed + departure.sign() * (departure.abs() - rounding).clip(0)
    # After a cure, the average falls as if there were no errors at all.
    too_few_to_show = (pl.col("ber_weighted") <= rounding) & (_COARSE_ROUNDING * rounding < printed)
    errors = pl.when(too_few_to_show).then(0).otherwise(errors)
    differenced = pl.col("ber_weight_s") > 0
    whole = (errors / pl.col("ber_weight_s")).clip(0, 0.5)
    zero_share = (1 - pl.col("ber_positives") / pl.col("ber_samples")).fill_nan(None)
    log_whole = pl.when(whole > 0).then(whole.log10())
    return daily.sort("series").with_columns(
        day=day,
        ber_too_coarse=rounding > _COARSE_ROUNDING * printed,
        ber_mean=pl.when(differenced).then(whole).otherwise("ber_mean"),
        ber_max=pl.when(differenced).then(whole).otherwise("ber_max"),
        ber_log_mean=pl.when(differenced).then(log_whole).otherwise("ber_log_mean"),
        ber_log_sd=pl.when(~differenced).then("ber_log_sd"),
        ber_zero_share=pl.when(differenced).then(whole == 0).otherwise(zero_share),
    )


ROLLUPS = {
    OPTICS.name: Rollup(OPTICS, ("ber_window_s",), (OPTICS_DAILY,), _clean_optics, _optics),
    COUNTERS.name: Rollup(
        COUNTERS,
        ("ber_window_s", "uptime_s", *_COUNTS),
        (COUNTERS_DAILY, COUNTER_STEPS),
        _clean_counters,
        _counters,
    ),
    SIGNALS.name: Rollup(SIGNALS, (), (SIGNALS_DAILY,), _clean_signals, _signals),
}

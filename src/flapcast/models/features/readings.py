"""The readings that the models take from a day's rollups."""

import polars as pl

from flapcast.models.features.ber_drift import NO_ERRORS
from flapcast.models.features.signals import Scale, Signal
from flapcast.physics.fec import RS544
from flapcast.tables.inputs import FEC_BINS, NO_LIGHT_DBM

CODEWORDS_PER_S = 78.125e6
"""Of a 400G port. Another speed shifts what is worked out from it by a fraction of a decade."""

LASER_READINGS = ("bias", "bias_per_c", "tx", "temperature")

_LEAST_SWING_C = 0.7  # Below this, the slope within a day is mostly the thermometer's noise.
_HUGE = 1e30  # Sums of it still fit a Float32.
_DAY = {"day": pl.col("day").cast(pl.Int32)}


def _log(ber: pl.Expr) -> pl.Expr:
    return ber.cast(pl.Float32).log10().clip(NO_ERRORS)


def _typical_ber() -> pl.Expr:
    """The mean of the logarithm, which one burst hardly moves, lowered for samples of zero."""
    typical = pl.col("ber_log_mean") + _log(1 - pl.col("ber_zero_share").fill_null(0))
    mean = _log(pl.col("ber_mean"))
    # NVIDIA's tools write no errors as 15E-255, which would sink a mean of logarithms.
    return pl.when(mean - typical < 4).then(typical).otherwise(mean)


def _counted_ber() -> pl.Expr:
    share = pl.col("fec_corrected") / (pl.col("span_s") * CODEWORDS_PER_S)
    return _log(-(-share.clip(0, 0.99)).log1p() / RS544.bits)


def _top_bin() -> pl.Expr:
    filled = (pl.when(pl.col(name) > 0).then(errors) for errors, name in enumerate(FEC_BINS))
    return pl.max_horizontal(filled)


def _float32(**signals: pl.Expr) -> dict[str, pl.Expr]:
    return {name: signal.cast(pl.Float32) for name, signal in signals.items()}


_DARK = pl.when(pl.col("dark_samples") > 0).then(NO_LIGHT_DBM)
_BER = _float32(ber=_typical_ber(), ber_max=_log(pl.col("ber_max")), ber_sd=pl.col("ber_log_sd"))

LANE_READINGS = {
    **_DAY,
    "lane": (pl.col("lane") - 1).cast(pl.Int8),
    **_BER,
    **_float32(
        rx=pl.col("rx_mean_dbm"),
        rx_min=pl.col("rx_min_dbm").fill_null(_DARK),
        tx=pl.col("tx_mean_dbm"),
        laser_off=pl.col("tx_mean_dbm").is_null() & (pl.col("laser_off_samples") > 0),
        snr=pl.col("snr_mean_db"),
        temperature=pl.col("temperature_mean_c"),
        bias=pl.col("bias_mean_ma"),
        voltage=pl.col("voltage_mean_v"),
        rx_sd=pl.col("rx_sd_db"),
        tx_sd=pl.col("tx_sd_db"),
        snr_sd=pl.col("snr_sd_db"),
        temperature_sd=pl.col("temperature_sd_c"),
        bias_sd=pl.col("bias_sd_ma"),
        voltage_sd=pl.col("voltage_sd_v"),
        bias_per_c=pl.when(pl.col("temperature_sd_c") >= _LEAST_SWING_C).then(
            (pl.col("bias_slope_ma_per_c") / pl.col("bias_mean_ma")).clip(-0.01, 0.04)
        ),
    ),
}

PORT_READINGS = {
    **_DAY,
    "lane": pl.lit(0, pl.Int8),
    **_BER,
    **_float32(
        counted_ber=_counted_ber(),
        corrected=pl.col("fec_corrected"),
        uptime=pl.col("uptime_s").clip(1).log10(),
        uncorrectable=pl.col("fec_uncorrectable"),
        symbol_errors=pl.col("symbol_errors"),
        retries=pl.col("retries"),
        top_bin=_top_bin(),
        ber_too_coarse=pl.when("ber_too_coarse").then(1),
        link_downs=pl.when(pl.col("link_downs") > 0).then(1),
    ),
}


def signal_readings(signal: Signal) -> dict[str, pl.Expr]:
    """From its rows of `signals_daily`."""
    mean, sd, last = (pl.col(f"value_{of}").clip(-_HUGE, _HUGE) for of in ("mean", "sd", "last"))
    above_floor = mean.clip(signal.floor)
    readings = {
        Scale.LINEAR: {"": mean.cast(pl.Float32), "_sd": sd.cast(pl.Float32)},
        Scale.LOG: _float32(**{"": above_floor.log10(), "_sd": (1 + sd / above_floor).log10()}),
        # Its increases would drown in the rounding of a Float32.
        Scale.COUNT: {"": last},
    }
    lane = (pl.col("lane").fill_null(1) - 1).cast(pl.Int8)
    named = {signal.key + suffix: of for suffix, of in readings[signal.scale].items()}
    return {**_DAY, "lane": lane, **named}

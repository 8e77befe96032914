"""Daily aggregates of the raw samples. Later stages read only these."""

from dataclasses import replace

import polars as pl

from flapcast.tables.columns import DAY, DEVICE, LANE, PORT
from flapcast.tables.inputs import ALARMS, CUMULATIVE, MODULE, OPTICS, PROFILE, SIGNALS
from flapcast.tables.schema import BOOL, FLOAT, INT, TEXT, TIME, Column, Table


def _extreme(name: str, reading: str, description: str) -> Column:
    """The lowest or highest value of a reading, which has that reading's bounds."""
    return Column(name, FLOAT, description, bounds=OPTICS[reading].bounds)


_SPAN = (
    Column("samples", INT, "Samples that day."),
    Column("first_ts", TIME, "The day's first sample."),
    Column("last_ts", TIME, "The day's last sample."),
)
_BER = (
    Column("ber_mean", FLOAT, "Mean pre-FEC BER; averages since a clear are differenced first."),
    _extreme("ber_max", "pre_fec_ber", "Highest pre-FEC BER; the mean for averages since a clear."),
    Column("ber_log_mean", FLOAT, "Mean of log10 BER over the samples above zero."),
    Column("ber_log_sd", FLOAT, "Standard deviation of log10 BER over the samples above zero."),
    Column("ber_zero_share", FLOAT, "Share of the BER samples that saw no errors."),
    Column("ber_too_coarse", BOOL, "An average since a clear moved, but by no more than rounding."),
)

OPTICS_DAILY = Table(
    "optics_daily",
    "A lane's readings by day. Dark samples are counted, and left out of the statistics.",
    (
        DAY,
        DEVICE,
        PORT,
        LANE,
        *_SPAN,
        Column("dark_samples", INT, "Samples in which the receiver saw no light."),
        Column("rx_mean_dbm", FLOAT, "Mean received power."),
        _extreme("rx_min_dbm", "rx_power_dbm", "Lowest received power."),
        Column("rx_sd_db", FLOAT, "Standard deviation of received power."),
        Column("tx_mean_dbm", FLOAT, "Mean transmitted power."),
        _extreme("tx_min_dbm", "tx_power_dbm", "Lowest transmitted power."),
        Column("bias_mean_ma", FLOAT, "Mean bias current while the laser was on."),
        Column("temperature_mean_c", FLOAT, "Mean module temperature."),
        _extreme("temperature_max_c", "temperature_c", "Highest module temperature."),
        Column("temperature_sd_c", FLOAT, "Standard deviation of module temperature."),
        Column("bias_slope_ma_per_c", FLOAT, "Slope of bias against temperature within the day."),
        Column("snr_mean_db", FLOAT, "Mean signal-to-noise ratio."),
        *_BER,
        *MODULE,
        Column("swapped", BOOL, "The day's samples carry two serials, so its figures mix them."),
        Column("laser_off_samples", INT, "Samples in which the transmitter sent no light."),
        Column("unanswered_polls", INT, "Samples of all zeros or all ones, which are left out."),
        Column("ambiguous", BOOL, "A file gave the lane two different readings for one time."),
        *ALARMS,
        Column("voltage_mean_v", FLOAT, "Mean supply voltage."),
        _extreme("voltage_min_v", "voltage_v", "Lowest supply voltage."),
        Column("voltage_sd_v", FLOAT, "Standard deviation of supply voltage."),
        Column("tx_sd_db", FLOAT, "Standard deviation of transmitted power."),
        Column("bias_sd_ma", FLOAT, "Standard deviation of bias current while the laser was on."),
        Column("snr_sd_db", FLOAT, "Standard deviation of the signal-to-noise ratio."),
    ),
    key=("day", "device", "port", "lane"),
)

COUNTERS_DAILY = Table(
    "counters_daily",
    "A port's counters by day, as increases since the sample before; null where unknown.",
    (
        DAY,
        DEVICE,
        PORT,
        *_SPAN,
        Column("span_s", FLOAT, "The seconds over which the increases built up."),
        *_BER,
        PROFILE,
        *(replace(column, dtype=FLOAT) for column in CUMULATIVE),
        Column("readings", INT, "Samples with a BER or a count that could be used."),
        Column("repeated_polls", INT, "Samples that repeated the one before, uptime and all."),
        Column("bad_polls", INT, "Times that a count left its level and came back."),
        Column("saturated", TEXT, "A counter that is stuck at its largest value."),
        Column("uptime_s", FLOAT, "The device's uptime at the day's last sample."),
    ),
    key=("day", "device", "port"),
)

SIGNALS_DAILY = Table(
    "signals_daily",
    "A signal's readings by day.",
    (
        DAY,
        *(SIGNALS[name] for name in ("device", "port", "lane", "name")),
        *_SPAN,
        Column("value_mean", FLOAT, "Mean value."),
        Column("value_min", FLOAT, "Lowest value.", bounds=SIGNALS["value"].bounds),
        Column("value_max", FLOAT, "Highest value.", bounds=SIGNALS["value"].bounds),
        Column("value_sd", FLOAT, "Standard deviation of the values."),
        Column("value_last", FLOAT, "The day's last value."),
    ),
    key=("day", "device", "port", "lane", "name"),
)

COUNTER_STEPS = Table(
    "counter_steps",
    "The samples at which a port's counters showed a fall or a restart.",
    (
        DEVICE,
        PORT,
        Column("since_ts", TIME, "The sample before."),
        Column("ts", TIME, "The sample that showed it."),
        Column("link_downs", INT, "Falls between the two samples."),
        Column("boot_ts", TIME, "When the device restarted, if its uptime was reset."),
    ),
    key=("device", "port", "ts"),
)

LIGHT = ("rx_mean_dbm", "rx_min_dbm", "rx_sd_db", "tx_mean_dbm", "tx_min_dbm", "tx_sd_db")
_MEANS = (
    "rx_mean_dbm",
    "tx_mean_dbm",
    "bias_mean_ma",
    "temperature_mean_c",
    "voltage_mean_v",
    "snr_mean_db",
    "ber_mean",
)

HAS_READING = {
    OPTICS_DAILY.name: pl.any_horizontal(pl.col(_MEANS).is_not_null(), pl.col("dark_samples") > 0),
    COUNTERS_DAILY.name: (pl.col("readings") > 0).fill_null(True),
}
"""Whether a day's row says anything of its link. Rows of N/A do not."""

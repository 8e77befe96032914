"""One row per day of samples, small enough for Great Expectations to judge."""

import polars as pl

from flapcast.ingest.milliwatts import devices_in_milliwatts
from flapcast.tables.columns import DAY
from flapcast.tables.inputs import COUNTERS, OPTICS, SIGNALS
from flapcast.tables.schema import FLOAT, INT, TEXT, TIME, Column, Table

READINGS = {
    "rx_power_dbm": "rx_mean_dbm",
    "tx_power_dbm": "tx_mean_dbm",
    "bias_ma": "bias_mean_ma",
    "temperature_c": "temperature_mean_c",
    "pre_fec_ber": "ber_mean",
}
"""The input columns that the gate watches, and their names in the rollups."""

_COLUMNS = (
    DAY,
    Column("ports", INT, "Ports that reported."),
    Column("series", INT, "Lanes or ports that reported."),
    Column("last_ts", TIME, "The day's last sample."),
    Column("milliwatt_devices", pl.List(TEXT), "Devices whose optical power looks like mW."),
    *(
        Column(f"{name}_{statistic}", FLOAT, f"{meaning} daily mean {name}.")
        for name in READINGS
        for statistic, meaning in (
            ("null_share", "The share of series without a"),
            ("median", "The median"),
            ("mean", "The mean of"),
            ("sd", "The spread of"),
            ("positive_share", "The share above zero of"),
        )
    ),
)
DAY_SUMMARIES = {
    table.name: Table(f"{table.name}_summary", f"A day of {table.name}.", _COLUMNS, ("day",))
    for table in (OPTICS, COUNTERS, SIGNALS)
}
# A list of modules, such as UFM's of its cables, never had readings to lose.
_IS_INVENTORY = pl.all_horizontal(
    pl.col("serial").is_not_null(), pl.col("dark_samples") == 0, pl.col(READINGS.values()).is_null()
)


def summarise(daily: pl.LazyFrame) -> pl.DataFrame:
    """Sum up one day of a daily rollup. Sorted, its sums do not depend on how it is sharded."""
    statistics: dict[str, pl.Expr] = {}
    for name, rolled in READINGS.items():
        if rolled in daily.collect_schema():
            value = pl.col(rolled)
            absent = value.is_null()
            if name == "rx_power_dbm":  # A dark lane is a symptom, not a gap in the data.
                absent &= pl.col("dark_samples") == 0
            if "serial" in daily.collect_schema():
                absent = pl.when(~_IS_INVENTORY).then(absent)
            statistics |= {
                f"{name}_null_share": absent.mean(),
                f"{name}_median": value.median(),
                f"{name}_mean": value.sort().mean(),
                f"{name}_sd": value.sort().std(),
                f"{name}_positive_share": (value > 0).mean(),
            }
    if "rx_mean_dbm" in daily.collect_schema():
        statistics["milliwatt_devices"] = pl.lit(devices_in_milliwatts(daily).implode())
    return daily.select(
        pl.col("day", "last_ts").max(),
        ports=pl.struct("device", "port").n_unique(),
        series=pl.len(),
        **statistics,
    ).collect(engine="in-memory")

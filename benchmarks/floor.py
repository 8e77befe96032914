"""The least that anyone would do with a day's CSV: keep it as Parquet, and sum up each lane.

python benchmarks/floor.py polars|pandas DAY.csv FOLDER
"""

import sys
from pathlib import Path

STAMP = "%Y-%m-%dT%H:%M:%SZ"
LANE = ["day", "device", "port", "lane"]
READINGS = ["rx_power_dbm", "tx_power_dbm", "bias_ma", "temperature_c", "pre_fec_ber"]
STATISTICS = ["mean", "min", "max", "std"]


def with_polars(day: Path, folder: Path) -> None:
    import polars as pl

    types = {"firmware": pl.String} | dict.fromkeys(READINGS, pl.Float64)
    rows = pl.scan_csv(day, schema_overrides=types).with_columns(
        pl.col("ts").str.to_datetime(STAMP)
    )
    rows.sink_parquet(folder / "raw.parquet", compression="zstd")
    summed = (getattr(pl.col(READINGS), name)().name.suffix(f"_{name}") for name in STATISTICS)
    rows = pl.scan_parquet(folder / "raw.parquet").with_columns(day=pl.col("ts").dt.date())
    rows.group_by(LANE).agg(summed).sink_parquet(folder / "daily.parquet")


def with_pandas(day: Path, folder: Path) -> None:
    import pandas as pd

    rows = pd.read_csv(day, dtype={"firmware": str})
    rows["ts"] = pd.to_datetime(rows["ts"], format=STAMP)
    rows.to_parquet(folder / "raw.parquet", compression="zstd")
    rows["day"] = rows["ts"].dt.floor("D")
    rows.groupby(LANE)[READINGS].agg(STATISTICS).to_parquet(folder / "daily.parquet")


if __name__ == "__main__":
    library, *paths = sys.argv[1:]
    {"polars": with_polars, "pandas": with_pandas}[library](*map(Path, paths))

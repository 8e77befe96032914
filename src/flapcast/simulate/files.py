"""A simulated fleet's days as ordinary input files."""

from pathlib import Path

import polars as pl

from flapcast.simulate.fleet import Fleet
from flapcast.simulate.jobs.cluster import Cluster

_DAYS_PER_FILE = 7


def write_days(fleet: Fleet, days: int, folder: Path) -> None:
    """Write the inventory and the next days: a file a week of samples, and one of each log."""
    folder.mkdir(parents=True, exist_ok=True)
    write_csv([fleet.inventory()], folder / "links.csv")
    first_day = fleet.today
    logs: dict[str, list[pl.DataFrame]] = {"events": [], "maintenance": [], "actions": []}
    for done in range(0, days, _DAYS_PER_FILE):
        week_start = fleet.today
        week = [fleet.step() for _ in range(min(_DAYS_PER_FILE, days - done))]
        write_csv([day["counters"] for day in week], folder / f"counters-{week_start}.csv")
        # Optics are nine tenths of the bytes.
        write_parquet([day["optics"] for day in week], folder / f"optics-{week_start}.parquet")
        signals = [day["signals"] for day in week if "signals" in day]
        write_parquet(signals, folder / f"signals-{week_start}.parquet")
        for table, frames in logs.items():
            frames.extend(day[table] for day in week)
    for table, frames in logs.items():
        write_csv(frames, folder / f"{table}-{first_day}.csv")


def write_jobs(cluster: Cluster, folder: Path) -> None:
    """Run the jobs up to the fleet's today, and write them and their errors."""
    first_day = cluster.today
    for table, rows in cluster.catch_up().items():
        write_csv([rows], folder / f"{table}-{first_day}.csv")


def write_csv(frames: list[pl.DataFrame], path: Path) -> None:
    if any(len(frame) for frame in frames):
        path.write_text(csv_text(frames))


def write_parquet(frames: list[pl.DataFrame], path: Path) -> None:
    if any(len(frame) for frame in frames):
        _drop_null_columns(pl.concat(frames)).write_parquet(path)


def csv_text(frames: list[pl.DataFrame]) -> str:
    return _drop_null_columns(pl.concat(frames)).write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ")


def _drop_null_columns(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(column.name for column in frame if column.null_count() < len(frame))

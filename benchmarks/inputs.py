"""Simulated inputs for the benchmarks of speed. Each is made once, and kept in its folder."""

import compileall
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl

from benchmarks.servers import load_prometheus
from flapcast.pipeline.writing import ingest_and_log
from flapcast.simulate.exporters import write_openmetrics, write_sacct
from flapcast.simulate.files import write_days
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.jobs.cluster import Cluster
from flapcast.simulate.jobs.workload import Workload
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

_SEED = 1000
_TONIGHT = date(2025, 6, 1)
_STAMP = "%Y-%m-%dT%H:%M:%SZ"
_ROOT = Path(__file__).parents[1]
_MLXLINK = _ROOT / "tests/sources/fixtures/mlxlink/active.json"
_SCRAPED = ("optics", "counters")
_WORKLOAD = Workload(time_scale=0.42)
"""A million runs in two months of 100,000 links."""
_CHATTER = "sshd[4121]: Accepted publickey for monitor from 192.0.2.7 port 50122 ssh2"


@dataclass(frozen=True)
class Case:
    """History at one sample a day, whose rollups are as large as hourly ones; then a full day."""

    links: int
    days: int = 60
    samples: int = 24
    fault_scale: float = 1

    def made_in(self, folder: Path) -> Path:
        """A folder that holds `workspace/` and `day/`."""
        return once(folder / self._name(), self._make)

    def jobs_in(self, folder: Path) -> Path:
        """The same fleet's jobs from `sacct`: `past.txt` and `last-day.txt`.

        `kills.parquet` is the truth about them.
        """
        return once(folder / f"{self._name()}-jobs", self._make_jobs)

    def hours_in(self, folder: Path) -> Path:
        """The same day's optics and events in a folder for each hour. The first has the rest."""

        def make(into: Path) -> None:
            hour = pl.col("ts").str.slice(len("2025-06-01T"), 2)
            for file in (self.made_in(folder) / "day").iterdir():
                if file.stem in ("optics", "events"):
                    rows = pl.read_csv(file, infer_schema=False)
                    for (name,), part in rows.group_by(hour):
                        (into / name).mkdir(exist_ok=True)
                        part.write_csv(into / name / file.name)
                elif file.stem != "counters":
                    (into / "00").mkdir(exist_ok=True)
                    shutil.copy(file, into / "00")

        return once(folder / f"{self._name()}-hours", make)

    def _name(self) -> str:
        scale = f"-faults-{self.fault_scale}" if self.fault_scale != 1 else ""
        return f"{self.links}-links-{self.days}-days-{self.samples}{scale}"

    def _fleet(self) -> Fleet:
        start = _TONIGHT - timedelta(self.days)
        return Fleet(
            _SEED, self.links, start=start, samples_per_day=1, fault_scale=self.fault_scale
        )

    def _make(self, folder: Path) -> None:
        fleet = self._fleet()
        workspace, day = Workspace(folder / "workspace"), folder / "day"
        day.mkdir()
        fleet.inventory().write_parquet(day / "links.parquet")
        for _ in range(self.days):
            for name, rows in _tables(fleet).items():
                rows.write_parquet(day / f"{name}.parquet")
            assert not ingest_and_log(workspace, [day], ReadOptions())
            for file in day.iterdir():
                file.unlink()
        fleet.samples_per_day = self.samples
        for name, rows in _tables(fleet).items():
            rows.write_csv(day / f"{name}.csv", datetime_format=_STAMP)

    def _make_jobs(self, folder: Path) -> None:
        fleet = self._fleet()
        cluster = Cluster(fleet, _WORKLOAD)
        for _ in range(self.days):
            fleet.step()
        write_sacct(cluster.catch_up()["jobs"], folder / "past.txt")
        fleet.samples_per_day = self.samples
        fleet.step()
        write_sacct(cluster.catch_up()["jobs"], folder / "last-day.txt")
        cluster.kills().write_parquet(folder / "kills.parquet")


def small_fleet(folder: Path) -> Path:
    """64 links: a month in `past/`, and the next day in `day/`."""

    def make(into: Path) -> None:
        fleet = Fleet(_SEED, 64, start=_TONIGHT - timedelta(30), samples_per_day=24)
        write_days(fleet, 30, into / "past")
        write_days(fleet, 1, into / "day")

    return once(folder / "64-links", make)


def release(folder: Path, commit: str) -> Path:
    """An earlier release's `src/`, compiled as an installed one is."""

    def make(into: Path) -> None:
        archive = ["git", "-C", _ROOT, "archive", "--output", into / "src.tar", commit, "src"]
        subprocess.run(archive, check=True)
        shutil.unpack_archive(into / "src.tar", into, filter="data")
        compileall.compile_dir(into, quiet=1)

    return once(folder / commit, make)


def prometheus_blocks(folder: Path, links: int, days: int, samples: int) -> Path:
    """A folder for a Prometheus that has scraped a fleet up to last midnight."""
    today = datetime.now(UTC).date()

    def make(into: Path) -> None:
        fleet = Fleet(_SEED, links, start=today - timedelta(days), samples_per_day=samples)
        simulated = [fleet.step() for _ in range(days)]
        tables = {name: pl.concat(day[name] for day in simulated) for name in _SCRAPED}
        write_openmetrics(tables, text := into / "fleet.om")
        load_prometheus(text, into)
        text.unlink()

    return once(folder / f"prometheus-{links}-links-{days}-days-{samples}-{today}", make)


def syslog(folder: Path, lines: int, one_in: int) -> Path:
    """A day of 2,000 switches' log, in which one line in so many tells of a link."""

    def make(into: Path) -> None:
        line = pl.int_range(lines)
        state = pl.when(line % (2 * one_in) == 0).then(pl.lit("down")).otherwise(pl.lit("up"))
        event = pl.format(
            "Ebra: %LINEPROTO-5-UPDOWN: Line protocol on Interface Ethernet{}/1, "
            "changed state to {}",
            line // (4000 * one_in) % 32 + 1,
            state,
        )
        start = datetime.combine(_TONIGHT, datetime.min.time())
        stamp = pl.lit(start) + pl.duration(microseconds=line * (86_400_000_000 // lines))
        text = pl.format(
            "{} leaf{} {}",
            stamp.dt.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00"),
            line // (2 * one_in) % 2000,
            pl.when(line % one_in == 0).then(event).otherwise(pl.lit(_CHATTER)),
        )
        pl.select(text).write_csv(into / "syslog", include_header=False, quote_style="never")

    return once(folder / f"{lines}-lines-{one_in}", make)


def mlxlink(folder: Path, files: int) -> Path:
    def make(into: Path) -> None:
        (into / "flapcast.toml").write_text('[sources]\npath_pattern = "{device}/{port}/{ts}.json"')
        for number in range(files):
            port = into / f"gpu{number // 8}" / f"mlx5_{number % 8}"
            port.mkdir(parents=True)
            shutil.copyfile(_MLXLINK, port / f"{_TONIGHT}T1200Z.json")

    return once(folder / f"{files}-files", make)


def _tables(fleet: Fleet) -> dict[str, pl.DataFrame]:
    """The next day, without the columns that nothing reports."""
    return {
        name: rows.select(column.name for column in rows if column.count())
        for name, rows in fleet.step().items()
        if len(rows)
    }


def once(folder: Path, make: Callable[[Path], None]) -> Path:
    if not (done := folder / ".done").exists():
        print(f"Making {folder}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        done.touch()
    return folder

"""Speed and memory: `python -m benchmarks.speed FOLDER [PART...]`.

Every command runs in a process of its own, and without Prefect unless its row says otherwise.
Ratios are net of the same command on a tiny input.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import click
import polars as pl

from benchmarks import inputs
from benchmarks.costs import (
    FLAPCAST,
    Cost,
    Row,
    after_a_night,
    cached,
    copied,
    cost_of,
    in_turns,
    row,
)
from benchmarks.inputs import Case
from benchmarks.servers import dask_cluster, prefect_server
from flapcast.cli.output import print_rows

FIRST_RELEASE = "121ef3f"
FLOOR = (sys.executable, Path(__file__).with_name("floor.py"))
RETRAIN = """import pathlib, sys
from flapcast.pipeline.runs import run_retrain
from flapcast.storage.workspace import Workspace
run_retrain(Workspace(pathlib.Path(sys.argv[1])))"""
TINY = Case(16, days=2)
FIELD_RATE = 0.01
"""Of the simulator's faults. It gives some 30,000 FIT of episodes; vendors cite 7,500."""


class Speed:
    def __init__(self, folder: Path, links: int, repeats: int) -> None:
        self.folder, self.work, self.links = folder, folder / "work", links
        self.medians = partial(in_turns, repeats)

    def unit(self) -> Iterator[Row]:
        """A day of the fleet, beside the floor."""
        case, sizes = Case(self.links), []

        def ingest_and_weigh() -> Cost:
            cost = self.net(self.ingest, case)
            sizes.append(self.bytes_a_row(case))
            return cost

        costs = self.medians(
            {
                "Floor: bare Polars": lambda: self.net(partial(self.bare, "polars"), case),
                "The same in pandas": lambda: self.net(partial(self.bare, "pandas"), case),
                "Ingest": ingest_and_weigh,
                "The night without training": lambda: self.net(self.night, case),
                "why": lambda: self.why(case),
                "by hour": lambda: self.by_hour(case),
            }
        )
        why, by_hour, floor = costs.pop("why"), costs.pop("by hour"), costs["Floor: bare Polars"]
        yield from (_ratio(name, cost, floor, "the floor") for name, cost in costs.items())
        yield Row("Lake size", "", "", f"{sizes[-1]:.1f} bytes a row")
        yield _ratio("The same day as 24 ingests", by_hour, costs["Ingest"], "one ingest")
        yield row("`why` after that night, for the largest job that a flap killed", why)

    def history(self) -> Iterator[Row]:
        """A tenth of the fleet, young and old."""
        cases = {
            str(days): Case(self.links // 10, days, fault_scale=FIELD_RATE) for days in (60, 400)
        }
        night = partial(self.night, with_jobs=False)
        costs = self.medians({days: partial(self.net, night, of) for days, of in cases.items()})
        yield row(
            f"The night of {self.links // 10:,} links at field rates, without jobs", costs["60"]
        )
        yield _ratio("The same with 400 days of history", costs["400"], costs["60"], "60 days")

    def logs(self) -> Iterator[Row]:
        lines, files = self.links * 100, self.links // 5
        made = {
            f"{lines:,} syslog lines, all link events": self.made(inputs.syslog, lines, 1),
            "The same with one in twenty": self.made(inputs.syslog, lines, 20),
            f"{files:,} mlxlink files": self.made(inputs.mlxlink, files),
        }
        costs = self.medians({name: partial(self.first_ingest, of) for name, of in made.items()})
        yield from (row(name, cost) for name, cost in costs.items())

    def start(self) -> Iterator[Row]:
        """A night that is nearly all start-up, beside the first release's."""
        fleet, old = self.made(inputs.small_fleet), self.made(inputs.release, FIRST_RELEASE)
        home = {"PREFECT_HOME": str(self.folder / "prefect")}

        def night(release: str, *flags: str) -> Cost:
            variables = home | ({"PYTHONPATH": str(old / "src")} if release == "old" else {})
            workspace = copied(
                after_a_night(fleet / release, fleet / "past", **variables), self.work
            )
            return cost_of(*FLAPCAST, "run", fleet / "day", *flags, "-w", workspace, **variables)

        night("old")  # Prefect makes its database.
        for name, flags in (("without Prefect", ["--no-prefect"]), ("with Prefect", [])):
            costs = self.medians({each: partial(night, each, *flags) for each in ("old", "new")})
            shutil.rmtree(fleet / "new")
            yield _ratio(f"A night of 64 links, {name}", costs["new"], costs["old"], FIRST_RELEASE)

    def dask(self) -> Iterator[Row]:
        """Two workers, which share this machine's cores with the coordinator."""
        shares = []

        def night(api: str) -> Cost:
            files, workspace = self.tonight(Case(self.links), with_jobs=True)
            for file in files:  # Workers read only what is in the workspace.
                (workspace / "data/inbox" / file.name).hardlink_to(file)
            with dask_cluster(self.folder / "dask", api) as (address, worker_seconds):
                (workspace / "flapcast.toml").write_text(f'[cluster]\nscheduler = "{address}"')
                idle = worker_seconds()
                cost = cost_of(*FLAPCAST, "run", "-w", workspace, PREFECT_API_URL=api)
                shares.append(cost.cpu_seconds / (cost.cpu_seconds + worker_seconds() - idle))
            return cost

        with prefect_server(self.folder / "prefect") as api:
            [cost] = self.medians({"night": partial(night, api)}).values()
        share = f"{median(shares):.0%} of the CPU time on the coordinator"
        yield row("The night on Dask, with Prefect", cost, f"{share}: {cost.cpu_seconds:.0f} s")

    def retrain(self) -> Iterator[Row]:
        def retrain(case: Case) -> Cost:
            workspace = self.yesterday(case, with_jobs=True)
            # Yesterday's model has seen every day, and would leave none for a holdout test.
            shutil.rmtree(workspace / "models", ignore_errors=True)
            return cost_of(sys.executable, "-c", RETRAIN, workspace)

        costs = self.medians({"Retraining": partial(self.net, retrain, Case(self.links))})
        yield row(*costs.popitem())

    def large(self) -> Iterator[Row]:
        """Its first night, which also trains."""
        case = self.made(Case(self.links * 10, days=30, samples=4).made_in)

        def night() -> Cost:
            workspace = copied(case / "workspace", self.work)
            return cost_of(*FLAPCAST, "run", case / "day", "--no-prefect", "-w", workspace)

        yield row(
            *self.medians({f"{self.links * 10:,} links, 4 samples, 30 days": night}).popitem()
        )

    def made(self, make: Callable[..., Path], *arguments: object) -> Path:
        """A child's peak memory starts at its parent's, so the inputs are made elsewhere."""
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(make, self.folder, *arguments).result()

    def net(self, measure: Callable[[Case], Cost], case: Case) -> Cost:
        start_up = measure(TINY)
        return measure(case).net_of(start_up)

    def bare(self, library: str, case: Case) -> Cost:
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()
        optics = cached([self.made(case.made_in) / "day/optics.csv"])
        return cost_of(*FLOOR, library, *optics, self.work)

    def ingest(self, case: Case) -> Cost:
        """Like the floor, it leaves out the counters."""
        workspace, day = self.yesterday(case, with_jobs=True), self.made(case.made_in) / "day"
        files = cached(file for file in day.iterdir() if file.stem != "counters")
        return cost_of(*FLAPCAST, "ingest", *files, "-w", workspace)

    def by_hour(self, case: Case) -> Cost:
        start_up, hours = self.ingest(TINY), sorted(self.made(case.hours_in).glob("*/"))
        workspace = self.yesterday(case, with_jobs=True)
        costs = [
            cost_of(*FLAPCAST, "ingest", *cached(hour.iterdir()), "-w", workspace).net_of(start_up)
            for hour in hours
        ]
        assert not list(workspace.glob("data/lake/*/*/*+*")), "the day is not rolled up"
        return Cost(sum(cost.seconds for cost in costs), max(cost.gib for cost in costs))

    def night(self, case: Case, with_jobs: bool = True) -> Cost:
        files, workspace = self.tonight(case, with_jobs)
        return cost_of(*FLAPCAST, "run", *files, "--no-prefect", "-w", workspace)

    def why(self, case: Case) -> Cost:
        killed = pl.read_parquet(self.made(case.jobs_in) / "kills.parquet").filter(cause="flap")
        job_id = killed.top_k(1, by=["gpus", "down_ts"])["job_id"].item()
        return cost_of(*FLAPCAST, "why", job_id, "-w", self.work)

    def first_ingest(self, folder: Path) -> Cost:
        shutil.rmtree(self.work, ignore_errors=True)
        cached(file for file in folder.rglob("*") if file.is_file())
        return cost_of(*FLAPCAST, "ingest", folder, "-w", self.work)

    def tonight(self, case: Case, with_jobs: bool) -> tuple[list[Path], Path]:
        workspace = self.yesterday(case, with_jobs)
        cached(workspace.glob("data/lake/*_daily/*/*"))
        jobs = [self.made(case.jobs_in) / "last-day.txt"] if with_jobs and case != TINY else []
        return cached([*(self.made(case.made_in) / "day").iterdir(), *jobs]), workspace

    def yesterday(self, case: Case, with_jobs: bool) -> Path:
        jobs = [self.made(case.jobs_in) / "past.txt"] if with_jobs and case != TINY else []
        return copied(after_a_night(self.made(case.made_in) / "workspace", *jobs), self.work)

    def bytes_a_row(self, case: Case) -> float:
        """Of the newest day: raw samples, rollups and all."""
        newest = max((self.work / "data/lake/optics").iterdir()).name
        stored = sum(
            file.stat().st_size for file in self.work.glob(f"data/lake/optics*/{newest}/*")
        )
        with (self.made(case.made_in) / "day/optics.csv").open("rb") as lines:
            return stored / (sum(1 for _ in lines) - 1)


PARTS = ("unit", "history", "logs", "start", "dask", "retrain", "large")


def _ratio(measure: str, cost: Cost, against: Cost, name: str) -> Row:
    return row(measure, cost, f"{cost.seconds / against.seconds:.2f}× {name}")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--links", default=100_000, help="The unit fleet. The other inputs scale with it.")
@click.option("--repeats", default=3, help="Each figure is the median of so many runs.")
def main(folder: Path, parts: tuple[str, ...], links: int, repeats: int) -> None:
    speed = Speed(folder.resolve(), links, repeats)
    print_rows(
        Row._fields, [each for part in parts or PARTS for each in getattr(speed, part)()], "table"
    )
    shutil.rmtree(speed.work)


if __name__ == "__main__":
    main()

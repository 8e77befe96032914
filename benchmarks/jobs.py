"""What a million simulated jobs add to the night: `python -m benchmarks.jobs FOLDER`.

The nights take turns, each in a process of its own and without Prefect. Figures are medians.
"""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import click
import polars as pl

from benchmarks.inputs import Case, once
from benchmarks.speed import FLAPCAST, Cost, Row, copied, cost_of, night, row, yesterday
from flapcast.cli.output import print_rows


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--links", default=100_000, help="The fleet. Its jobs are as many as keep it busy.")
@click.option("--repeats", default=3)
def main(folder: Path, links: int, repeats: int) -> None:
    print_rows(Row._fields, list(rows(folder.resolve(), Case(links), repeats)), "table")


def rows(folder: Path, case: Case, repeats: int) -> Iterator[Row]:
    # A child's peak memory starts at its parent's, so the inputs are made elsewhere.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        fleet, jobs = (pool.submit(make, folder).result() for make in (case.made_in, case.jobs_in))
    work = folder / "work"
    stored = with_past_jobs(fleet, jobs)
    killed = pl.read_parquet(jobs / "kills.parquet").filter(cause="flap")
    victim = killed.top_k(1, by=["gpus", "down_ts"])

    def night_with(export: str, workspace: Path) -> Cost:
        return cost_of(
            *FLAPCAST, "run", fleet / "day", jobs / export, "--no-prefect", "-w", workspace
        )

    costs = in_turns(
        repeats,
        without=lambda: night(fleet, work),
        at_once=lambda: night_with("all.txt", yesterday(fleet, work)),
        nightly=lambda: night_with("last-day.txt", copied(stored, work)),
        why=lambda: cost_of(*FLAPCAST, "why", victim["job_id"].item(), "-w", work),
    )
    shutil.rmtree(work)

    def added(measure: str, cost: Cost) -> Row:
        base = costs["without"]
        return row(
            measure, cost, f"{cost.seconds - base.seconds:+.1f} s, {cost.gib - base.gib:+.1f} GiB"
        )

    yield row(f"The night of {case.links:,} links", costs["without"])
    yield added(f"With {runs_in(jobs / 'all.txt'):,} runs read that night", costs["at_once"])
    yield added(f"With them stored, and {runs_in(jobs / 'last-day.txt'):,} read", costs["nightly"])
    yield row(f"why, for a job of {victim['gpus'].item():,} GPUs", costs["why"])


def with_past_jobs(fleet: Path, jobs: Path) -> Path:
    """A folder whose `workspace/` has had yesterday's night with all the jobs until then."""

    def make(into: Path) -> None:
        workspace = yesterday(fleet, into / "workspace")
        cost_of(*FLAPCAST, "run", jobs / "past.txt", "--no-prefect", "-w", workspace)

    return once(jobs / "stored", make)


def in_turns(repeats: int, **measures: Callable[[], Cost]) -> dict[str, Cost]:
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(repeats)]
    return {
        name: Cost(*map(median, zip(*(costs[name] for costs in rounds), strict=True)))
        for name in measures
    }


def runs_in(export: Path) -> int:
    with export.open("rb") as lines:
        return sum(1 for _ in lines) - 1


if __name__ == "__main__":
    main()

"""Pulling from a real Prometheus on loopback: `python -m benchmarks.pull FOLDER`.

The floor sends the very requests of a pull, one after another, and drops the replies. Both times
are net of start-up. The last row is the whole of a new user's three commands, with Prefect.
"""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import httpx

import flapcast
from benchmarks import inputs, servers
from benchmarks.costs import FLAPCAST, Cost, Row, cost_of, row
from flapcast.cli.output import print_rows
from tests.pull.proxy import proxy_to


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--links", default=10_000, help="Of the single day. The month has a tenth of them.")
@click.option("--samples", default=24, help="Scrapes a day.")
def main(folder: Path, links: int, samples: int) -> None:
    print_rows(Row._fields, list(rows(folder.resolve(), links, samples)), "table")


def rows(folder: Path, links: int, samples: int) -> Iterator[Row]:
    # A child's peak memory starts at its parent's, so the inputs are made elsewhere.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        tiny, day, month = (
            pool.submit(inputs.prometheus_blocks, folder, *size, samples).result()
            for size in ((16, 1), (links, 1), (links // 10, 30))
        )
    work = folder / "work"
    with servers.prometheus(month) as url:
        first_ranking = from_nothing(url, work)
    with servers.prometheus(tiny) as url:
        start_up = pull(url, work)
    with servers.prometheus(day) as url:
        cost = pull(url, work).net_of(start_up)
        seconds, megabytes = floor(url, work)
    stored = flapcast.query(work, "SELECT count(*) FROM optics").item()
    yield Row("Floor: fetch and drop", f"{seconds:.1f}", "", f"{megabytes:,.0f} MB")
    yield row(f"A day of {links:,} links", cost, f"{cost.seconds / seconds:.2f}×, {stored:,} rows")
    yield row(f"From init to top: 30 days of {links // 10:,} links", first_ranking)
    shutil.rmtree(work)


def pull(url: str, work: Path) -> Cost:
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    (work / "flapcast.toml").write_text(f'[pull.prometheus]\nurl = "{url}"\nhistory = "2d"')
    return cost_of(*FLAPCAST, "pull", "-w", work)


def floor(url: str, work: Path) -> tuple[float, float]:
    with proxy_to(url) as proxy:
        pull(proxy.url, work)
    began, size = time.perf_counter(), 0
    with httpx.Client(base_url=url, timeout=None) as client:
        for request in proxy.requests:
            size += len(request.send_with(client).raise_for_status().content)
    return time.perf_counter() - began, size / 1e6


def from_nothing(url: str, work: Path) -> Cost:
    shutil.rmtree(work, ignore_errors=True)
    commands = (("init", "--prometheus", url), ("run", "--prefect"), ("top",))
    costs = [cost_of(*FLAPCAST, *command, "-w", work) for command in commands]
    return Cost(sum(cost.seconds for cost in costs), max(cost.gib for cost in costs))


if __name__ == "__main__":
    main()

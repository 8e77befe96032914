"""What a command costs in a process of its own, and the copies of a workspace that it runs on."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click

FLAPCAST = (sys.executable, "-m", "flapcast")
# Importing Flapcast tunes Polars' allocator through this. Each command is to make its own choice.
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "_RJEM_MALLOC_CONF"}


class Cost(NamedTuple):
    seconds: float
    gib: float
    cpu_seconds: float = 0

    def net_of(self, start_up: "Cost") -> "Cost":
        return self._replace(seconds=self.seconds - start_up.seconds)


class Row(NamedTuple):
    measure: str
    seconds: str
    peak_gib: str
    result: str


def row(measure: str, cost: Cost, result: str = "") -> Row:
    print(f"{measure}: {cost.seconds:.1f} s, {cost.gib:.1f} GiB {result}", file=sys.stderr)
    return Row(measure, f"{cost.seconds:.1f}", f"{cost.gib:.1f}", result)


def cost_of(*command: object, **variables: str) -> Cost:
    os.sync()
    began = time.perf_counter()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    words, environment = list(map(str, command)), _ENVIRONMENT | variables
    with subprocess.Popen(words, **streams, text=True, env=environment) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{command} failed:\n{said}")
    seconds = time.perf_counter() - began
    return Cost(seconds, usage.ru_maxrss / 2**20, usage.ru_utime + usage.ru_stime)


def in_turns(repeats: int, measures: Mapping[str, Callable[[], Cost]]) -> dict[str, Cost]:
    """Medians. A machine's speed drifts, so each round takes every measure once."""
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(repeats)]
    return {
        name: Cost(*map(median, zip(*(costs[name] for costs in rounds), strict=True)))
        for name in measures
    }


def cached(files: Iterable[Path]) -> list[Path]:
    """Read once, so that no measure waits for the disk where another does not."""
    for path in (paths := list(files)):
        with path.open("rb") as file:
            while file.read(2**24):
                pass
    return paths


def copied(workspace: Path, work: Path) -> Path:
    shutil.rmtree(work, ignore_errors=True)
    return shutil.copytree(workspace, work, copy_function=_link_or_copy)


def after_a_night(workspace: Path, *files: Path, **variables: str) -> Path:
    """The workspace once it has had yesterday's night, which trained the model in use."""
    if not (workspace / "data/reports").exists():
        cost_of(*FLAPCAST, "run", *files, "--no-prefect", "-w", workspace, **variables)
    return workspace


def _link_or_copy(source: str, target: str) -> None:
    """A lake file is replaced, never changed, so a copy may share it."""
    (os.link if source.endswith(".parquet") else shutil.copy2)(source, target)

"""Reproduce the figures in README.md: `python models/evaluate.py`."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import on_fleets
import on_public_data
import on_series

from flapcast.cli.output import print_rows, say

PARTS = ("risk", "calibration", "young", "status", "cause", "drift", "lasers", "cluster")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--seed", default=1000, help="The first seed. Those below 100 are for tuning.")
@click.option("--keep", type=Path, help="Keep the simulated workspaces here, for the next run.")
@click.option(
    "--public-data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar="FLAPCAST_PUBLIC_DATA",
    help="The folder that holds gaas-laser/ and infinitehbd/.",
)
@click.option("-o", "--output", type=click.Choice(["table", "csv", "json"]), default="table")
def evaluate(
    parts: tuple[str, ...], seed: int, keep: Path | None, public_data: Path | None, output: str
) -> None:
    """Measure the models on simulated fleets and series, and on two public data sets."""
    logging.getLogger("flapcast").setLevel(logging.ERROR)
    with TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        fleets = on_fleets.Fleets(seed, keep or scratch)
        measures = {
            "risk": lambda: on_fleets.risk(fleets),
            "young": lambda: on_fleets.young(fleets),
            "calibration": lambda: on_fleets.calibration(fleets),
            "status": lambda: on_fleets.status(fleets),
            "cause": lambda: on_fleets.cause(fleets),
            "drift": lambda: on_series.drift(seed, scratch),
        }
        if public_data:
            measures["lasers"] = lambda: on_public_data.lasers(public_data, scratch)
            measures["cluster"] = lambda: on_public_data.cluster(public_data, scratch)
        for part in parts or PARTS:
            if part not in measures:
                say(f"\n{part}: left out, as --public-data is not given.")
                continue
            say(f"\n{part}")
            table = measures[part]()
            print_rows(table.columns, table.iter_rows(), output)


if __name__ == "__main__":
    evaluate()

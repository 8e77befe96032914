"""Does `spares` foresee what simulated fleets use? `python -m benchmarks.spares`.

Each fleet has a night after its first days, and then runs on with its own technicians, who do not
read the advice. The rule counts only the lasers that are forecast to reach their end of life.
"""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import polars as pl

import flapcast
from benchmarks.rma import MIXES
from flapcast.cli.output import print_rows
from flapcast.models.spares import forecast_spares
from flapcast.publish.database import open_results
from flapcast.queries.spares import usage_by_part
from flapcast.simulate.crew import CARELESS
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.parallel import in_parallel
from flapcast.tables.schema import PORT_KEY, midnight
from models.workspaces import workspace_of

HORIZONS = (30, 90)

col = pl.col


def forecasts(seed: int, mix: str, links: int, days: int) -> pl.DataFrame:
    """By part and horizon, beside the modules that were `used`."""
    fleet = Fleet(seed, links, mix, samples_per_day=2, crew=CARELESS)
    steps = [fleet.step() for _ in range(days)]
    tables = {name: pl.concat(day[name] for day in steps) for name in steps[0]}
    parts, tonight = tables["optics"].select(*PORT_KEY, "part_number").unique(), fleet.today
    for _ in range(max(HORIZONS)):
        fleet.step()
    swaps = fleet.visits().filter(action="replace_module").join(parts, on=PORT_KEY)
    rows = []
    with TemporaryDirectory() as folder:
        workspace = workspace_of(Path(folder), links=fleet.inventory(), **tables)
        flapcast.run(workspace.root, as_of=tonight)
        lasers = flapcast.table(workspace.root, "laser_forecast").join(parts, on=PORT_KEY)
        for ahead in HORIZONS:
            with open_results(workspace) as results:
                forecast = forecast_spares(usage_by_part(results, ahead), ahead)
            span = midnight(tonight), midnight(tonight + timedelta(ahead))
            used = swaps.filter(col("ts").is_between(*span)).group_by("part_number").len("used")
            worn = lasers.filter(col("days_to_eol") <= ahead).unique("serial")
            for counts in (used, worn.group_by("part_number").len("rule")):
                forecast = forecast.join(counts, on="part_number", how="left")
            rows.append(forecast.drop_nulls("part_number").with_columns(days=ahead, seed=seed))
    return pl.concat(rows).fill_null(0)


def score(rows: pl.DataFrame) -> pl.DataFrame:
    by_fleet = rows.group_by("days", "seed").agg(off=col("expected").sum() / col("used").sum() - 1)
    return (
        rows.group_by("days")
        .agg(
            col("used", "expected", "rule").sum(),
            total_off=col("expected").sum() / col("used").sum() - 1,
            interval_holds=col("used").is_between("low", "high").mean(),
            high_is_enough=(col("used") <= col("high")).mean(),
        )
        .join(
            by_fleet.group_by("days").agg(
                median_fleet_off=col("off").abs().median(),
                fleets_within_20_pct=(col("off").abs() <= 0.2).sum(),
            ),
            on="days",
        )
        .with_columns(col(pl.Float64).round(3))
        .sort("days")
    )


@click.command(help=__doc__)
@click.option("--first-seed", default=2000)
@click.option("--fleets", default=5, help="Of each mix.")
@click.option("--links", default=512)
@click.option("--days", default=60, help="Before the forecast.")
def main(first_seed: int, fleets: int, links: int, days: int) -> None:
    jobs = [(first_seed + n, mix, links, days) for n, mix in enumerate(MIXES * fleets)]
    table = score(pl.concat(in_parallel(forecasts, jobs)))
    print_rows(table.columns, table.rows(), "table")


if __name__ == "__main__":
    main()

"""Fit the prior on random fleets, and write it into the package: `python models/fit_prior.py`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import polars as pl
from workspaces import simulated

from flapcast.links.loading import load_history
from flapcast.models.evaluation.backtest import past_examples
from flapcast.models.features.series import Array
from flapcast.models.risk import prior
from flapcast.models.risk.examples import outcomes
from flapcast.models.risk.fitting import fit_factors
from flapcast.models.risk.hazards import HORIZONS, by_horizon, hazards
from flapcast.simulate.parallel import in_parallel

SEEDS, LINKS, DAYS = range(10, 26), 768, 56


@click.command()
@click.option("--keep", type=Path, help="Keep the simulated workspaces here, for the next run.")
def fit_prior(keep: Path | None) -> None:
    """Fit a factor for each hazard and horizon, on all the fleets at once."""
    with TemporaryDirectory() as temporary:
        fleets = in_parallel(_examples, ((keep or Path(temporary), seed) for seed in SEEDS))
    names = fleets[0][0]
    terms, flapped, weight = (np.concatenate([of[n] for of in fleets], axis=1) for n in (1, 2, 3))
    factors = np.stack(list(map(fit_factors, terms, flapped, weight)), axis=1)
    rounded = pl.DataFrame(factors).select(pl.all().round_sig_figs(2)).rows()
    lines = (f"  {json.dumps(name)}: {list(row)}" for name, row in zip(names, rounded, strict=True))
    prior.FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    click.echo(f"Wrote {prior.FILE}, from {len(fleets)} simulated fleets.")


def _examples(folder: Path, seed: int) -> tuple[list[str], Array, Array, Array]:
    """The hazards' names, and by horizon their values, the outcomes and the weights."""
    workspace = simulated(folder, "random", seed, LINKS, DAYS)
    examples, end = past_examples(load_history(workspace), workspace.settings)
    terms = hazards(examples)
    flapped, weight = zip(*(outcomes(examples, days, end) for days in HORIZONS), strict=True)
    # Cut-offs that are closer than the horizon see the same flaps again.
    overlap = np.maximum(1, np.array(HORIZONS) * examples["cutoff"].n_unique() / DAYS)
    names = [term.name for term in terms]
    return names, by_horizon(terms), np.stack(flapped), np.stack(weight) / overlap[:, None]


if __name__ == "__main__":
    fit_prior()

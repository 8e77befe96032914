"""Every evaluation goes in by the ordinary door: files, ingested into a workspace."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from flapcast.ingest.files import ingest
from flapcast.links.loading import load_history
from flapcast.models.risk.training import train_when_due
from flapcast.models.scoring import score
from flapcast.simulate.fleet import Fleet
from flapcast.storage.workspace import Workspace

START = date(2026, 1, 1)

_DAYS_AT_ONCE = 28


def workspace_of(root: Path, **tables: pl.DataFrame) -> Workspace:
    workspace = Workspace(root)
    with TemporaryDirectory() as files, workspace.locked():
        for name, rows in tables.items():
            rows.write_parquet(Path(files, f"{name}.parquet"))
        for outcome in ingest(workspace, [Path(files)]):
            if outcome.refusal:
                raise RuntimeError(f"{outcome.path.name}: {outcome.refusal}")
    return workspace


def simulated(folder: Path, mix: str, seed: int, links: int, days: int) -> Workspace:
    """A fleet's workspace, with its `faults.parquet`. One that is in `folder` is used again."""
    root = folder / f"{mix}-{seed}"
    if not (root / "faults.parquet").exists():
        fleet = Fleet(seed, links, mix, START)
        workspace = workspace_of(root, links=fleet.inventory())
        for done in range(0, days, _DAYS_AT_ONCE):
            steps = [fleet.step() for _ in range(min(_DAYS_AT_ONCE, days - done))]
            tables = {name: pl.concat(step[name] for step in steps) for name in steps[0]}
            workspace_of(workspace.root, **{name: of for name, of in tables.items() if len(of)})
        fleet.faults().write_parquet(root / "faults.parquet")
    return Workspace(root)


def night(workspace: Workspace, as_of: date | None = None) -> dict[str, pl.DataFrame]:
    history = load_history(workspace, as_of)
    train_when_due(history, workspace.models, workspace.settings)
    scores = score(history, workspace.models, workspace.settings)
    return scores.tables | {name: rows.collect() for name, rows in scores.forecasts.items()}

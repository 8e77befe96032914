"""Every evaluation goes in by the ordinary door: files, ingested into a workspace."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from flapcast.ingest.files import ingest
from flapcast.links.loading import load_history
from flapcast.models.risk.training import train_when_due
from flapcast.models.scoring import score
from flapcast.storage.workspace import Workspace


def workspace_of(root: Path, **tables: pl.DataFrame) -> Workspace:
    workspace = Workspace(root)
    with TemporaryDirectory() as files, workspace.locked():
        for name, rows in tables.items():
            rows.write_parquet(Path(files, f"{name}.parquet"))
        for outcome in ingest(workspace, [Path(files)]):
            if outcome.refusal:
                raise RuntimeError(f"{outcome.path.name}: {outcome.refusal}")
    return workspace


def night(workspace: Workspace, as_of: date | None = None) -> dict[str, pl.DataFrame]:
    history = load_history(workspace, as_of)
    train_when_due(history, workspace.models, workspace.settings)
    return score(history, workspace.models, workspace.settings).tables

from datetime import UTC, date, datetime

import polars as pl
import pytest

from flapcast.ingest.files import ingest
from flapcast.links.loading import load_history
from flapcast.models.scoring import score
from flapcast.publish.results import result_tables
from flapcast.simulate.fleet import Fleet
from flapcast.storage.workspace import Workspace

AS_OF = date(2026, 3, 1)


def _add(workspace, folder, tables):
    midnight = datetime(AS_OF.year, AS_OF.month, AS_OF.day, tzinfo=UTC)
    for name, rows in tables.items():
        if "day" in rows.columns:
            stamps = midnight + pl.duration(seconds=pl.col("day") * 86_400)
            rows = rows.with_columns(ts=stamps).drop("day")
        rows.write_parquet(folder / f"{name}.parquet")
    with workspace.locked():
        assert not any(outcome.refusal for outcome in ingest(workspace, [folder]))
    return workspace


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """Ingest tables, in which `day` may stand for `ts`: days from 1 March 2026."""

    def store(workspace=None, **tables):
        workspace = workspace or Workspace(tmp_path_factory.mktemp("workspace"))
        return _add(workspace, tmp_path_factory.mktemp("files"), tables)

    return store


@pytest.fixture(scope="session")
def scored(stored):
    """The scores of such tables, as of 1 March 2026."""

    def run(**tables):
        workspace = stored(**tables)
        history = load_history(workspace, AS_OF)
        scores = score(history, workspace.models, workspace.settings)
        forecasts = {name: rows.collect() for name, rows in scores.forecasts.items()}
        return result_tables(history, scores, [], {}) | forecasts

    return run


@pytest.fixture(scope="session")
def simulated(stored):
    """A workspace of 49 days with enough failures to learn from, and its fleet."""
    fleet = Fleet(seed=3, links=256, samples_per_day=2, fault_scale=2)
    days = [fleet.step() for _ in range(49)]
    tables = {name: pl.concat(day[name] for day in days) for name in days[0]}
    return stored(links=fleet.inventory(), **tables), fleet

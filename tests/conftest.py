import json
import logging
import os
import textwrap
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest

import flapcast
from flapcast.cli.main import main
from flapcast.simulate.files import write_days
from flapcast.simulate.fleet import Fleet
from flapcast.storage.workspace import Workspace


@pytest.fixture(scope="session")
def public_data():
    """The folder of others' captures and data sets, which the repository does not hold."""
    folder = os.environ.get("FLAPCAST_PUBLIC_DATA")
    if not folder:
        pytest.skip("FLAPCAST_PUBLIC_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def night():
    """Run a whole night without Prefect, and give the workspace."""

    def run(root, *paths, **flags):
        flapcast.run(root, *paths, **flags)
        return Workspace(root)

    return run


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def write(tmp_path):
    """Write indented text to a file, and give its path."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write_file


@pytest.fixture(scope="session")
def fleet_files(tmp_path_factory):
    """Twenty simulated days of 64 links, from 2025-03-01."""
    folder = tmp_path_factory.mktemp("fleet")
    write_days(Fleet(3, links=64, start=date(2025, 3, 1), fault_scale=4), 20, folder)
    return folder


@pytest.fixture(scope="session")
def published(night, fleet_files, tmp_path_factory):
    """A workspace after a night on `fleet_files`. Tests that change it copy it first."""
    return night(tmp_path_factory.mktemp("published"), fleet_files)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return json.loads(self.out)


@pytest.fixture
def cli(workspace, monkeypatch, capsys):
    """Run `flapcast` in this process, by default on `workspace` and without Prefect."""
    monkeypatch.setenv("FLAPCAST_WORKSPACE", str(workspace.root))
    monkeypatch.setenv("FLAPCAST_PREFECT", "false")
    for setting in ("handlers", "propagate", "level"):
        log = logging.getLogger("flapcast")
        monkeypatch.setattr(log, setting, getattr(log, setting))

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["flapcast", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def lake_of():
    """Every table of a lake, by name. A reject's `file` is left out, as files move."""
    import polars as pl

    def read(workspace):
        tables = {}
        for folder in sorted(workspace.lake.root.iterdir()):
            if files := sorted(folder.glob("*/*.parquet")):
                rows = pl.read_parquet(files, hive_partitioning=False).drop("file", strict=False)
                tables[folder.name] = sorted(map(repr, rows.rows()))
        return tables

    return read

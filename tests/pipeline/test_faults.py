"""Whatever stops a night, the next one ends as an undisturbed one would have."""

import errno
import itertools
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest

import flapcast
from flapcast.publish.report import page
from flapcast.simulate.files import write_days
from flapcast.simulate.fleet import Fleet
from flapcast.storage.workspace import Workspace
from flapcast.tickets.sinks.tracker import Tracker
from tests.pipeline import victim
from tests.tickets import servers

KILLS = {"ingest": 12, "train": 3, "record_tickets": 1, "publish": 7, "send_tickets": 9}
TABLES = ("risk", "recommendations", "tickets", "flaps", "laser_forecast", "risk_history")

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["great_expectations", "skops.io", "matplotlib.figure"])


@dataclass
class Scene:
    """Yesterday's workspace with a full inbox, and how tonight ends when left alone."""

    yesterday: Workspace
    models: Path
    tracker: servers.Server
    changes: list
    lake: dict
    tables: dict
    issues: list


def tables_of(root):
    """A tracker numbers its issues as they arrive."""
    return {n: flapcast.table(root, n).drop("external_id", strict=False).rows() for n in TABLES}


def issues_in(tracker):
    return sorted((issue.key, issue.title, issue.open) for issue in tracker.issues.values())


@pytest.fixture(scope="module")
def scene(tmp_path_factory, lake_of):
    folder = tmp_path_factory.mktemp("faults")
    with servers.Gitea() as tracker, pytest.MonkeyPatch.context() as patch:
        patch.setenv(tracker.variable, servers.SECRET)
        patch.setattr(Tracker, "lag_s", 0)  # As when the next run comes minutes later.
        patch.setattr(page, "write_report", victim.without_charts)
        yesterday = Workspace(folder / "yesterday")
        fleet = Fleet(5, links=64, start=date(2025, 3, 1), samples_per_day=1, fault_scale=12)
        write_days(fleet, 34, folder / "history")
        yesterday.create()
        settings = yesterday.root / "flapcast.toml"
        settings.write_text("[policy]\nmax_new_tickets = 2\nbreaker_pct = 100\n")
        flapcast.run(yesterday.root, folder / "history")
        shutil.rmtree(yesterday.models)  # So that tonight has one to train.
        write_days(fleet, 1, yesterday.inbox)
        sink = f'[tickets.gitea]\nurl = "{tracker.url}"\nrepository = "net/repairs"\n'
        settings.write_text(settings.read_text() + sink)

        tonight = shutil.copytree(yesterday.root, folder / "tonight")
        with ProcessPoolExecutor(1, processes) as pool:
            changes = pool.submit(victim.night, tonight).result()
        ending = lake_of(Workspace(tonight)), tables_of(tonight), issues_in(tracker)
        assert len(tracker.issues) == 4
        assert list(tonight.glob("models/*/card.json"))
        yield Scene(yesterday, tonight / "models", tracker, changes, *ending)
        tracker.shutdown()


@pytest.fixture
def tonight(scene, workspace, lake_of):
    """A copy of yesterday that has tonight's model already, and a check of how it ends."""
    shutil.copytree(scene.yesterday.root, workspace.root)
    shutil.copytree(scene.models, workspace.models)
    scene.tracker.issues.clear()
    old_risk = flapcast.table(workspace.root, "risk").rows()

    def recovers():
        assert flapcast.table(workspace.root, "risk").rows() in (old_risk, scene.tables["risk"])
        assert not flapcast.run(workspace.root).sink_failures
        assert lake_of(workspace) == scene.lake
        assert tables_of(workspace.root) == scene.tables
        assert issues_in(scene.tracker) == scene.issues
        assert not list(workspace.inbox.iterdir())

    return recovers


@pytest.mark.parametrize(("stage", "nth"), [(s, n) for s in KILLS for n in range(KILLS[s])])
def test_a_kill(cli, scene, workspace, tonight, stage, nth):
    assert scene.changes.count(stage) >= KILLS[stage]
    point = stage, nth * scene.changes.count(stage) // KILLS[stage]
    if stage == "train":
        shutil.rmtree(workspace.models)
    process = processes.Process(target=victim.night, args=(workspace.root, point))
    process.start()
    process.join()
    assert process.exitcode == -9
    assert "UTC: interrupted" in cli("status").out
    tonight()


@pytest.mark.parametrize("files_that_fit", [2, 12, 17])
def test_a_full_disk(cli, tonight, monkeypatch, files_that_fit):
    written = itertools.count()

    def fsync(descriptor):
        if next(written) >= files_that_fit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        outcome = cli("run")
    assert outcome.code == 1
    assert outcome.err.endswith("free some space, and run the command again.\n")
    tonight()


def test_a_second_run_waits_for_the_first(workspace, tonight):
    command = [sys.executable, "-m", "flapcast", "ingest", "-w", workspace.root]
    with workspace.locked():
        second = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert "Another run is using" in second.stderr.readline()
        flapcast.run(workspace.root)
    assert "0 new files" in second.communicate()[1]
    assert second.returncode == 0
    tonight()


def test_a_tracker_that_is_down_holds_up_nothing_else(cli, scene, workspace, tonight):
    scene.tracker.faults = [(401, {})] * 20
    outcome = cli("run")
    scene.tracker.faults = []
    assert outcome.code == 4
    assert flapcast.table(workspace.root, "risk").rows() == scene.tables["risk"]
    assert "4 waiting to be sent" in cli("status").out
    tonight()

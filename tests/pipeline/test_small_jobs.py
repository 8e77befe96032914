"""A large fleet's night is split into many jobs. Here a small one's is, and must end the same."""

import shutil
from collections import Counter
from datetime import date
from functools import partial

import cloudpickle
import pytest
from polars.testing import assert_frame_equal

import flapcast
from flapcast.ingest.files import ingest
from flapcast.pipeline.engine import Engine
from flapcast.pipeline.request import Request
from flapcast.pipeline.runs import run_night
from flapcast.publish.catalog import RESULTS
from flapcast.simulate.files import write_days, write_jobs
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.jobs.cluster import Cluster
from flapcast.storage.workspace import Workspace

SMALL = {
    "executor._ROWS_A_JOB": 200,
    "links.aligned._LINK_DAYS_A_JOB": 1000,
    "models.scoring._PREDICTED_AT_ONCE": 50,
    "policy.jobs.exposures._USES_AT_ONCE": 100,
    "storage.lake._BATCH_BYTES": 1,
}


def sent(value):
    return cloudpickle.loads(cloudpickle.dumps(value))


@pytest.fixture
def ingested(workspace, tmp_path):
    """The later days have more shards than the earlier ones."""
    fleet = Fleet(3, links=256, start=date(2025, 3, 1), samples_per_day=2, fault_scale=8)
    workspace.root.mkdir()
    for rows in (3000, 1500):
        (workspace.root / "flapcast.toml").write_text(f"[lake]\nshard_rows = {rows}")
        write_days(fleet, 5, folder := tmp_path / str(rows))
        ingest(Workspace(workspace.root), [folder])
    write_jobs(Cluster(fleet), folder)
    ingest(workspace, [folder])
    return workspace


def test_many_small_jobs_publish_what_few_large_ones_do(ingested, tmp_path, monkeypatch):
    split, jobs_run = Workspace(shutil.copytree(ingested.root, tmp_path / "split")), Counter()

    def far_away(work, jobs):
        if isinstance(work, partial):
            jobs_run[work.func.__name__] += len(jobs := list(jobs))
        return [sent(sent(work)(sent(job))) for job in jobs]

    flapcast.run(ingested.root)
    for name, size in SMALL.items():
        monkeypatch.setattr(f"flapcast.{name}", size)
    run_night(split, Request(), Engine(executor=far_away))

    by_work = ("_with_parts", "_extend_shard", "_frozen_in_shard", "_samples_in", "_moved_rows")
    assert all(jobs_run[name] > 1 for name in (*by_work, "_predict", "_meetings")), jobs_run
    for table in RESULTS:
        assert_frame_equal(*(flapcast.table(each.root, table.name) for each in (ingested, split)))
    assert len(flapcast.table(split.root, "interruptions"))

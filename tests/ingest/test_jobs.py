import json
from datetime import date

import polars as pl
import pytest

import flapcast
from flapcast.ingest.files import forget, ingest
from flapcast.quality.measures import measure
from flapcast.tables.inputs import JOBS

HEADER = "job_id,start_ts,end_ts,nodes,state\n"
RUNNING = f"{HEADER}7,2025-03-04T01:00Z,,gpu1,RUNNING\n"
FAILED = f"{HEADER}7,2025-03-04T01:00Z,2025-03-04T02:00Z,gpu1,FAILED\n"


def runs(workspace, *names):
    clock = pl.col("start_ts", "end_ts").dt.strftime("%R")
    stored = workspace.lake.scan(JOBS).sort("start_ts").with_columns(clock)
    return stored.select("start_ts", "end_ts", "state", *names).collect().rows()


@pytest.mark.parametrize("texts", [(RUNNING, FAILED), (FAILED, RUNNING)])
@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("a.csv", "a.csv")])
def test_a_run_that_has_ended_stays_so(workspace, write, texts, names):
    for name, text in zip(names, texts, strict=True):
        ingest(workspace, [write(name, text)])
    assert runs(workspace) == [("01:00", "02:00", "FAILED")]


def test_forgetting_its_end_leaves_it_running(workspace, write):
    ingest(workspace, [write("a.csv", RUNNING), last := write("b.csv", FAILED)])
    forget(workspace, last)
    assert runs(workspace) == [("01:00", None, "RUNNING")]


def test_a_bad_table_of_jobs_is_nothing_to_the_gate(workspace, write):
    [outcome] = ingest(
        workspace, [write("a.csv", FAILED + "8,2025-03-04T01:00Z,,g[,FAILED\n" * 50)]
    )
    with workspace.state() as db:
        measures = measure(workspace.lake, db, date(2025, 3, 5))
    assert (outcome.reject_count, measures["reject_share"].count()) == (50, 0)


def test_the_commands_know_jobs_and_their_errors(cli, workspace, write):
    complaint = "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL()\n"
    events = write("events.csv", "ts,device,port,state\n2025-03-04T03:00Z,gpu1,eth0,up\n")
    logs = [write(f"{host}/slurm-7.out", f"{host}\n{complaint}") for host in ("a", "b")]
    assert cli("run", events, write("jobs.csv", FAILED), *logs).code == 0
    assert flapcast.table(workspace.root, "jobs")["state"].to_list() == ["FAILED"]
    assert flapcast.table(workspace.root, "job_errors")["job_id", "ts"].rows() == [("7", None)]
    assert [cli(*each).code for each in (["status"], ["forget", logs[0]])] == [0, 0]
    workspace.lake.files(JOBS)[0].write_bytes(b"damaged")
    repaired = cli("repair")
    assert "jobs.csv" in repaired.out + repaired.err


def pod(node, *lives):
    """Each life is a start, and an end if it failed then. The last is the present one."""
    states = [
        {"terminated" if end else "running": {"exitCode": 1} | times}
        for start, _, end in (life.partition("-") for life in lives)
        for times in [{"startedAt": stamp(start), "finishedAt": stamp(end)}]
    ]
    status = dict(zip(("state", "lastState"), reversed(states), strict=False))
    container = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": "8"}}}
    return {
        "metadata": {"name": node, "labels": {"job-name": "llm"}},
        "spec": {"nodeName": node, "containers": [container]},
        "status": {"containerStatuses": [{"name": "main", **status}]},
    }


def stamp(clock):
    return f"2025-03-04T{clock}:00Z" if clock else None


STORIES = {
    "pods appear, and the first is deleted": (
        [
            [pod("a", "01:00")],
            [pod("a", "01:00"), pod("b", "01:02"), pod("c", "01:03")],
            [pod("b", "01:02-02:00")],
        ],
        [("01:00", "02:00", "FAILED", "a,b,c", 24)],
    ),
    "all restart, twice and soon": (
        [
            [pod("a", "01:00"), pod("b", "01:01")],
            [pod("a", "01:00-01:05", "01:06"), pod("b", "01:01-01:07")],
            [pod("a", "01:06-01:10", "01:12"), pod("b", "01:08-01:10", "01:11")],
        ],
        [
            ("01:00", "01:05", "FAILED", "a,b", 16),
            ("01:06", "01:10", "FAILED", "a,b", 16),
            ("01:11", None, "RUNNING", "a,b", 16),
        ],
    ),
    "one is replaced while the other goes on": (
        [
            [pod("a", "01:00"), pod("b", "01:01-02:00")],
            [pod("a", "01:00"), pod("c", "02:05")],
            [pod("a", "01:00-04:00"), pod("c", "02:05-04:01")],
        ],
        [("01:00", "02:00", "FAILED", "a,b", 16), ("02:05", "04:00", "FAILED", "a,c", 16)],
    ),
}


@pytest.mark.parametrize("story", STORIES)
@pytest.mark.parametrize("names", ["123", "111", "321"], ids=["apart", "one path", "together"])
def test_pod_lists_double_no_run(workspace, write, story, names):
    lists, expected = STORIES[story]
    paths = []
    for name, pods in zip(names, lists, strict=True):
        text = json.dumps({"apiVersion": "v1", "kind": "PodList", "items": pods})
        paths.append(write(f"{name}.json", text))
        if names != "321":
            ingest(workspace, paths[-1:])
    ingest(workspace, paths)
    assert runs(workspace, "nodes", "gpus") == expected

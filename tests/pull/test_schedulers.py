"""sacct is imitated by a script. Pods come from a real kube-apiserver, through kubectl."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from flapcast.tables.inputs import EVENTS, JOB_ERRORS, JOBS
from tests.publish.scripts.servers import Kubernetes, program

HEADER = "JobID|State|Start|End|NodeList"
WARN = "gpu1:5:6 [0] net_ib.cc:1 NCCL WARN NET/IB : "


def configure(workspace, name, **settings):
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    workspace.root.mkdir(exist_ok=True)
    (workspace.root / "flapcast.toml").write_text(f"[pull.{name}]\n{keys}")


def stored(workspace, table, *names):
    return workspace.lake.scan(table).select(names).collect().rows()


def test_sacct_is_asked_in_utc_from_the_last_pull_on(cli, workspace, write):
    stub = write("sacct", '#!/bin/sh\necho "$TZ $HOP $*" > asked; cat answer\n')
    stub.chmod(0o755)
    configure(workspace, "sacct", program=str(stub), prefix=["env", "HOP=1"], flags=["-L"])
    with (workspace.root / "flapcast.toml").open("a") as settings:
        settings.write('[sources]\ntimezone = "Asia/Tokyo"\n')
    for state, end, reach in (("RUNNING", "Unknown", 720), ("FAILED", "2025-03-04T02:00:00", 1)):
        write("workspace/answer", f"{HEADER}\n7|{state}|2025-03-04T01:00:00|{end}|gpu1\n")
        assert cli("pull").code == 0
        asked = (workspace.root / "asked").read_text().split()
        assert [*asked[:6], asked[-1]] == ["UTC", "1", "-a", "-D", "-P", "-S", "-L"]
        since = datetime.fromisoformat(f"{asked[6]}Z")
        assert round((datetime.now(UTC) - since) / timedelta(hours=1)) == reach
        start = datetime(2025, 3, 4, 1, tzinfo=UTC)
        assert stored(workspace, JOBS, "state", "start_ts") == [(state, start)]
    assert list(workspace.pulled.rglob("*.txt")) == []


def test_a_scheduler_that_fails_is_reported(cli, workspace, tmp_path):
    configure(workspace, "sacct", program=str(tmp_path / "absent"))
    done = cli("pull")
    assert (done.code, "absent" in done.err) == (4, True)


@pytest.fixture
def kubernetes(tmp_path, monkeypatch):
    with Kubernetes.started(tmp_path) as cluster:
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        yield cluster


def test_pods_are_followed_to_their_end(cli, workspace, kubernetes):
    def report(name, phase, **state):
        status = {"name": "main", "image": "none", "imageID": "", "state": state}
        kubernetes.api.patch(
            f"namespaces/default/pods/{name}/status",
            headers={"Content-Type": "application/merge-patch+json"},
            json={"status": {"phase": phase, "containerStatuses": [status]}},
        ).raise_for_status()

    configure(workspace, "kubernetes", program=program("kubectl"))
    assert cli("pull").code == 0
    starts = {"gpu0": "2025-03-04T01:00:00Z", "gpu1": "2025-03-04T01:00:09Z"}
    for node, start in starts.items():
        container = {"name": "main", "image": "none"}
        container["resources"] = {"limits": {"nvidia.com/gpu": 8}}
        metadata = {"name": node, "labels": {"batch.kubernetes.io/job-name": "llm"}}
        pod = {"metadata": metadata, "spec": {"nodeName": node, "containers": [container]}}
        kubernetes.api.post("namespaces/default/pods", json=pod).raise_for_status()
        report(node, "Running", running={"startedAt": start})
    assert cli("pull").code == 0
    kubernetes.api.delete("namespaces/default/pods/gpu0", params={"gracePeriodSeconds": 0})
    ended = {"startedAt": starts["gpu1"], "finishedAt": "2025-03-04T02:00:00Z", "exitCode": 1}
    report("gpu1", "Failed", terminated=ended)
    assert cli("pull").code == 0
    runs = stored(workspace, JOBS, "job_id", "state", "nodes", "gpus")
    assert runs == [("default/llm", "FAILED", "gpu0,gpu1", 16)]


def test_a_jobs_log_is_followed_while_it_is_written(cli, workspace, tmp_path):
    configure(workspace, "files", glob=f"{tmp_path}/*.out")
    stretches = (
        "starting",
        "gpu2:5:5 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB ; OOB ib0:192.0.2.2<0>",
        f"[2025-03-04 09:00:00] {WARN}mlx5_0:1 Got async event : port error",
        f"[2025-03-04 09:00:30] {WARN}Got completion from peer 192.0.2.2<1> with status=12",
        f"[2025-03-04 09:00:40] {WARN}mlx5_0:1 Got async event : port active",
    )
    with (tmp_path / "slurm-7.out").open("w") as log:
        for text in stretches:
            print(text, file=log, flush=True)
            assert cli("pull").code == 0
    assert stored(workspace, JOB_ERRORS, "job_id", "kind", "peer") == [
        ("7", "port_error", None),
        ("7", "retries_exhausted", "gpu2"),
    ]
    assert stored(workspace, EVENTS, "state") == [("down",), ("up",)]

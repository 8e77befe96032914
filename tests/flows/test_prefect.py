"""Against a real Prefect server: the one that `flapcast schedule` starts on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest

import flapcast
from flapcast.ingest.files import ingest
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import OPTICS
from tests.publish.chat import Chat

ROOT = Path(__file__).parents[2]
FLAPCAST = (sys.executable, "-m", "flapcast")
PATIENCE_S = 300
ENDED = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
YEARLY = "0 0 1 7 *"


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@dataclass
class Schedule:
    workspace: Workspace
    api: str
    environment: dict

    def post(self, route, **body):
        """While its SQLite is locked the server answers 503, and expects another try."""

        def answered():
            reply = httpx.post(f"{self.api}/{route}", json=body, trust_env=False)
            return reply.status_code != httpx.codes.SERVICE_UNAVAILABLE and reply

        return until(answered).raise_for_status()

    def ask(self, route, **filters):
        time.sleep(0.5)
        return self.post(f"{route}/filter", **filters).json()

    def command(self, *command, **variables):
        environment = self.environment | {"PREFECT_API_URL": self.api} | variables
        return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def schedule(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schedule")
    workspace, port, said = Workspace(folder / "workspace"), free_port(), folder / "said.txt"
    workspace.create()
    fell = datetime.now(UTC) - timedelta(days=1)
    (folder / "events.csv").write_text(f"ts,device,port,state\n{fell},leaf1,e1,down\n")
    (workspace.root / "flapcast.toml").write_text(f'[pull.files]\nglob = "{folder}/*.csv"')
    environment = {k: v for k, v in os.environ.items() if k != "PREFECT_API_URL"}
    environment |= {"PREFECT_HOME": str(folder / "prefect"), "FLAPCAST_PREFECT": "true"}
    flags = ("--cron", "* * * * *", "--ui-port", port, "-w", workspace.root)
    flags += ("--pull-cron", YEARLY)
    with (
        said.open("w") as output,
        running(*FLAPCAST, "schedule", *flags, env=environment, stderr=output) as process,
    ):
        until(lambda: "UI: " in said.read_text() or process.poll() is not None)
        assert f"Prefect's UI: http://127.0.0.1:{port}" in said.read_text()
        yield Schedule(workspace, f"http://127.0.0.1:{port}/api", environment)
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"http://127.0.0.1:{port}/api/health", trust_env=False)


def test_a_scheduled_night_fires(schedule):
    run = until(lambda: schedule.ask("flow_runs", flow_runs=ENDED))[0]
    schedule.post(f"deployments/{run['deployment_id']}/pause_deployment")
    assert (run["state_type"], run["auto_scheduled"]) == ("COMPLETED", True)

    risk = flapcast.table(schedule.workspace.root, "risk")
    assert risk.select("link_id", "status").rows() == [("leaf1:e1", "down")]
    assert risk["as_of"][0] == datetime.fromisoformat(run["start_time"]).date()
    artifacts = {each["key"]: json.loads(each["data"]) for each in schedule.ask("artifacts")}
    assert {"what": "down", "value": "1"} in artifacts["flapcast-nightly"]
    assert {"what": "basis", "value": "prior"} in artifacts["flapcast-model"]
    assert artifacts["flapcast-worst-links"][0]["link_id"] == "leaf1:e1"
    assert "unique_key" in [check["expectation"] for check in artifacts["flapcast-quality"]]
    until(lambda: "Scoring 1 link" in [line["message"] for line in schedule.ask("logs")])


def test_pulls_have_a_schedule_of_their_own_and_fail_by_name(schedule):
    [pull] = schedule.ask("deployments", flows={"name": {"any_": ["flapcast-pull"]}})
    assert [each["schedule"]["cron"] for each in pull["schedules"]] == [YEARLY]

    (schedule.workspace.root.parent / "events.csv").unlink()
    created = schedule.post(f"deployments/{pull['id']}/create_flow_run").json()
    started = {"id": {"any_": [created["id"]]}}
    [run] = until(lambda: schedule.ask("flow_runs", flow_runs=started | ENDED))
    assert run["state_name"] == "PullFailed"
    assert "matches no file" in run["state"]["message"]


def run_by_hand(schedule, workspace, *files):
    """The command's exit code, and its flow run."""
    done = schedule.command(*FLAPCAST, "run", *files, "-w", workspace.root)
    runs = schedule.ask("flow_runs", sort="START_TIME_DESC")
    return done.returncode, next(run for run in runs if not run["deployment_id"])


def test_a_refused_file_fails_the_night_after_its_whole_graph(schedule, workspace, write):
    log = write("log.csv", "ts,device,port,state\n2025-03-01 10:00,leaf1,e1,down")
    code, run = run_by_hand(schedule, workspace, log, write("notes.txt", "no data here"))
    assert (code, run["state_type"], run["state_name"]) == (3, "FAILED", "FileRefused")
    assert "notes.txt was refused" in run["state"]["message"]

    def upstream():
        tasks = schedule.ask("task_runs", flow_runs={"id": {"any_": [run["id"]]}})
        names = {task["id"]: task["name"].rpartition("-")[0] for task in tasks}
        return len(tasks) == 15 and {
            names[task["id"]]: {names[of["id"]] for by in task["task_inputs"].values() for of in by}
            for task in tasks
        }

    assert until(upstream) == {
        "ingest": set(),
        "validate": {"ingest"},
        "load_history": {"validate"},
        "train": {"load_history"},
        "score": {"load_history", "train"},
        "assess_jobs": {"load_history"},
        "recommend": {"load_history", "score", "assess_jobs"},
        "record_tickets": {"load_history", "score", "recommend"},
        "record_modules": {"load_history"},
        "publish": {
            *("load_history", "score", "assess_jobs", "recommend"),
            *("record_tickets", "record_modules"),
        },
        "measure_fleet": {"load_history", "publish"},
        "write_report": {"publish"},
        "send_tickets": {"publish"},
        "expire_samples": {"publish"},
        "send_digest": {"publish"},
    }


def test_a_failed_sink_fails_the_night(schedule, workspace, write, monkeypatch):
    workspace.create()
    url = f"http://127.0.0.1:{free_port()}/"
    settings = f'[monitoring.digest]\n[tickets.webhook]\nurl = "{url}"'
    (workspace.root / "flapcast.toml").write_text(settings)
    log = write("log.csv", "ts,device,port,state\n2025-03-01 10:00,leaf1,e1,down")
    with Chat() as chat:
        monkeypatch.setitem(schedule.environment, "FLAPCAST_DIGEST_URL", chat.url)
        code, run = run_by_hand(schedule, workspace, log)
    assert (code, run["state_type"], run["state_name"]) == (4, "FAILED", "SinkFailed")
    [text] = chat.texts
    assert "`webhook: " in text


def test_the_deployment_file_deploys_every_flow(schedule):
    prefect = (sys.executable, "-m", "prefect", "--no-prompt")
    pool = {"name": "flapcast", "type": "process"}
    httpx.post(f"{schedule.api}/work_pools/", json=pool, trust_env=False).raise_for_status()
    deploy = ("deploy", "--all", "--prefect-file", "flows/prefect.yaml")
    done = schedule.command(*prefect, *deploy, FLAPCAST_WORKSPACE="/srv/flapcast")
    assert done.returncode == 0, done.stdout + done.stderr
    deployed = schedule.ask("deployments", work_pools={"name": {"any_": ["flapcast"]}})
    assert {each["name"] for each in deployed} == {"nightly", "pull", "retrain", "backfill"}
    assert {each["parameters"]["workspace"] for each in deployed} == {"/srv/flapcast"}


def test_a_server_that_does_not_answer_is_named(workspace):
    workspace.create()
    (workspace.root / "flapcast.toml").write_text("[monitoring.digest]")
    (workspace.inbox / "events.csv").touch()
    api = f"http://127.0.0.1:{free_port()}/api"
    with Chat() as chat:
        done = Schedule(workspace, api, dict(os.environ)).command(
            *FLAPCAST, "run", "-w", workspace.root, FLAPCAST_DIGEST_URL=chat.url
        )
    [text] = chat.texts
    assert "does not answer" in text
    assert done.returncode == 2
    assert re.fullmatch(f"Error: The Prefect server at {api} does not answer .*\n", done.stderr)
    assert (workspace.inbox / "events.csv").exists()


def test_a_cluster_that_loses_a_worker_publishes_the_same(
    schedule, published, fleet_files, workspace
):
    """The last week is ingested in shards, and the worker dies halfway through it."""
    address = f"tcp://127.0.0.1:{free_port()}"
    dask = (sys.executable, ROOT / "benchmarks/dask_node.py")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    last_week = sorted(fleet_files.glob("*-2025-03-15.*"))
    ingest(workspace, sorted(set(fleet_files.iterdir()) - set(last_week)))
    settings = f'[cluster]\nscheduler = "{address}"\n[lake]\nshard_rows = 1100'
    (workspace.root / "flapcast.toml").write_text(settings)
    environment = schedule.environment | {"PREFECT_API_URL": schedule.api}

    with ExitStack() as stack:

        def start(*command):
            return stack.enter_context(running(*command, env=environment, cwd=workspace.root))

        start(*dask, "scheduler", *local, "--port", address.rpartition(":")[2])
        worker = (*dask, "worker", address, *local, "--no-nanny", "--nthreads", "1")
        doomed, _ = start(*worker), start(*worker)
        night = start(*FLAPCAST, "run", *last_week)
        until(lambda: night.poll() is not None or workspace.lake.files(OPTICS, "2025-03-17"))
        assert night.poll() is None
        doomed.kill()
        assert night.wait(PATIENCE_S) == 0

    assert len(schedule.ask("task_runs", task_runs={"name": {"like_": "shard"}})) > 12
    for name in ("risk", "recommendations", "tickets", "flaps", "ber_forecast", "link_daily"):
        assert flapcast.table(workspace.root, name).equals(flapcast.table(published.root, name))

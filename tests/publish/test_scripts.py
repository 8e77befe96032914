"""The scripts are run against stand-ins that print their arguments."""

import json
import subprocess

import pytest

from flapcast.publish.scripts import write_scripts
from flapcast.tables.inputs import ALIASES
from tests.policy.bench import Bench, hosts, link


@pytest.fixture
def plans(tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("scontrol", "kubectl", "curl", "flapcast"):
        (tools / name).write_text('#!/bin/sh\nprintf "%s\\t" "$@"; echo\n')
        (tools / name).chmod(0o755)

    def calls(script):
        env = {"PATH": str(tools), "UFM_URL": "UFM"}
        done = subprocess.run(["/bin/sh", script], env=env, capture_output=True, check=True)
        return [line.split("\t")[:-1] for line in done.stdout.decode().splitlines()]

    def write(bench, *aliases):
        bench.advise()
        write_scripts(
            bench.history(), bench.advice, tmp_path, bench.settings, ALIASES.frame(aliases)
        )
        return {script.stem: calls(script) for script in tmp_path.glob("plans/*")}

    return write


def test_only_unheld_advice_is_planned_and_each_plan_has_its_undo(plans):
    bench = Bench(hosts(4))
    bench.flap("gpu0:eth0", "gpu0:eth1", "gpu1:eth0", times=6)
    calls = plans(bench)
    assert [call[:3] for call in calls["slurm-drain"]] == [
        ["update", "nodename=gpu0", "state=DRAIN"]
    ]
    assert calls["slurm-undo"] == [["update", "nodename=gpu0", "state=RESUME"]]
    assert calls["kubectl-cordon"] == [["cordon", "gpu0"]]
    assert calls["kubectl-undo"] == [["uncordon", "gpu0"]]


def test_a_host_resumes_with_its_last_release_and_stale_plans_go(plans):
    bench = Bench(hosts(4))
    for link_id, ago in (("gpu0:eth0", 10), ("gpu0:eth1", 1)):
        bench.mark(link_id, "quarantine", ago=ago)
    assert "slurm-release" not in plans(bench)
    assert plans(bench.wait(7))["kubectl-release"] == [["uncordon", "gpu0"]]
    for link_id in ("gpu0:eth0", "gpu0:eth1"):
        bench.mark(link_id, "release")
    assert plans(bench) == {}


def test_ufm_is_given_the_guid_of_the_switch(plans):
    bench = Bench([link("gpu0:mlx5_0", "leaf1:17", role="host")])
    bench.flap("gpu0:mlx5_0", times=6)
    calls = plans(bench, {"alias_device": "0xFC6A1C0300621900", "device": "leaf1"})
    ports = {"ports": ["fc6a1c0300621900_17"]}
    isolate = {"ports_policy": "UNHEALTHY", "action": "isolate"}
    assert json.loads(calls["ufm-isolate"][0][-1]) == ports | isolate
    assert json.loads(calls["ufm-undo"][0][-1]) == ports | {"ports_policy": "HEALTHY"}


@pytest.mark.parametrize("name", ["a'; kubectl x; '", "$(kubectl x)", "gpu[1-9]", "ALL", "--all"])
def test_a_strange_name_stays_one_argument_and_drains_nothing(plans, name):
    bench = Bench([link(f"{name}:e0", "leaf:1", role="host")])
    bench.flap(f"{name}:e0", times=6)
    calls = plans(bench)
    assert calls["mark-quarantine"] == [["mark", "--", f"{name}:e0", "quarantine"]]
    assert calls["slurm-drain"] == calls["kubectl-cordon"] == calls["ufm-isolate"] == []


def test_an_undo_leaves_a_host_drained_for_an_older_quarantine(plans):
    bench = Bench(hosts(4))
    bench.mark("gpu0:eth0", "quarantine")
    bench.flap("gpu0:eth1", times=6)
    assert "slurm-undo" not in plans(bench)

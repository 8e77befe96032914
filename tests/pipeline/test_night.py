import json
import shutil
from datetime import date

import pytest

import flapcast
from flapcast.storage.workspace import Workspace

RESULTS = ("risk", "recommendations", "flaps", "tickets", "risk_history", "link_ports")
AS_OF = date(2025, 3, 21)


def results(root, names=RESULTS):
    return {name: flapcast.table(root, name).rows() for name in names}


@pytest.fixture
def copy(published, workspace):
    shutil.copytree(published.root, workspace.root)
    return Workspace(workspace.root)


def test_real_cisco_logs(public_data, write, tmp_path):
    port = "HundredGigE0/0/0/8"
    links = write("links.csv", f"a_device,a_port,z_device,z_port\nspine2,{port},leaf3,{port}")
    logs, flags = public_data / "cisco-portflap/logs", {"timezone": "America/Los_Angeles"}
    flapcast.run(root := tmp_path / "together", logs, links, year=2017, **flags)

    flaps = "SELECT link_id, planned_reason, count(*) FROM flaps GROUP BY ALL ORDER BY ALL"
    assert flapcast.query(root, flaps).rows() == [
        ("leaf3:HundredGigE0/0/0/30", None, 257),
        (f"leaf3:{port}--spine2:{port}", "admin", 2),
        (f"leaf3:{port}--spine2:{port}", "module_removed", 3),
    ]
    advice = "SELECT link_id, rank, action, held_by FROM recommendations JOIN risk USING (link_id)"
    assert flapcast.query(root, advice).rows() == [
        ("leaf3:HundredGigE0/0/0/30", 1, "quarantine", "topology")
    ]

    first = results(root)
    flapcast.run(root, logs, links, year=2017, **flags)
    assert results(root) == first
    flapcast.run(late := tmp_path / "late", logs, year=2017, **flags)
    flapcast.run(late, links)
    assert results(late) == first


def test_a_rerun_changes_nothing(copy, fleet_files, lake_of):
    before = results(copy.root), lake_of(copy)
    flapcast.run(copy.root, fleet_files)
    assert (results(copy.root), lake_of(copy)) == before


def test_the_report_folder(published):
    folder = published.reports(AS_OF)
    names = {file.name for file in folder.iterdir()}
    assert names >= {"report.html", "risk.csv", "recommendations.csv", "tickets.json"}
    tickets = json.loads((folder / "tickets.json").read_text())
    assert (tickets["schema_version"], tickets["as_of"]) == (1, "2025-03-21")
    keys = flapcast.table(published.root, "tickets")["ticket_key"].to_list()
    assert keys
    assert [ticket["ticket_key"] for ticket in tickets["tickets"]] == keys


def test_a_failed_gate_leaves_yesterdays_results(cli, copy, write):
    before = results(copy.root)
    lone = write("lone.csv", "ts,device,port,lane,rx_power_dbm\n2025-03-21 12:00,gpu001,eth0,1,-2")
    for arguments in ([lone], []):
        outcome = cli("run", *arguments)
        assert outcome.code == 3
        assert "coverage (optics, 2025-03-21): 1% of" in outcome.err
        assert results(copy.root) == before
    assert cli("run", "--accept-quality").code == 0
    runs = flapcast.table(copy.root, "runs").select("status", "quality_accepted").rows()
    assert runs[1:] == [("gate_failed", False), ("gate_failed", False), ("published", True)]


def test_scoring_past_days_only_adds_to_the_history(cli, copy):
    before = results(copy.root, RESULTS[:4])
    assert cli("run", "--as-of", "2025-03-10").code == 0
    assert cli("backfill", "--from", "2025-03-17", "--to", AS_OF, "--every", "4").code == 0
    assert results(copy.root, RESULTS[:4]) == before
    days = "SELECT DISTINCT day(as_of), origin FROM risk_history ORDER BY ALL"
    assert flapcast.query(copy.root, days).rows() == [
        (10, "backfill"),
        (17, "backfill"),
        (21, "nightly"),
    ]


def test_a_dry_run_publishes_and_sends_nothing(workspace, fleet_files):
    result = flapcast.run(workspace.root, fleet_files, dry_run=True)
    assert result.would_send
    assert not any(results(workspace.root).values())
    assert not workspace.reports(AS_OF).exists()


def test_expired_samples_change_no_score(copy):
    before = results(copy.root, ["risk", "flaps", "link_daily"])
    (copy.root / "flapcast.toml").write_text("[lake]\nkeep_raw_days = 3")
    for _ in range(2):
        flapcast.run(copy.root)
    assert flapcast.query(copy.root, "SELECT day(min(ts)) FROM optics").item() == 18
    after = results(copy.root, ["risk", "flaps", "link_daily"])
    assert after == before


def test_a_mistake_in_the_settings_is_named_before_a_server_starts(cli, copy, monkeypatch):
    started = []
    monkeypatch.setattr("flapcast.flows.server.get_client", lambda **_: started.append(True))
    (copy.root / "flapcast.toml").write_text("[lake]\nkeep_raw_dys = 3")
    outcome = cli("run", "--prefect")
    assert (outcome.code, started) == (2, [])
    assert "keep_raw_dys" in outcome.err


def test_a_day_in_the_future_is_refused(cli, copy):
    assert cli("run", "--as-of", "2999-01-01").code == 2


@pytest.mark.parametrize("table", ["optics_daily", "optics_summary", "events", "optics"])
def test_a_damaged_lake_file_is_named_and_recovered(cli, copy, fleet_files, lake_of, table):
    before = lake_of(copy)
    file = sorted((copy.lake.root / table).glob("*/*.parquet"))[-1]
    file.write_bytes(file.read_bytes()[:100])
    outcome = cli("run")
    assert f"{file} is damaged. Restore it from a backup, or run `flapcast repair`." in outcome.err
    assert "Traceback" not in outcome.err
    assert cli("repair").code == 0
    assert cli("run", fleet_files).code == 0
    assert lake_of(copy) == before

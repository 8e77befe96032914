"""A workspace that has lost something is never scored as if it were whole."""

import shutil

import pytest

import flapcast

LINKS = "a_device,a_port,z_device,z_port\nleaf1,Et1,spine1,Et1\n"
EVENTS = "ts,device,port,state\n" + "".join(
    f"2025-03-09T{hour}:00:00Z,leaf1,Et1,down\n2025-03-09T{hour}:00:05Z,leaf1,Et1,up\n"
    for hour in (10, 12, 14, 16)
)
OPTICS = "ts,device,port,rx_power_dbm\n" + "".join(
    f"2025-03-0{day}T06:00:00Z,leaf1,Et1,-2.{day}\n" for day in range(1, 10)
)
WHOLE = [("leaf1:Et1--spine1:Et1", "at_risk")]


@pytest.fixture
def files(cli, write):
    files = write("links.csv", LINKS), write("events.csv", EVENTS), write("optics.csv", OPTICS)
    assert cli("run", *files).code == 0
    return files


def statuses(workspace):
    return flapcast.table(workspace.root, "risk")["link_id", "status"].rows()


def last_run_failed(workspace):
    lines = workspace.metrics.read_text().splitlines()
    [line] = (line for line in lines if line.startswith("flapcast_last_run_failed"))
    return float(line.split()[1])


@pytest.mark.parametrize("left", [None, b"", b"not a database, but long enough to have a header"])
def test_a_lost_state_is_refused_until_it_is_rebuilt_from_the_lake(cli, workspace, files, left):
    workspace.state_file.unlink()
    if left is not None:
        workspace.state_file.write_bytes(left)
    outcome = cli("run")
    assert (outcome.code, last_run_failed(workspace)) == (3, 1)
    assert "state.sqlite" in outcome.err
    assert (cli("repair").code, cli("run").code) == (0, 0)
    assert (statuses(workspace), last_run_failed(workspace)) == (WHOLE, 0)


def test_a_state_older_than_the_lake_is_refused(cli, workspace, files, write, tmp_path):
    shutil.copy(workspace.state_file, tmp_path / "backup")
    cli("ingest", write("more.csv", LINKS.replace("Et1", "Et2")))
    shutil.copy(tmp_path / "backup", workspace.state_file)
    outcome = cli("run")
    assert outcome.code == 3
    assert "does not list 1 file" in outcome.err
    assert (cli("repair").code, cli("run").code) == (0, 0)
    assert len(statuses(workspace)) == 2


@pytest.mark.parametrize("table", ["events", "links"])
def test_a_lost_lake_file_is_named_and_its_source_restores_it(cli, workspace, files, table):
    [lost] = (workspace.lake.root / table).glob("*/*.parquet")
    lost.unlink()
    outcome = cli("run")
    assert outcome.code == 3
    assert str(lost) in outcome.err
    assert f"{table}.csv" in cli("repair").err
    assert cli("run", *files).code == 0
    assert statuses(workspace) == WHOLE


def test_a_lost_rollup_and_a_cut_cache_are_named_and_rebuilt(cli, workspace, files, lake_of):
    before = lake_of(workspace)
    (rollup := min((workspace.lake.root / "optics_daily").glob("*/*.parquet"))).unlink()
    [cache] = workspace.cache.glob("optics_daily/*.parquet")
    cache.write_bytes(cache.read_bytes()[:10])
    outcome = cli("run")
    assert outcome.code == 0
    assert str(rollup) in outcome.err
    assert str(cache) in outcome.err
    assert lake_of(workspace) == before


@pytest.mark.parametrize(
    ("name", "text"), [("flapcast.toml", "[polcy]"), ("data/lake/format.json", "")]
)
def test_a_night_that_cannot_begin_sets_the_failure_metric(cli, workspace, files, name, text):
    (workspace.root / name).write_text(text)
    outcome = cli("run")
    assert name in outcome.err
    assert last_run_failed(workspace) == 1


def test_a_fault_in_a_stage_sets_the_failure_metric(cli, workspace, files, monkeypatch):
    monkeypatch.setattr("flapcast.models.scoring.score", lambda *_: 1 / 0)
    assert (cli("run").code, last_run_failed(workspace)) == (1, 1)

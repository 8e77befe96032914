import os
import re
import subprocess
import sys
from datetime import date

import pytest

import flapcast
from flapcast.settings import Settings
from flapcast.settings.file import load_settings

FALL = "ts,device,port,state\n2025-03-01 10:00:00,{0},e1,down\n2025-03-01 10:00:09,{0},e1,up\n"


def test_help_imports_no_heavy_library():
    script = "import sys, flapcast.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"polars", "duckdb", "prefect", "numpy", "pydantic"} & set(modules)


def test_init_writes_the_defaults_and_overwrites_nothing(cli, workspace):
    assert cli("init").code == 0
    file = workspace.root / "flapcast.toml"
    assert load_settings(file) == Settings()
    assert "# max_new_quarantines = 20" in file.read_text()
    assert cli("init").code == 2


def test_a_mistyped_setting_gets_a_suggestion(cli, write):
    write("workspace/flapcast.toml", "[policy]\nmin_capasity = 0.5")
    outcome = cli("run", write("a.csv", FALL.format("a")))
    assert outcome.code == 2
    assert "Did you mean min_capacity under [policy]?" in outcome.err


@pytest.mark.parametrize(
    "setting",
    [
        'webhook.url = "htp://bot:hunter2@127.0.0.1/"',
        'webhook.url = "http://bot:hunter2@127.0.0.1/"',
        'webhook.url = "http://bot:a b/hunter2@127.0.0.1/"',
        'webhook.url = "127.0.0.1/?token=hunter2"',
        'webhook = "bot:hunter2@127.0.0.1"',
        'webhook = [{password = "hunter2"}]',
    ],
)
def test_a_wrong_setting_shows_no_password(cli, write, setting):
    write("workspace/flapcast.toml", f"[tickets]\n{setting}")
    outcome = cli("run")
    assert (outcome.code, "tickets.webhook" in outcome.err) == (2, True)
    assert "hunter2" not in outcome.err


@pytest.mark.parametrize("kind", [flapcast.FlapcastError, RuntimeError])
def test_no_error_shows_the_password_of_an_address(cli, monkeypatch, kind):
    error = kind("http://bot:a@hunter2@127.0.0.1/api is away")

    def fail(*_):
        raise error

    monkeypatch.setattr("flapcast.cli.night.start_night", fail)
    assert " http://127.0.0.1/api is away" in cli("run").err


def test_inspect_prints_rows_and_rejects_and_stores_nothing(cli, write, workspace):
    file = write("a.csv", FALL.format("a") + "2025-03-01 11:00:00,a,e1,sideways\n")
    outcome = cli("inspect", file, "--output", "json")
    assert [(row["ts"], row["state"]) for row in outcome.rows] == [
        ("2025-03-01T10:00:00Z", "down"),
        ("2025-03-01T10:00:09Z", "up"),
    ]
    assert "line 4: state is sideways; expected one of up, down" in outcome.err
    assert not workspace.root.exists()


def test_a_refused_file_is_named_and_stops_no_other(cli, write, workspace):
    outcome = cli("run", write("notes.txt", "Call the vendor."), write("a.csv", FALL.format("a")))
    assert outcome.code == 3
    assert "notes.txt was refused" in outcome.err
    assert len(flapcast.table(workspace.root, "risk")) == 1


def test_a_run_whose_only_file_is_refused_says_so(cli, write):
    outcome = cli("run", write("notes.txt", "Call the vendor."))
    assert outcome.code == 3
    assert "nothing to score" in outcome.err


def test_a_file_name_in_another_encoding_is_refused(cli, write):
    outcome = cli("ingest", write("in/caf\udce9.csv", FALL.format("a")).parent)
    assert outcome.code == 3
    assert "its name is not UTF-8" in outcome.err


def test_forget_takes_rows_back_out(cli, write):
    files = [write(f"{name}.csv", FALL.format(name)) for name in "ab"]
    cli("ingest", *files)
    assert cli("forget", "a.csv").code == 0
    assert cli("sql", "SELECT DISTINCT device FROM events", "-o", "json").rows == [{"device": "b"}]
    assert cli("forget", "a.csv").code == 2


def test_mark_finds_a_port_with_a_colon_and_quarantines_its_link(cli, write):
    cli("run", write("a.csv", FALL.format("fd00::1").replace(",e1,", ",et-0/0/1:2,")))
    assert cli("mark", "fd00::1:et-0/0/1:2", "quarantine", "--at", "2025-03-01T12:00").code == 0
    cli("run")
    [link] = cli("top", "-o", "json").rows
    assert (link["a_device"], link["a_port"], link["quarantined"]) == (
        "fd00::1",
        "et-0/0/1:2",
        True,
    )
    assert "Did you mean 'fd00::1:et-0/0/1:2'?" in cli("mark", "fd00::1:et-0/0/1:3", "clean").err
    assert cli("mark", "leaf1", "clean").code == 2


def test_unmark_takes_back_one_mark(cli, write, workspace, lake_of):
    cli("ingest", write("a.csv", FALL.format("a")))
    cli("mark", "a:e1", "clean")
    before = lake_of(workspace)
    mark_id = int(cli("mark", "a:e1", "retire", "--at", "2025-03-01T12:00").out)
    listed = dict(flapcast.table(workspace.root, "actions").select("action", "file_id").rows())
    assert listed["retire"] == mark_id
    assert "Unmarked retire on a:e1 at 2025-03-01 12:00 UTC" in cli("unmark", mark_id).err
    assert lake_of(workspace) == before
    log_id = flapcast.table(workspace.root, "events")["file_id"][0]
    assert [cli("unmark", wrong).code for wrong in (mark_id, log_id, 10**30)] == [2, 2, 2]


def test_mark_works_while_an_analyst_has_the_database_locked(cli, write, workspace):
    cli("run", write("a.csv", FALL.format("a")))
    script = "import sys, duckdb; db = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", script, workspace.database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as analyst:
        analyst.stdout.readline()
        outcome = cli("mark", "a:e2", "clean")
        analyst.communicate(b"\n")
    assert (outcome.code, "Did you mean 'a:e1'?" in outcome.err) == (0, True)


@pytest.mark.parametrize("output", ["csv", "table"])
def test_names_are_printed_whole_where_the_locale_lacks_their_letters(published, output):
    query = ["sql", "SELECT 'k' || chr(246) || 'ln' AS device", "-o", output, "-w", published.root]
    printed = subprocess.check_output(
        [sys.executable, "-m", "flapcast", *query], env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert "köln" in printed.decode()


def test_without_a_sink_no_ticket_is_unsent(cli, write, published):
    cli("ingest", write("a.csv", FALL.format("a")))
    assert "0 open, 0 waiting" in cli("status").out
    assert re.search(r"[1-9]\d* open, 0 waiting", cli("status", "-w", published.root).out)


def test_top_filters(cli, published):
    def top(*flags):
        return cli("top", "-w", published.root, "-o", "json", *flags).rows

    assert [row["rank"] for row in top("-n", "3")] == [1, 2, 3]
    assert len(top("-n", "0")) == 64
    assert {row["status"] for row in top("--status", "ok")} == {"ok"}
    assert {row["a_device"] for row in top("--device", "GPU00[12]")} == {"gpu001", "gpu002"}
    assert top("--device", "' OR true --") == []


def test_old_data_is_reported_by_every_look(cli, published):
    assert "STALE DATA" in cli("top", "-w", published.root).err
    status = {row["subject"]: row for row in cli("status", "-w", published.root, "-o", "json").rows}
    assert status["optics"]["state"] == "stale"
    assert status["topology"]["detail"] == "100% of 128 ports joined a link"


def test_status_names_ports_that_joined_no_link(cli, write):
    links = write("links.csv", "a_device,a_port,z_device,z_port\na,e1,z,e1")
    cli("run", links, write("b.csv", FALL.format("b")))
    assert "66% of 3 ports joined a link; 1 did not, such as b:e1" in cli("status").out


@pytest.mark.parametrize("query", ["FROM riks", "DELETE FROM risk", "SELEC 1"])
def test_a_wrong_query_is_wrong_usage(cli, published, query):
    outcome = cli("sql", query, "-w", published.root)
    assert (outcome.code, outcome.out) == (2, "")
    assert "Traceback" not in outcome.err


def test_looking_before_any_run_says_how_to_start(cli):
    assert "flapcast demo" in cli("top").err


def test_names_stay_text_on_a_terminal_and_in_csv(cli, write):
    cli("run", write("a.csv", FALL.format("=[red]\x1b[2J<script>")))
    assert "=[red]\\x1b[2J<script>:e1" in cli("top").out
    assert ",'=[red]" in cli("top", "-o", "csv").out


def test_the_demo_leaves_a_real_workspace_alone(cli, write, workspace):
    cli("ingest", write("a.csv", FALL.format("a")))
    assert cli("demo", "-w", workspace.root).code == 2
    assert not workspace.simulated_mark.exists()


def test_the_demo_trains_and_its_planted_faults_lead_the_ranking(cli, tmp_path):
    from flapcast.simulate.demo import write_demo

    outcome = cli("demo", "-w", tmp_path / "demo")
    assert outcome.code == 0
    assert re.search(r"10 of 5\d\d simulated links", outcome.err)
    risk = flapcast.table(tmp_path / "demo", "risk")
    assert set(risk["basis"]) == {"trained"}
    start = date.fromisoformat((tmp_path / "demo/data/simulated").read_text().strip())
    faults = write_demo(start, tmp_path / "again").faults()
    faulty = set(faults.filter(faults["end_ts"].is_null())["link_id"])
    assert len(faulty & set(risk["link_id"][:10])) >= 8
    assert flapcast.table(tmp_path / "demo", "data_warnings")["kind"].n_unique() >= 10

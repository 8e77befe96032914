"""What a release offered, every later one offers."""

import hashlib
import inspect
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from dataclasses import fields
from pathlib import Path

import pytest
from filelock import FileLock

import flapcast
from flapcast.cli.main import flapcast as group
from flapcast.flows.orchestration import FLOWS
from flapcast.ingest.files import ingest
from flapcast.publish.catalog import PUBLISHED
from flapcast.settings.file import headings
from flapcast.tickets import outbox
from tests.tickets import servers

HERE = Path(__file__).parent
LATER = HERE / "workspaces/later.csv"


def commands(name, command):
    yield f"command {name}"
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"command {name} {flag}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def surface():
    yield from commands("flapcast", group)
    yield from (f"setting {each.title} {key}" for each in headings() for key in each.keys)
    yield from (f"column {table.name}.{name}" for table in PUBLISHED for name in table.names)
    yield from (f"flow {f.name} {name}" for f in FLOWS for name in f.parameters.properties)
    yield from (f"python RunResult.{field.name}" for field in fields(flapcast.RunResult))
    for name in flapcast.__all__:
        yield f"python {name}"
        if inspect.isfunction(function := getattr(flapcast, name)):
            yield from (f"python {name}({each})" for each in inspect.signature(function).parameters)


def test_the_public_surface_only_grows():
    pinned, offered = set((HERE / "surface.txt").read_text().splitlines()), set(surface())
    assert not pinned - offered, "these were released, and must stay"
    assert not offered - pinned, "add these to surface.txt if they are meant to be public"


@pytest.mark.parametrize("archive", sorted(HERE.glob("workspaces/*.tar.xz")), ids=lambda p: p.name)
def test_a_released_workspace_opens_whole(archive, workspace):
    """It holds the inputs beside it, after one night and with a `clean` marked.

    From format 2 on, one row of optics came after that night, and is in an appended file.
    """
    shutil.unpack_archive(archive, workspace.root)
    ticket = flapcast.table(workspace.root, "tickets").row(0, named=True)
    flapcast.run(workspace.root, LATER)

    def count(table):
        return len(flapcast.table(workspace.root, table))

    stored = {"links": 2, "aliases": 1, "optics": 7, "counters": 4, "events": 12, "actions": 1}
    stored["optics"] += "format-1" not in archive.name  # An impossible value once cost its row.
    assert {table: count(table) for table in stored} == stored
    assert (count("maintenance"), count("rejects"), count("runs")) == (1, 1, 2)
    assert flapcast.table(workspace.root, "flaps")["planned"].value_counts(sort=True).rows() == [
        (False, 5),
        (True, 1),
    ]
    rises = "SELECT fec_corrected FROM counters_daily ORDER BY day"
    assert flapcast.query(workspace.root, rises).to_series().to_list() == [None, 10, 20, 30]
    assert flapcast.table(workspace.root, "risk_history")["as_of"].n_unique() == 2
    assert flapcast.table(workspace.root, "tickets")["ticket_key"].to_list() == [
        ticket["ticket_key"]
    ]


@pytest.fixture
def format_1(workspace):
    shutil.unpack_archive(HERE / "workspaces/format-1.tar.xz", workspace.root)
    return workspace


@pytest.mark.parametrize("busy", [False, True])
def test_a_released_workspace_can_be_read_before_its_next_night(format_1, cli, busy):
    """A reader does not wait for the run that holds the lock, and then changes nothing."""
    released = format_1.database.read_bytes()
    with FileLock(format_1.data / ".lock") if busy else nullcontext():
        assert "  5 unplanned flaps in 5 episodes" in cli("top").out
        [story] = cli("show", "leaf1:Ethernet9", "-o", "json").rows
    kinds = [text.partition(":")[0] for text in story["advice_findings"][:2]]
    assert kinds == ["heavy offender", "held by capacity"]
    assert (format_1.database.read_bytes() == released) == busy


def test_a_migration_that_is_cut_short_loses_nothing(format_1, lake_of, monkeypatch):
    before, lake = lake_of(format_1), format_1.lake
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *_: sys.exit("killed"))
        with pytest.raises(SystemExit):
            ingest(format_1)
    assert (lake.format_version(), lake_of(format_1)) == (1, before)
    ingest(format_1)
    assert (lake.format_version(), lake_of(format_1)) == (2, before)


def test_a_released_workspace_resends_no_ticket(format_1, monkeypatch):
    """A sink is sent each ticket whose revision differs from the one that the release stored.

    The next night gives this one its go or wait and its rack, which is one update.
    """
    monkeypatch.setenv(servers.Receiver.variable, servers.SECRET)
    with servers.Receiver() as receiver:
        (format_1.root / "flapcast.toml").write_text(f'[tickets.webhook]\nurl = "{receiver.url}"')
        place = hashlib.sha256(f'{{"url":"{receiver.url}"}}'.encode()).hexdigest()[:8]
        sent = (f"webhook-{place}", "FC-20250304-b20d7e84", "cee123b6dbf44c84")
        with closing(sqlite3.connect(format_1.state_file)) as db, db:
            db.execute("INSERT INTO deliveries VALUES (?, ?, NULL, NULL, ?, 0, NULL, 0)", sent)
        with format_1.state() as db:
            assert (outbox.deliver(db, format_1.settings), receiver.writes) == ([], 0)
        results = [flapcast.run(format_1.root), flapcast.run(format_1.root, LATER)]
        receiver.shutdown()
    assert [result.sink_failures for result in results] == [[], []]
    [update] = [event["data"] for event in receiver.events]
    assert (update["ticket_key"], update["body"][:4]) == (sent[1], "WAIT")


NEW_COLUMNS = [
    ("tables/inputs.py", 'Column("snr_db"', 'Column("osnr_db", FLOAT, "New."), '),
    ("tables/rollups.py", 'Column("snr_mean_db"', 'Column("osnr_mean_db", FLOAT, "New."), '),
    ("tables/scores.py", 'Column("basis"', 'Column("spread", FLOAT, "New."), '),
    ("tables/records.py", 'Column("newest_ts"', 'Column("host", TEXT, "New."), '),
    ("storage/state.py", "def open_state", 'MIGRATIONS += ("ALTER TABLE runs ADD host TEXT",)\n'),
]
COUNTS = """SELECT (SELECT [count(*), count(osnr_db)] FROM optics),
    (SELECT [count(*), count(osnr_mean_db)] FROM optics_daily),
    (SELECT [count(*), count(spread)] FROM risk_history), (SELECT count(spread) FROM risk),
    (SELECT [count(*), count(host)] FROM runs)"""
NEXT_RELEASE = """
import sys, flapcast
root, new_rows, query = sys.argv[1:]
print(flapcast.query(root, query).row(0))
flapcast.run(root, new_rows)
print(flapcast.query(root, query).row(0))
"""


def test_a_later_release_can_add_columns(format_1, tmp_path, write):
    """To an input, a rollup, a result and the state. Today's release then refuses that state."""
    source = shutil.copytree(Path(flapcast.__file__).parent, tmp_path / "next/flapcast")
    for name, before, addition in NEW_COLUMNS:
        (source / name).write_text((source / name).read_text().replace(before, addition + before))
    rows = "ts,device,port,lane,rx_power_dbm,osnr_db\n2025-03-03 12:00,leaf1,Ethernet1,1,-2.1,31"
    more = f"{rows}\n2025-03-04 12:00,leaf1,Ethernet1,1,-2.1,30"
    command = [sys.executable, "-c", NEXT_RELEASE, format_1.root, write("new.csv", more), COUNTS]
    done = subprocess.run(command, cwd=source.parent, capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "([6, 0], [6, 0], [2, 0], 0, [1, 0])",
        "([7, 2], [7, 0], [4, 0], 0, [2, 0])",
    ], done.stderr
    with pytest.raises(flapcast.FlapcastError, match="A newer Flapcast wrote"):
        flapcast.run(format_1.root)

"""A large day that arrives bit by bit ends as if it had come at once."""

import itertools
import os
import random
import shutil
import sys
from datetime import date
from pathlib import Path

import polars as pl
import pytest

import flapcast
from flapcast.ingest.files import forget, ingest, merge_days
from flapcast.ingest.partitions import interrupted_merges
from flapcast.quality.freshness import newest_rows
from flapcast.sources import lines
from flapcast.storage.merges import Merge
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import COUNTERS, OPTICS
from flapcast.tables.records import REJECTS
from flapcast.tables.rollups import COUNTER_STEPS, OPTICS_DAILY

SMALL_SHARDS = "[lake]\nshard_rows = 100"
DAY = "2025-03-01"


@pytest.fixture
def hours(write):
    """An export of 30 ports' hours, counted from the first midnight of March."""

    def export(name, hours, table="optics", rx=-2, devices=range(30)):
        header = {"optics": "lane,rx_power_dbm", "counters": "link_downs,fec_corrected"}[table]
        rows = [
            f"2025-03-{1 + hour // 24:02} {hour % 24:02}:00,sw{device},e1,"
            + (f"1,{rx - hour / 16}" if table == "optics" else f"{hour // 7},{hour * device}")
            for hour in hours
            for device in devices
        ]
        return write(f"{name}.csv", f"ts,device,port,{header}\n" + "\n".join(rows) + "\n")

    return export


@pytest.fixture
def sharded(write, tmp_path):
    write("sharded/flapcast.toml", SMALL_SHARDS)
    return Workspace(tmp_path / "sharded")


@pytest.fixture
def morning(sharded, hours):
    """Hours 0 to 3 are merged, and 4 and 5 appended."""
    for name, some in (("early", range(4)), ("four", [4]), ("five", [5])):
        ingest(sharded, [hours(name, some)])
    assert len(sharded.lake.appended(OPTICS)) == 4
    return sharded


def rolled_up_samples(workspace):
    return workspace.lake.scan(OPTICS_DAILY).select(pl.col("samples").sum()).collect().item()


def test_an_hour_leaves_the_earlier_ones_alone_and_the_last_merges_them(morning, hours):
    before = {file: file.stat().st_mtime_ns for file in morning.lake.files(OPTICS)}
    ingest(morning, [hours("six", [6])])
    assert {file: file.stat().st_mtime_ns for file in before} == before
    assert len(morning.lake.scan(OPTICS).collect()) == 7 * 30
    for hour in range(7, 24):
        ingest(morning, [hours(f"h{hour}", [hour])])
    assert [file.name for file in morning.lake.files(OPTICS)] == [
        f"00{number}-of-008.parquet" for number in range(1, 9)
    ]
    assert rolled_up_samples(morning) == 24 * 30


@pytest.mark.parametrize("seed", range(4))
def test_any_deliveries_leave_the_lake_that_one_would(seed, sharded, workspace, hours, lake_of):
    """They overlap, disagree, come late, cover some devices, and are taken back."""
    rng, files, table, appended = random.Random(seed), [], (OPTICS, COUNTERS)[seed % 2], False
    for number, hour in enumerate(range(0, 36, 2)):
        first = rng.randrange(hour + 1) if rng.random() < 0.1 else max(hour - rng.randrange(2), 0)
        devices = rng.sample(range(30), rng.choice([10, 30, 30]))
        files.append(hours(number, range(first, hour + 2), table.name, -rng.randrange(3), devices))
        ingest(sharded, files[-1:])
        if rng.random() < 0.1:
            forget(sharded, files.pop(rng.randrange(len(files))))
        appended |= bool(sharded.lake.appended(table))
        assert not sharded.lake.scan(table).select(table.key).collect().is_duplicated().any()
    merge_days(sharded)
    ingest(workspace, files)
    assert appended
    assert lake_of(sharded) == lake_of(workspace)


@pytest.mark.parametrize("change", ["append", "last hour", "night"])
def test_a_crash_at_any_rename_loses_and_doubles_nothing(
    change, morning, hours, tmp_path, lake_of, monkeypatch
):
    files = {"append": [hours("late", [5, 6])], "last hour": [hours("rest", range(6, 24))]}

    def act(workspace):
        ingest(workspace, files.get(change, []))
        if change == "night":
            merge_days(workspace)

    def finished(workspace):
        act(workspace)
        merge_days(workspace)
        assert not interrupted_merges(workspace.lake)
        return lake_of(workspace)

    def crashes(workspace, at):
        count = itertools.count()

        def failing(change):
            def call(path, *others, **options):
                is_lasting = "lake" in Path(path).parts and Path(path).exists()
                if is_lasting and next(count) >= at:
                    raise KeyboardInterrupt
                return change(path, *others, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink"):
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                act(workspace)
            except KeyboardInterrupt:
                return True
        return False

    expected = finished(Workspace(shutil.copytree(morning.root, tmp_path / "undisturbed")))
    for at in itertools.count(step=3 if change == "last hour" else 1):
        copy = Workspace(shutil.copytree(morning.root, tmp_path / str(at)))
        if not crashes(copy, at):
            break
        assert not copy.lake.scan(OPTICS).select(OPTICS.key).collect().is_duplicated().any()
        assert finished(copy) == expected
    assert at >= 4


def test_a_night_rolls_up_the_days_that_it_scores(morning):
    flapcast.run(morning.root, as_of=date(2025, 3, 1))
    assert rolled_up_samples(morning) == 4 * 30
    flapcast.run(morning.root)
    assert rolled_up_samples(morning) == 6 * 30


@pytest.mark.parametrize(
    "command", [["why", "--at", f"{DAY} 07:00", "--nodes", "sw1"], ["accept"], ["validate"]]
)
def test_a_command_that_reads_today_sees_what_was_appended(command, workspace, write, hours, cli):
    workspace.create()
    (workspace.root / "flapcast.toml").write_text(SMALL_SHARDS)
    for name, some in (("early", range(6)), ("six", [6]), ("seven", [7])):
        assert cli("ingest", hours(name, some, "counters")).code == 0
    assert workspace.lake.scan(COUNTER_STEPS).collect().is_empty()
    assert cli("sql", "SELECT count(*) AS n FROM counters", "-o", "json").rows == [{"n": 240}]
    cli(*command)
    assert workspace.lake.scan(COUNTER_STEPS).collect()["link_downs"].sum() == 30


def test_a_lost_appended_file_is_named(morning, cli):
    (lost := morning.lake.appended(OPTICS)[0]).unlink()
    outcome = cli("ingest", "-w", morning.root)
    assert outcome.code != 0
    assert str(lost) in outcome.err


def test_readers_keep_the_day_while_it_is_merged(morning):
    seen = []

    def watching(work, jobs):
        for job in jobs:
            yield work(job)
            seen.append((len(morning.lake.scan(OPTICS).collect()), rolled_up_samples(morning)))

    merge_days(morning, executor=watching)
    assert set(seen) == {(6 * 30, 4 * 30)}


def test_a_file_that_is_lost_during_a_merge_is_named_and_can_be_read_again(
    morning, cli, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(Merge, "reveal", lambda *_: sys.exit("killed"))
        with pytest.raises(SystemExit):
            merge_days(morning)
    (lost := min(morning.lake.root.glob("optics/*/*.merging"))).unlink()
    assert lost.stem in cli("ingest", "-w", morning.root).err
    assert "four.csv" in cli("repair", "-w", morning.root).err
    ingest(morning, sorted(tmp_path.glob("*.csv")))
    merge_days(morning)
    assert len(morning.lake.scan(OPTICS).collect()) == rolled_up_samples(morning) == 6 * 30


def test_the_newest_row_may_be_an_appended_one(morning):
    assert newest_rows(morning.lake)["optics"].hour == 5


def test_a_file_outside_the_workspace_is_not_left_to_workers(workspace, hours, monkeypatch):
    monkeypatch.setattr(lines, "FIRST_BLOCK_BYTES", 100)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 7000)
    file = hours("local", range(24), devices=range(200))
    [outcome] = ingest(workspace, [file], executor=lambda *_: pytest.fail("they may not see it"))
    assert outcome.row_count == 24 * 200


def test_a_file_in_pieces_gives_the_same_rows_and_rejects(
    hours, write, workspace, sharded, lake_of, monkeypatch
):
    rows = hours("plain", range(90)).read_text().splitlines()
    rows[200], rows[450], rows[800] = "x,y", rows[450][:-1] + "?", rows[0]
    rows[600] = rows[600].replace(",e1,", ',"e\n1",')
    file = write("sharded/dirty.csv", "\ufeff# An export\n" + "\n".join(rows) + "\n")
    ingest(workspace, [file])
    monkeypatch.setattr(lines, "FIRST_BLOCK_BYTES", 100)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 700)
    pieces = []
    ingest(sharded, [file], executor=lambda work, jobs: pieces.append(len(jobs)) or map(work, jobs))
    assert pieces[0] > 5
    assert sharded.lake.scan(REJECTS).collect()["line"].to_list() == [202, 452]
    assert lake_of(sharded) == lake_of(workspace)

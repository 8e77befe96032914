import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from flapcast.errors import UsageError
from flapcast.ingest.files import forget, ingest
from flapcast.sources.reader import ReadOptions
from flapcast.storage.lake import FORMAT_VERSION
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import EVENTS, OPTICS
from flapcast.tables.records import REJECTS
from flapcast.tables.rollups import OPTICS_DAILY

FALL = "ts,device,port,state\n2025-03-01 10:00:00,leaf1,e1,down\n"


def stored(workspace, table, *columns):
    return workspace.lake.scan(table).sort(table.key).select(columns).collect().rows()


def overlapping_exports(rng, write):
    """Five files that each hold a random part of three days' counters."""
    start = datetime(2025, 3, 1, tzinfo=UTC)
    rows = [
        f"{start + timedelta(hours=hour):%FT%TZ},sw{switch},e1,{hour // 5},{rng.random():.3f}e-8"
        for switch in range(30)
        for hour in range(0, 72, 4)
    ]
    header = "ts,device,port,link_downs,pre_fec_ber\n"
    return [
        write(f"{number}.csv", header + "\n".join(rng.sample(rows[number * 60 :], 200)))
        for number in range(5)
    ]


@pytest.mark.parametrize("seed", range(2))
def test_order_repetition_and_shards_leave_the_same_lake(seed, write, tmp_path, lake_of):
    rng = random.Random(seed)
    files = overlapping_exports(rng, write)
    at_once = Workspace(tmp_path / "at once")
    ingest(at_once, files)
    write("by turns/flapcast.toml", "[lake]\nshard_rows = 100")
    by_turns = Workspace(tmp_path / "by turns")
    for file in rng.sample(files * 2, 10):
        ingest(by_turns, [file])
    assert lake_of(by_turns) == lake_of(at_once)


def test_a_sharded_day_gives_the_same_rows_and_rollups(write, tmp_path, fleet_files, lake_of):
    files = sorted(fleet_files.glob("*-2025-03-15.*"))
    write("split/flapcast.toml", "[lake]\nshard_rows = 600")
    whole, split = Workspace(tmp_path / "whole"), Workspace(tmp_path / "split")
    for workspace in (whole, split):
        ingest(workspace, files)
    assert len(split.lake.files(OPTICS, "2025-03-16")) == 4
    assert lake_of(whole) == lake_of(split)


def test_forgetting_a_file_leaves_what_the_others_said(write, tmp_path, lake_of):
    files = overlapping_exports(random.Random(0), write)
    with_it, without = Workspace(tmp_path / "with"), Workspace(tmp_path / "without")
    ingest(with_it, files)
    ingest(without, files[1:])
    files[0].unlink()
    forget(with_it, files[0])
    assert lake_of(with_it) == lake_of(without)


def test_samples_with_one_key_merge_by_column(workspace, write):
    light = write("light.csv", "ts,device,port,lane,rx_power_dbm\n2025-03-01 10:00,a,e1,1,-2.5")
    bias = write("bias.csv", "ts,device,port,lane,bias_ma\n2025-03-01 10:00,a,e1,1,60")
    ingest(workspace, [light, bias])
    assert stored(workspace, OPTICS, "rx_power_dbm", "bias_ma") == [(-2.5, 60)]


def test_two_falls_in_one_second_stay_two_across_overlapping_files(workspace, write):
    twice = "".join(f"2025-03-01 10:00:00,leaf1,e1,{s}\n" for s in ("down", "up", "down", "up"))
    ingest(
        workspace, [write(name, "ts,device,port,state\n" + twice) for name in ("a.csv", "b.csv")]
    )
    assert stored(workspace, EVENTS, "state") == [("down",), ("down",), ("up",), ("up",)]


def test_the_same_file_with_other_flags_replaces_its_rows(workspace, write):
    file = write("events.csv", FALL)
    ingest(workspace, [file])
    ingest(workspace, [file], ReadOptions(timezone="Asia/Tokyo"))
    assert stored(workspace, EVENTS, "ts") == [(datetime(2025, 3, 1, 1, tzinfo=UTC),)]


def test_a_path_that_holds_a_new_export_adds_to_the_old(workspace, write):
    ingest(workspace, [write("events.csv", FALL)])
    ingest(workspace, [write("events.csv", FALL.replace("03-01", "03-02"))])
    assert len(stored(workspace, EVENTS, "ts")) == 2


def export(path, *rows):
    """Rows of an hour of 2025-03-01, a power and a bias."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"2025-03-01 {hour:02}:00,a,e1,1,{rx},{bias}\n" for hour, rx, bias in rows]
    path.write_text("ts,device,port,lane,rx_power_dbm,bias_ma\n" + "".join(lines))
    return path


def readings(workspace):
    return stored(workspace, OPTICS, pl.col("ts").dt.hour(), "rx_power_dbm", "bias_ma")


@pytest.mark.parametrize("by_inbox", [False, True])
def test_a_corrected_export_overrides_and_removes_nothing(workspace, tmp_path, by_inbox):
    path = (workspace.inbox if by_inbox else tmp_path) / "optics.csv"
    ingest(workspace, [export(path, (1, 0.5, 60), (2, 0.4, 61))])
    ingest(workspace, [export(path, (1, -3, ""), (3, -5, 62))])
    assert readings(workspace) == [(1, -3, 60), (2, 0.4, 61), (3, -5, 62)]
    assert stored(workspace, OPTICS_DAILY, "rx_min_dbm") == [(-5,)]


def test_a_correction_overrides_no_other_file(workspace, tmp_path):
    ingest(workspace, [export(tmp_path / "a.csv", (1, -1, 60))])
    ingest(workspace, [export(tmp_path / "b.csv", (1, -2, 50))])
    ingest(workspace, [export(tmp_path / "a.csv", (1, -3, 55))])
    assert readings(workspace) == [(1, -2, 55)]


def test_content_that_returns_to_a_path_overrides_again(workspace):
    known = []
    for rx in (-3, -1, -3, -3, -1):
        export(workspace.inbox / "a.csv", (1, rx, 60))
        known += [outcome.known for outcome in ingest(workspace)]
        assert readings(workspace) == [(1, rx, 60)]
    assert known == [False, False, False, True, False]
    assert all(outcome.known for outcome in ingest(workspace, [workspace.processed]))


def test_forgetting_a_version_restores_the_one_before(workspace, tmp_path, lake_of):
    path = export(tmp_path / "a.csv", (1, -1, 60), (2, -2, 60))
    ingest(workspace, [path])
    before = lake_of(workspace)
    ingest(workspace, [export(path, (2, -4, 50), (3, -4, 50))])
    assert forget(workspace, path) == ([str(path)], 0, 1)
    assert lake_of(workspace) == before


def test_forgetting_a_correction_does_not_bring_the_mistake_back(workspace, tmp_path):
    for row in ((1, -2, 60), (2, 0.5, 60), (2, -3, 60)):
        ingest(workspace, [path := export(tmp_path / "a.csv", row)])
    assert forget(workspace, path) == ([str(path)], 1, 1)
    assert readings(workspace) == [(1, -2, 60)]


def test_bad_rows_are_rejected_with_their_line_while_good_ones_load(workspace, write):
    file = write(
        "optics.csv",
        """
        ts,device,port,lane,rx_power_dbm
        2025-03-01 10:00,a,e1,1,-2
        2025-03-01 10:00,a,e1,2,99
        2025-03-01 10:00,,e1,3,-2
        2999-03-01 10:00,a,e1,4,-2
        """,
    )
    ingest(workspace, [file])
    assert stored(workspace, OPTICS, "lane") == [(1,)]
    rejects = stored(workspace, REJECTS, "file", "line", "reason")
    assert [row[:2] for row in rejects] == [(str(file), line) for line in (3, 4, 5)]
    assert (
        rejects[0][2]
        == "rx_power_dbm is 99.0; expected -40 to 20, and the row has no other reading"
    )
    assert "device is empty" in rejects[1][2]
    assert "future" in rejects[2][2]


def test_the_inbox_keeps_only_what_could_not_be_read(workspace):
    workspace.create()
    (workspace.inbox / "events.csv").write_text(FALL)
    (workspace.inbox / "notes.txt").write_text("Call the vendor on Monday.\n")
    outcomes = ingest(workspace)
    assert [bool(outcome.refusal) for outcome in outcomes] == [False, True]
    assert [file.name for file in workspace.inbox.iterdir()] == ["notes.txt"]
    assert [file.read_text() for file in workspace.processed.rglob("*.csv")] == [FALL]


def test_a_file_still_being_written_waits_for_the_next_run(workspace):
    workspace.create()
    with (workspace.inbox / "events.csv").open("w") as collector:
        print(FALL, end="", file=collector, flush=True)
        [outcome] = ingest(workspace)
        assert "still being written" in outcome.refusal
        collector.write("2025-03-01 10:00:09,leaf1,e1,up\n")
    [outcome] = ingest(workspace)
    assert outcome.refusal is None
    assert stored(workspace, EVENTS, "state") == [("down",), ("up",)]


def test_a_newer_format_is_refused_by_name(workspace):
    workspace.create()
    (workspace.lake.root / "format.json").write_text(f'{{"format_version": {FORMAT_VERSION + 1}}}')
    with pytest.raises(UsageError, match=f"format version {FORMAT_VERSION + 1}"):
        ingest(Workspace(workspace.root))


def test_a_plain_glob_sees_each_row_once(workspace, write):
    for name in ("a.csv", "b.csv"):
        ingest(workspace, [write(name, FALL)])
    assert pl.read_parquet(workspace.lake.root / "events/**/*.parquet").height == 1

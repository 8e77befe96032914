import polars as pl
import pytest

from flapcast.ingest.preview import preview
from flapcast.sources.reader import ReadOptions

TS = "2025-03-01T06:00:00Z"
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
}


@pytest.fixture
def seen(workspace, write):
    return lambda text: preview(workspace, write("file.csv", text), ReadOptions())


def signals(rows):
    return sorted(rows.select("name", "port", "lane", "value").rows())


@pytest.mark.parametrize("kind", WRITERS)
def test_further_numeric_columns_are_signals(workspace, tmp_path, kind):
    key = {"ts": TS, "device": "leaf1", "port": "1", "lane": [1, 2], "rx_power_dbm": -2.0}
    extras = {"Eye mV": [80.5, None], "value": [3, 4], "note": ["a", "b"], "lit": [True, False]}
    indexes = {"Unnamed: 0": [0, 1], "__index_level_0__": [0, 1], "timestamp": [17, 18]}
    WRITERS[kind](pl.DataFrame(key | extras | indexes), file := tmp_path / f"optics.{kind}")
    found = preview(workspace, file, ReadOptions())
    expected = [("Eye mV", "1", 1, 80.5), ("value", "1", 1, 3), ("value", "1", 2, 4)]
    assert signals(found.tables["signals"]) == expected
    assert {"note", "lit"} <= set(found.unused)
    assert "Eye mV" not in found.unused
    assert len(found.tables["optics"]) == 2
    assert found.rejects.is_empty()


def test_a_bad_cell_costs_itself_and_a_bad_key_is_one_reject(seen):
    found = seen(f"""
        ts,device,port,link_downs,crc,load
        {TS},leaf1,1,0,oops,0.5
        {TS},leaf1,2,0,7,inf
        {TS},leaf1,3,0,N/A,NaN
        {TS},leaf1,,0,8,0.1
        2099-01-01T00:00:00Z,leaf1,5,0,9,0.2
        never,leaf1,6,0,9,0.2
        """)
    assert signals(found.tables["signals"]) == [("crc", "2", None, 7), ("load", "1", None, 0.5)]
    assert found.tables["counters"]["port"].to_list() == ["1", "2", "3"]
    assert found.rejects["line"].to_list() == [2, 3, 5, 6, 7]


def test_a_file_of_signals_is_told_from_its_columns(seen):
    found = seen(f"""
        time,host,name,value,serial
        {TS},leaf1,fan,9000,F1
        {TS},leaf1,inlet,nan,F1
        """)
    assert list(found.tables) == ["signals"]
    assert signals(found.tables["signals"]) == [("fan", None, None, 9000)]
    assert found.rejects["line"].to_list() == [3]


def test_a_mapped_column_is_no_signal_and_lanes_follow_the_mapping(read):
    mapping = {"columns": {"rx_power_dbm": "light", "lane": "channel"}, "first_lane": 0}
    text = f"ts,device,channel,light,eye\n{TS},leaf1,0,-2,80\n"
    reading = read(text, settings={"mappings": {"ours": mapping}}, port="7")
    assert signals(reading["signals"]) == [("eye", "7", 1, 80)]


def test_beside_a_column_per_lane_a_signal_is_the_ports(read):
    mappings = {"ours": {"columns": {"rx_power_dbm": "rx{lane}"}}}
    text = f"ts,device,port,rx1,rx2,load\n{TS},leaf1,7,-2,-3,0.5\n"
    reading = read(text, settings={"mappings": mappings})
    assert signals(reading["signals"]) == [("load", "7", None, 0.5)]


def test_a_column_that_starts_late_in_a_large_file_is_found(read, tmp_path, monkeypatch):
    monkeypatch.setattr("flapcast.sources.tabular.parquet._BATCH_ROWS", 2)
    columns = {"ts": TS, "device": "leaf1", "port": [*"123"], "link_downs": 0}
    pl.DataFrame(columns | {"crc": [None, "N/A", "4"]}).write_parquet(tmp_path / "c.parquet")
    assert signals(read(tmp_path / "c.parquet")["signals"]) == [("crc", "3", None, 4)]

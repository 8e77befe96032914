import json

import polars as pl
import pytest

from flapcast.errors import RefusedError

START = "2025-03-04T01:00:00Z"


def test_numbers_as_ids_and_lists_of_nodes(read, tmp_path):
    row = {"job_id": 12.0, "start_ts": START, "nodes": ["gpu1", "gpu2"]}
    pl.DataFrame([row]).write_parquet(tmp_path / "jobs.parquet")
    for content in (tmp_path / "jobs.parquet", json.dumps([row]), json.dumps(row) + "\n"):
        assert read(content)["jobs"]["job_id", "nodes"].rows() == [("12", "gpu1,gpu2")]


def test_a_mapping_may_name_a_table_of_jobs(read):
    mapping = {"columns": {"job_id": "JobID", "start_ts": "Start", "nodes": "Hosts"}}
    reading = read(f"JobID,Start,Hosts\n7,{START},gpu1\n", settings={"mappings": {"m": mapping}})
    assert reading["jobs"]["job_id", "nodes"].rows() == [("7", "gpu1")]


def test_a_table_of_jobs_is_told_what_it_lacks(read):
    with pytest.raises(RefusedError, match="no column nodes, which the jobs table needs"):
        read(f"job_id,start_ts,end_ts\n7,{START},{START}\n")


def test_columns_of_jobs_mean_nothing_in_other_tables(read, caplog):
    header = "ts,device,port,rx_power_dbm,users,accounts,kind,job_id,nodes"
    reading = read(f"{header}\n{START},leaf1,Ethernet1,-2,n,u,k,7,4\n")
    assert set(reading.tables) == {"optics", "signals"}
    assert sorted(reading["signals"]["name"]) == ["job_id", "nodes"]
    assert caplog.messages == []
    with pytest.raises(RefusedError, match="no column of readings"):
        read(f"ts,device,port,kind\n{START},leaf1,Ethernet1,port_error\n")


@pytest.mark.parametrize(
    ("typed", "state"),
    [
        ("CD", "COMPLETED"),
        ("nf", "NODE_FAIL"),
        ("OOM", "OUT_OF_MEMORY"),
        ("Succeeded", "COMPLETED"),
    ],
)
def test_a_short_code_is_its_state(read, typed, state):
    jobs = read(f"job_id,start_ts,end_ts,nodes,state\n7,{START},{START},gpu1,{typed}\n")["jobs"]
    assert jobs["state"].to_list() == [state]

from datetime import UTC, datetime
from pathlib import Path

import pytest

from flapcast.sources.logs.job_ids import job_id_of

WARN = "[0] transport/net_ib.cc:1 NCCL WARN NET/IB : "
RETRIES = f"gpu1:5:6 {WARN}Got completion with error 12, opcode 1, len 0, vendor err 129\n"
WATCHDOG = "[Rank {}] Watchdog caught collective operation timeout: WorkNCCL(Timeout(ms)=600000)\n"
KERNEL = "2025-03-04T09:00:00+00:00 gpu9 kernel: mlx5_core 0000:1a:00.0 eth2: Link down\n"


def port(second, pid, change):
    sender = f"[2025-03-04 09:00:{second:02}] gpu1:{pid}:9"
    return f"{sender} {WARN}mlx5_0:1 Got async event : port {change}\n"


@pytest.mark.parametrize(
    ("path", "job_id"),
    [
        ("slurm-123.out", "123"),
        ("slurm-123_4.out.gz", "123_4"),
        ("slurm-20250304.out", "20250304"),
        ("llama-405-98765.err", "98765"),
        ("train_4711_2025-03-04.out", "4711"),
        ("4711_12_log.err", "4711"),
        ("job-4711/rank-128.log", "4711"),
        ("train-20250304-120000.out", None),
        ("train-2025-03-04.out", None),
        ("job-20250304.log", None),
        ("train-rank-128.out", None),
        ("worker_512.err", None),
        ("nccl.gpu1.31337.log", None),
    ],
)
def test_the_job_is_taken_from_the_path(path, job_id):
    assert job_id_of(Path("/logs", path)) == job_id


def test_a_line_may_state_the_job(read):
    text = f"{RETRIES}slurmstepd: error: *** STEP 88.0 ON gpu1 CANCELLED ***\n"
    assert read(text)["job_errors"]["job_id"].to_list() == ["88"]


def test_a_row_needs_a_time_or_a_job(read):
    assert "--at" in read(RETRIES).rejects[0][1]
    at = datetime(2025, 3, 4, tzinfo=UTC)
    reading = read(f"gpu1:5:6 {WARN}mlx5_0:1 Got async event : port error\n", at=at)
    assert reading["job_errors"]["ts"].to_list() == [at]
    assert reading["events"].is_empty()


def test_thousands_of_ranks_give_a_row_for_each_time_that_they_complain(read):
    lines = (
        f"[rank{rank}]:[E1104 {hour}:00:{rank % 40:02}.1 ProcessGroupNCCL.cpp:1] {WATCHDOG}"
        for hour in (10, 15)
        for rank in range(2048)
    )
    errors = read("".join(lines), year=2025, timezone="Europe/Paris")["job_errors"]
    assert errors["ts"].to_list() == [datetime(2025, 11, 4, hour, tzinfo=UTC) for hour in (9, 14)]


def test_a_flush_counts_where_no_retries_explain_it(read):
    errors = read(RETRIES.replace("error 12", "error 5"), name="slurm-1.out")["job_errors"]
    assert errors["kind"].to_list() == ["completion_error"]


def test_each_outage_is_one_pair_of_events_however_many_processes_log_it(read):
    changes = ((0, "error"), (1, "active"), (3, "error"), (9, "active"), (30, "error"))
    text = "".join(port(second, pid, change) for pid in (1, 2) for second, change in changes)
    events = read(text + port(50, 3, "active"))["events"]
    assert [(ts.second, *rest) for ts, *rest in events["ts", "state", "reported_as"].rows()] == [
        (0, "down", None),
        (1, "up", None),
        (3, "down", None),
        (9, "up", None),
        (30, "down", "error"),
    ]


@pytest.mark.parametrize(
    ("prefix", "format"), [("2025-03-04T09:00:31+00:00 gpu1 python[5]: ", "syslog"), ("", "nccl")]
)
def test_link_events_and_complaints_share_a_log(read, prefix, format):
    reading = read(KERNEL + (prefix + RETRIES) * 20, name="job-7.log")
    assert reading.format == format
    assert reading["events"]["device", "port"].rows() == [("gpu9", "eth2")]
    assert reading["job_errors"]["device", "kind"].rows() == [("gpu1", "retries_exhausted")]


def test_a_complaint_is_found_far_into_a_log(read):
    reading = read("loss went down\n" * 20_000 + RETRIES, at=datetime(2025, 3, 4, tzinfo=UTC))
    assert len(reading["job_errors"]) == 1


def test_the_public_healthy_log_gives_nothing_and_is_no_failure(cli, workspace, public_data):
    assert cli("ingest", public_data / "captures/nccl_log").code == 0
    assert workspace.lake.all_files() == []

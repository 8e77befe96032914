import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from flapcast.errors import RefusedError

HEADER = "JobID|JobName|State|Start|End|NodeList|AllocTRES"
TAIL = "FAILED|2025-03-04T01:00:00|2025-03-04T02:00:00|gpu[1-2]|gres/gpu=16"
ONE_AM = datetime(2025, 3, 4, 1, tzinfo=UTC)
PLAIN = f"{HEADER}\n1|a|{TAIL}\n2|b|{TAIL}\n"


def reordered(text):
    return "".join("|".join(reversed(line.split("|"))) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(PLAIN.replace("\n", "|\n"), id="-p"),
        pytest.param(PLAIN.replace("|", "|#"), id="delimiter"),
        pytest.param(PLAIN.replace("|", "\t"), id="tabs"),
        pytest.param(reordered(PLAIN.replace(HEADER, HEADER.upper())), id="order and case"),
        pytest.param(PLAIN.replace(HEADER, f"{HEADER}|End"), id="a spare name"),
        pytest.param(PLAIN.replace("TRES", "TRES|End").replace("=16", "=16|x"), id="twice"),
        pytest.param(PLAIN.replace("\n2|", f"\n{HEADER}\n\n2|"), id="appended"),
        pytest.param(f"ada@login:~$ sacct -P\n{PLAIN}ada@login:~$\n", id="prompts"),
        pytest.param(PLAIN.replace("2025-03-04T01:00:00", "1741050000"), id="epoch"),
        pytest.param(PLAIN.replace("TRES", "GRES").replace("gres/gpu=", "gpu:v100:"), id="gres"),
        pytest.param(PLAIN.replace("JobID", "JobIDRaw"), id="raw ids"),
    ],
)
def test_other_ways_to_print_give_the_same_jobs(read, text):
    reading = read(text)
    assert (reading.format, reading.rejects) == ("sacct", [])
    assert reading["jobs"].select("job_id", "name", "start_ts", "nodes", "gpus").rows() == [
        ("1", "a", ONE_AM, "gpu[1-2]", 16),
        ("2", "b", ONE_AM, "gpu[1-2]", 16),
    ]


@pytest.mark.parametrize("name", ["a|b", "a||b|", "a\nb", "a\n\nb|c\nd", '"a', "a|FAILED|x"])
def test_free_text_moves_no_field(read, name):
    reading = read(f"{HEADER}\n1|{name}|{TAIL}\n2|b|{TAIL}\n")
    rows = reading["jobs"].sort("job_id").select("name", "state", "nodes").rows()
    assert rows == [(name, "FAILED", "gpu[1-2]"), ("b", "FAILED", "gpu[1-2]")]
    assert reading.rejects == []


def test_a_row_that_can_be_read_in_two_ways_is_a_reject(read):
    reading = read("JobID|Start|JobName|NodeList|Comment\n1|2025-03-04T01:00:00|a|gpu1|gpu2|b\n")
    assert reading["jobs"].is_empty()
    assert "not certain which of them holds '|'" in reading.rejects[0][1]


def test_two_cut_rows_do_not_make_one(read):
    reading = read(f"{HEADER}\n1|a|FAILED|2025-03-04T01\n2|b|FAILED|2025-03\n3|c|{TAIL}\n")
    assert reading["jobs"]["job_id"].to_list() == ["3"]
    assert [line for line, _ in reading.rejects] == [2, 3]


def test_gpus_are_null_where_the_cluster_records_none(read):
    assert read(PLAIN.replace("gres/gpu=", "cpu="))["jobs"]["gpus"].to_list() == [None, None]


def test_a_run_through_the_repeated_hour_ends_after_its_start(read):
    text = "JobID|Start|End|NodeList\n1|2025-11-02T01:50:00|2025-11-02T01:10:00|gpu1\n"
    start, end = read(text, timezone="America/Los_Angeles")["jobs"]["start_ts", "end_ts"].row(0)
    assert (start.hour, end - start) == (8, timedelta(minutes=20))


@pytest.mark.parametrize(
    "text",
    [
        "JobID|State|Start|End\n1|FAILED|2025-03-04T01:00:00|Unknown\n",
        "JobID           JobName      State \n------------ ---------- ---------- \n1  a  FAILED\n",
    ],
)
def test_output_that_will_not_do_is_refused_with_the_right_command(read, text):
    with pytest.raises(RefusedError, match=r"sacct -a -D -P .*NodeList"):
        read(text)


def runs_in_parsable(text):
    """By counting fields across lines, which is enough where no free text holds the delimiter."""
    delimiter = "|#" if "|#" in text else "|"
    header, *lines = text.splitlines()
    names, pending, runs = header.split(delimiter), "", {}
    for line in lines:
        cells = (pending := pending + line).split(delimiter)
        if len(cells) == len(names):
            row, pending = dict(zip(names, cells, strict=True)), ""
            start, end = (row[name] for name in ("Start", "End"))
            if "." not in row["JobID"]:
                span = datetime.fromisoformat(end) - datetime.fromisoformat(start)
                gpus = int(re.search(r"gres/gpu=(\d+)", row["AllocTRES"])[1])
                runs[row["JobID"], start] = gpus * span.total_seconds()
    return list(runs.values())


def runs_in_json(text):
    return [
        next(each["count"] for each in job["tres"]["allocated"] if each["name"] == "gpu")
        * max(job["time"]["end"] - job["time"]["start"], 0)
        for job in json.loads(text)["jobs"]
    ]


def test_every_run_of_the_public_captures_is_read(read, public_data):
    total = 0
    for path in sorted(public_data.glob("captures/sacct_*/*")):
        text = path.read_text()
        if path.suffix == ".txt" and "NodeList" not in text:
            with pytest.raises(RefusedError, match="without NodeList"):
                read(path)
            continue
        expected = (runs_in_json if path.suffix == ".json" else runs_in_parsable)(text)
        reading = read(path)
        runs = reading["jobs"].unique()
        gpu_seconds = runs["gpus"] * (runs["end_ts"] - runs["start_ts"]).dt.total_seconds()
        assert (sorted(gpu_seconds.fill_null(0)), reading.rejects) == (sorted(expected), [])
        total += sum(expected)
    assert total > 0

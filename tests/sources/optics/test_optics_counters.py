"""Vendors' counters over time, from their files to flaps."""

import json

import pytest

from flapcast.ingest.files import ingest
from flapcast.links.loading import load_history
from flapcast.sources.reader import ReadOptions

NOON = 1740830400


@pytest.fixture
def history(workspace, write):
    def load(text):
        ingest(workspace, [write("counters.txt", text)], ReadOptions())
        return load_history(workspace)

    return load


def link_downed(*counts):
    labels = {"instance": "gpu1:9100", "device": "mlx5_0", "port": "1"}
    series = {
        "metric": {"__name__": "node_infiniband_link_downed_total", **labels},
        "values": [[NOON + 3600 * hour, str(count)] for hour, count in enumerate(counts)],
    }
    return json.dumps({"data": {"resultType": "matrix", "result": [series]}})


def test_the_first_count_is_a_baseline_and_a_fall_is_a_reset(history):
    assert history(link_downed(40, 40, 0, 1)).flaps.height == 1


def test_a_counter_that_is_absent_while_the_link_is_down_is_not_reset(history):
    assert history(link_downed(7, "NaN", 8)).flaps.height == 1


def test_a_counter_stuck_at_its_maximum_says_nothing(history):
    days = history(link_downed(255, 255, 255)).counters.collect()
    assert days["link_downs"].to_list() == [None]


def test_a_clear_of_one_counter_leaves_the_others_running(history):
    rows = [f"{NOON},0xaa,1,500,1000,9", f"{NOON + 3600},0xaa,1,3,2000,9"]
    header = "timestamp,Node_GUID,Port_Number,Symbol_Errors,hist0,Link_Down"
    days = history("\n".join([header, *rows])).counters.collect()
    assert days.select("symbol_errors", "fec_bin_0", "link_downs").rows() == [(3, 1000, 0)]

from datetime import date

import pytest

from flapcast.ingest.files import ingest
from flapcast.ingest.partitions import expire_raw
from flapcast.tables.inputs import OPTICS
from flapcast.tables.rollups import COUNTERS_DAILY, OPTICS_DAILY


def daily(workspace, table, column):
    return workspace.lake.scan(table).sort("day").collect()[column].to_list()


def one_a_day(header, values, first=1):
    rows = (f"2025-03-{day:02} 12:00,a,e1,{value}" for day, value in enumerate(values, first))
    return f"ts,device,port,{header}\n" + "\n".join(rows)


@pytest.mark.parametrize(
    ("readings", "rises"),
    [
        pytest.param([7, 7, 10], [None, 0, 3], id="a first reading is no rise"),
        pytest.param([900, 2], [None, 2], id="reset"),
        pytest.param([2**32 - 3, 4], [None, 7], id="wrap"),
        pytest.param([65530, 65535, 65535], [None, 5, None], id="stuck"),
        pytest.param([5, 2**64 - 1, 6], [None, None, 1], id="all ones for unknown"),
    ],
)
def test_counter_increases(workspace, write, readings, rises):
    ingest(workspace, [write("c.csv", one_a_day("symbol_errors", readings))])
    assert daily(workspace, COUNTERS_DAILY, "symbol_errors") == rises


def test_a_late_day_corrects_the_day_after(workspace, write):
    ingest(workspace, [write("a.csv", one_a_day("retries", [10]))])
    ingest(workspace, [write("c.csv", one_a_day("retries", [17], first=3))])
    assert daily(workspace, COUNTERS_DAILY, "retries") == [None, 7]
    ingest(workspace, [write("b.csv", one_a_day("retries", [12], first=2))])
    assert daily(workspace, COUNTERS_DAILY, "retries") == [None, 2, 5]


def test_an_average_since_a_clear_is_differenced(workspace, write):
    readings = [f"1e-9,{100 * 86400}", f"{200e-9 / 101},{101 * 86400}"]
    ingest(workspace, [write("c.csv", one_a_day("pre_fec_ber,ber_window_s", readings))])
    assert daily(workspace, COUNTERS_DAILY, "ber_mean") == pytest.approx([1e-9, 1e-7], rel=1e-6)


def test_dark_samples_are_counted_and_left_out_of_the_mean(workspace, write):
    rows = "".join(f"2025-03-01 0{h}:00,a,e1,1,{rx}\n" for h, rx in enumerate([-1, -40, -3]))
    ingest(workspace, [write("o.csv", "ts,device,port,lane,rx_power_dbm\n" + rows)])
    assert daily(workspace, OPTICS_DAILY, "rx_mean_dbm") == [-2]
    assert daily(workspace, OPTICS_DAILY, "dark_samples") == [1]


def test_a_late_file_cannot_touch_an_expired_day(workspace, write, caplog):
    ingest(workspace, [write("a.csv", one_a_day("lane,rx_power_dbm", ["1,-1"] * 4))])
    expire_raw(workspace.lake, date(2025, 3, 5), keep_days=2)
    assert workspace.lake.days(OPTICS) == [date(2025, 3, 3), date(2025, 3, 4)]
    late = one_a_day("lane,rx_power_dbm", ["1,-3"] * 4).replace("12:00", "13:00")
    ingest(workspace, [write("late.csv", late)])
    assert daily(workspace, OPTICS_DAILY, "rx_mean_dbm") == [-1, -1, -2, -2]
    assert "2 days were passed over" in caplog.text

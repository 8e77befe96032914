from datetime import date

import pytest

from flapcast.errors import QualityError
from flapcast.ingest.files import forget, ingest
from flapcast.quality.checkpoint import Checkpoint
from flapcast.quality.past_days import failed_days
from flapcast.tables.rollups import OPTICS_DAILY
from tests.quality.test_gate import expecting, judge, optics

LONG_AFTER = date(2025, 12, 1)
REJECTS = optics([8], ports=60, rx=lambda port: 99 if port >= 45 else -2)


def failed(workspace, as_of=LONG_AFTER):
    return {day.day: name for day, name in failed_days(workspace, as_of).items()}


@pytest.fixture
def gap(workspace, write):
    """Good days, without the 8th to the 10th."""
    ingest(workspace, [write("good.csv", optics([*range(1, 8), 11, 12]))])
    return workspace


@pytest.mark.parametrize(
    ("day", "expectation"),
    [
        (optics([8], ports=20), "coverage"),
        (optics([8], bias=""), "bias_ma_null_share"),
        (optics([8], bias=0.06), "bias_ma_range"),
        (REJECTS, "reject_share"),
    ],
    ids=["coverage", "nulls", "range", "rejects"],
)
def test_a_day_that_no_gate_saw_fails_until_it_is_forgotten(gap, write, day, expectation):
    ingest(gap, [bad := write("day.csv", day)])
    assert failed(gap) == {8: expectation}
    assert failed(gap, date(2025, 3, 8)) == {}
    forget(gap, bad)
    assert failed(gap) == {}


def test_milliwatts_fail_for_as_long_as_they_last(gap, write):
    ingest(gap, [write("mw.csv", optics([8, 9, 10], rx=lambda port: 0.5 + port / 200))])
    assert failed(gap) == dict.fromkeys([8, 9, 10], "rx_power_dbm_unit")
    judge(gap, accept=True)
    assert failed(gap) == {}


def test_rejects_outlast_later_days_but_not_a_new_delivery_of_their_own(gap, write):
    ingest(gap, [write("day.csv", REJECTS)])
    with pytest.raises(QualityError):
        judge(gap)
    ingest(gap, [write("next.csv", optics([13]))])
    judge(gap)
    assert failed(gap) == {8: "reject_share"}
    ingest(gap, [write("again.csv", optics([8], ports=60))])
    assert failed(gap) == {}


def test_a_file_corrected_in_place_counts_again(gap, write):
    ingest(gap, [write("day.csv", REJECTS)])
    ingest(gap, [write("day.csv", optics([8], ports=60))])
    assert failed(gap) == {}


def test_accepting_covers_only_the_failures_that_were_listed(gap, write):
    ingest(gap, [write("few.csv", optics([8, 13], ports=20))])
    judge(gap, accept=True)
    assert failed(gap) == {8: "coverage"}
    judge(gap, date(2025, 3, 9), accept=True)
    assert failed(gap) == {}


def test_a_day_that_broke_its_declaration_fails_until_it_is_mended(gap):
    rows = gap.lake.read(OPTICS_DAILY, "2025-03-07")
    gap.lake.write(OPTICS_DAILY, "2025-03-07", rows.vstack(rows.head(1)))
    with pytest.raises(QualityError):
        judge(gap, date(2025, 3, 8))
    assert failed(gap) == {7: "unique_key"}
    gap.lake.write(OPTICS_DAILY, "2025-03-07", rows)
    assert failed(gap) == {}


def test_a_users_expectation_reads_each_day_once(workspace, write, monkeypatch):
    ingest(workspace, [write("a.csv", optics([1, 3])), write("b.csv", optics([2], bias=70))])
    expecting(workspace, "column_values_to_be_between", '{column = "bias_mean_ma", max_value = 65}')
    del workspace.settings
    assert failed(workspace) == {2: "ours"}
    with monkeypatch.context() as patch:
        patch.delattr(Checkpoint, "judge_day")
        assert failed(workspace) == {2: "ours"}
    workspace.settings.quality.expectations["ours"].kwargs["max_value"] = 75
    assert failed(workspace) == {}

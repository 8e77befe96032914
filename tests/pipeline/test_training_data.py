from datetime import date

import polars as pl
import pytest

from flapcast.ingest.files import ingest
from flapcast.links.loading import load_history
from flapcast.models.evaluation import backtest
from flapcast.pipeline import stages

BAD_DAY = date(2025, 3, 9)
NAMED = "keeps 1 day out of training: 2025-03-09 (coverage)"


def optics(days, ports):
    rows = (
        f"2025-03-{day:02} 12:00,sw,e{port},1,{-3 + port / 20 + day % 3 / 50:.3f}"
        for day in days
        for port in ports
    )
    return "\n".join(["ts,device,port,lane,rx_power_dbm", *rows])


@pytest.fixture(autouse=True)
def fleet(workspace, write):
    """On the bad day half of the ports are missing, and a link with only logs flaps."""
    events = """
        ts,device,port,state
        2025-03-01 01:00,logs,e1,up
        2025-03-09 10:00,logs,e1,down
        2025-03-09 10:01,logs,e1,up
        2025-03-18 10:00,sw,e1,down
        2025-03-18 10:01,sw,e1,up
    """
    files = [
        write("most.csv", optics(range(1, 21), range(20))),
        write("rest.csv", optics(set(range(1, 21)) - {9}, range(20, 40))),
        write("events.csv", events),
        write("fans.csv", "ts,device,name,value\n2025-03-09 12:00,sw,fan_rpm,9000"),
    ]
    ingest(workspace, files)


@pytest.fixture
def trained_on(monkeypatch):
    histories = []
    monkeypatch.setattr(
        stages, "train_when_due", lambda history, *_, **__: histories.append(history)
    )
    return histories


def of_bad_day(history):
    """The number of readings and of flaps."""
    flaps = history.flaps.filter(pl.col("down_ts").dt.date() == BAD_DAY)
    readings = (rows.filter(day=BAD_DAY).collect() for rows in (history.optics, history.signals))
    return sum(map(len, readings)), len(flaps)


@pytest.mark.parametrize(
    "command",
    ["run --retrain", "run --accept-quality", "backfill --from 2025-03-10 --to 2025-03-10"],
)
def test_no_command_trains_on_a_failed_day(cli, trained_on, command):
    outcome = cli(*command.split())
    assert outcome.code == 0
    assert NAMED in outcome.err
    assert [of_bad_day(history) for history in trained_on] == [(0, 0)]


def test_a_day_that_failed_its_night_counts_once_it_is_completed(cli, write, trained_on):
    assert cli("run", "--as-of", "2025-03-10").code == 3
    assert cli("run").code == 0
    assert len(cli("sql", "FROM flaps", "--output", "json").rows) == 2
    assert cli("run", write("late.csv", optics([9], range(20, 40)))).code == 0
    assert [of_bad_day(history) for history in trained_on] == [(0, 0), (41, 1)]


def test_an_accepted_day_is_trained_on(cli, trained_on):
    assert cli("run", "--as-of", "2025-03-10", "--accept-quality").code == 0
    assert [of_bad_day(history) for history in trained_on] == [(21, 1)]


def test_the_backtest_replays_the_same(cli, monkeypatch):
    replayed, replay = [], backtest.replay
    monkeypatch.setattr(backtest, "replay", lambda *given: replayed.append(given) or replay(*given))
    outcome = cli("backtest")
    assert outcome.code == 0
    assert NAMED in outcome.err
    assert [of_bad_day(history) for history, _ in replayed] == [(0, 0)]


def test_a_day_left_out_is_no_clean_day_even_where_silence_is_healthy(workspace):
    history = load_history(workspace).without_days(frozenset([BAD_DAY]))
    examples, _ = backtest.past_examples(history, workspace.settings)
    link = history.links["link_id"].index_of("logs:e1")
    first = examples.filter(link=link).sort("cutoff").row(0, named=True)
    assert (first["flap_in"], first["seen_7"]) == (float("inf"), pytest.approx(6 / 7))

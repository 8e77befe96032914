"""Whole nights on a fleet without faults, whose collector misbehaves in random ways."""

import random
from datetime import date

import polars as pl
import pytest

from flapcast.enums import REPAIRS
from flapcast.ingest.files import ingest
from flapcast.pipeline import stages
from flapcast.publish.results import result_tables
from flapcast.simulate.collector import ZONE, Collector
from flapcast.simulate.dirt import FORMS
from flapcast.simulate.fleet import Fleet
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

DAYS = 8


def dirty_night(root, seed, forms):
    fleet = Fleet(seed, links=24, start=date(2025, 10, 28), fault_scale=0)
    collector, workspace = Collector(fleet, seed, DAYS - 3, forms, episodes=1), Workspace(root)
    workspace.create()
    for _ in range(DAYS):
        collector.write_day(workspace.inbox)
    ingest(workspace, (), ReadOptions(timezone=ZONE))
    history = stages.load_history(workspace, fleet.today)
    scores = stages.score(
        workspace, history, stages.Trained(fleet.today, workspace.models, None), map
    )
    jobs = stages.assess_jobs(workspace, history)
    results = history, scores, stages.recommend(workspace, history, scores, jobs)
    return result_tables(*(each.value for each in results), {}), collector.planted()


@pytest.mark.parametrize("seed", range(8))
def test_dirt_gives_no_quarantine_and_no_repair(tmp_path, seed):
    forms = FORMS if seed < 2 else random.Random(seed).sample(FORMS, 9)
    tables, planted = dirty_night(tmp_path, seed, forms)
    wrong = (pl.col("action") == "quarantine") | pl.col("repair").is_in(REPAIRS)
    assert tables["recommendations"].filter(wrong)["reasons"].to_list() == []
    assert set(tables["data_warnings"]["kind"]) & set(planted["kind"])


def test_a_clean_fleet_gets_no_warning(tmp_path):
    tables, planted = dirty_night(tmp_path, 0, ())
    assert (len(planted), tables["data_warnings"]["detail"].to_list()) == (0, [])


def test_warnings_reach_status_the_report_and_the_metrics(cli, workspace, write):
    rows = "".join(f"2025-03-01 0{hour}:00,leaf7,e1,{n}\n" for hour, n in enumerate([40, 0, 40]))
    assert cli("run", write("c.csv", "ts,device,port,link_downs\n" + rows)).code == 0
    report = workspace.reports(date(2025, 3, 2)) / "report.html"
    assert "left its level and came back" in report.read_text()
    assert "leaf7:e1" in cli("status", "-o", "csv").out
    [metrics] = workspace.root.rglob("*.prom")
    assert 'flapcast_data_warnings{kind="counter_glitch"} 1' in metrics.read_text()


def test_one_device_that_boots_in_1970_does_not_stop_the_night(cli, write):
    rows = [f"2025-03-01 0{hour}:00,sw{n},e1,-2" for n in range(8) for hour in range(9)]
    rows += [f"1970-01-01 0{hour}:00,late,e1,-2" for hour in range(9)]
    assert (
        cli("run", write("o.csv", "\n".join(["ts,device,port,rx_power_dbm", *rows, ""]))).code == 0
    )
    found = cli("sql", "SELECT device, kind FROM data_warnings", "-o", "json").rows
    assert found == [{"device": "late", "kind": "wrong_clock"}]

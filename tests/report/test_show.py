import csv
import json

import pytest
from click.testing import CliRunner

import flapcast
from flapcast.cli.lookups import show
from flapcast.errors import UsageError


def shown(workspace, *arguments):
    arguments = [*arguments, "-w", str(workspace.root)]
    return CliRunner().invoke(show, arguments, catch_exceptions=False).stdout


def rows(workspace, name):
    return json.loads(shown(workspace, name, "--output", "json"))


@pytest.mark.parametrize(
    "name", ["calm", " CALM ", "spine1:swp3", "leaf1.example.net:Ethernet1/1", "LEAF1:Et1/1"]
)
def test_a_link_is_found_by_any_of_its_names(logged_fleet, name):
    assert [row["link_id"] for row in rows(logged_fleet, name)] == ["calm"]


def test_a_serial_finds_the_link_that_it_was_last_in(demo_fleet):
    module = flapcast.table(demo_fleet.root, "module_history").sort("first_ts").row(-1, named=True)
    [row] = rows(demo_fleet, module["serial"])
    assert row["link_id"] == module["link_id"]
    assert module["serial"] in [module["serial"] for module in row["modules"]]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("clam", "Did you mean 'calm'"),
        ("spine1:swq3", "Did you mean 'spine1:swp3'"),
        ("spine1", "It is a device"),
        ("' OR 1=1 --", "Give a link_id"),
    ],
)
def test_a_wrong_name_gets_a_hint(logged_fleet, name, hint):
    with pytest.raises(UsageError, match=hint):
        shown(logged_fleet, name)


def test_history_and_flaps_by_day(logged_fleet):
    text = shown(logged_fleet, "script", "--days", "14")
    assert "·▅▅▅·▅·······█" in text
    assert "2026-03-20 12:01:00  flap, down for 9 s" in text
    assert "planned outage (shut by command), down for 10 min" in shown(logged_fleet, "calm")


def test_json_agrees_with_the_published_tables(demo_fleet):
    worst = flapcast.table(demo_fleet.root, "risk").row(0, named=True)
    [row] = rows(demo_fleet, worst["link_id"])
    assert (row["status"], row["p_flap_7d"]) == (worst["status"], worst["p_flap_7d"])
    lane = next(each for each in row["signals"] if each["signal"] == "rx_dbm")
    days = flapcast.query(
        demo_fleet.root,
        "SELECT day::TEXT, rx_mean_dbm FROM optics_daily WHERE (link_id, side, lane) = (?, ?, ?)",
        [worst["link_id"], lane["side"], lane["lane"]],
    )
    assert lane["values"] == dict(days.rows())


def test_names_stay_text_in_the_terminal(logged_fleet):
    assert "<script>alert(1)</script>:Ethernet1/1" in shown(logged_fleet, "script")
    assert r"\x1b[2J[bold]leaf:Ethernet1/1" in shown(logged_fleet, "escape")


def test_names_are_no_formulas_in_csv(logged_fleet, report_of):
    folder = report_of(logged_fleet).parent
    for text in (
        shown(logged_fleet, "spine1:swp1", "--output", "csv"),
        (folder / "risk.csv").read_text(encoding="utf-8"),
        (folder / "recommendations.csv").read_text(encoding="utf-8"),
    ):
        cells = [cell for row in csv.reader(text.splitlines()) for cell in row]
        assert "'=cmd|' /C calc'!A0" in cells
        assert not [cell for cell in cells if cell.startswith("=")]

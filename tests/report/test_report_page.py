import re
from datetime import date

import pytest
from markupsafe import Markup

from flapcast.publish.report import page


def words_of(report, section=None):
    html = report.read_text(encoding="utf-8")
    if section:
        html = re.search(rf'<(\w+)[^>]* id="{section}">.*?</\1>', html, re.DOTALL)[0]
    return Markup(re.sub(r"<(style|script)\b.*?</\1>", "", html, flags=re.DOTALL)).striptags()


def test_the_demo_says_that_it_is_simulated(demo_fleet, logged_fleet, report_of):
    assert "Simulated fleet" in words_of(report_of(demo_fleet))
    assert "imulated" not in words_of(report_of(logged_fleet))


def test_the_same_database_gives_the_same_bytes(demo_fleet, tmp_path):
    first, second = tmp_path / "first.html", tmp_path / "second.html"
    for target in (first, second):
        page.write_report(demo_fleet, target)
    assert first.read_bytes() == second.read_bytes()


def test_logs_alone_give_flaps_and_say_what_is_missing(logged_fleet, report_of, stories_in):
    report = report_of(logged_fleet)
    assert "Stale data" in words_of(report, "briefing")
    assert "New or worse since 11 Mar" in words_of(report, "changes")
    assert "75% of 4 links" in words_of(report, "fleet")
    assert "No source has given BER" in words_of(report, "fleet")
    for story in stories_in(report):
        assert story["charts"]["flaps"]
        assert story["charts"]["directions"] == [{"caption": "", "panels": []}]


def test_held_advice_comes_with_its_guard_s_reason(logged_fleet, report_of):
    report = report_of(logged_fleet)
    assert "escape held by snooze: snoozed until 2026-04-01" in words_of(report, "held")
    assert "escape at" not in words_of(report, "to-do")
    assert "Repair script at" in words_of(report, "to-do")


def test_predictions_are_judged_by_the_week_after(logged_fleet, report_of):
    record = words_of(report_of(logged_fleet), "record")
    assert re.search(r"(at risk|watch) 3 100% ok 1 0%", record)
    assert "over 1 night" in record


def test_nothing_wrong_is_said_plainly(night, tmp_path, report_of):
    readings = (f"2026-03-{day:02},leaf1,swp1,1,-1.5,0" for day in range(1, 11))
    optics = tmp_path / "optics.csv"
    optics.write_text("\n".join(["ts,device,port,lane,rx_power_dbm,pre_fec_ber", *readings]))
    text = words_of(report_of(night(tmp_path, optics)))
    for phrase in ("No link is down or at risk", "Nothing to do", "100% of 1 link under 1e-9"):
        assert phrase in text


@pytest.mark.parametrize(
    ("rows", "headline"),
    [
        ("ts,device,port,state\n2026-03-05,leaf1,swp1,down", "No links yet"),
        ("a_device,a_port,z_device,z_port\nleaf1,swp1,spine1,swp1", "Nothing is reporting"),
    ],
)
def test_a_night_before_any_observation(night, tmp_path, report_of, rows, headline):
    (tmp_path / "rows.csv").write_text(rows)
    text = words_of(report_of(night(tmp_path, tmp_path / "rows.csv", as_of=date(2026, 3, 1))))
    assert headline in text
    assert "no observation before this day" in text

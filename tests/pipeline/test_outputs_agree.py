"""The advice, the reasons, the tickets and the report rest on the same facts."""

from datetime import UTC, date, datetime, timedelta

import pytest

import flapcast
from tests.policy.bench import clos

MARCH_1 = datetime(2026, 3, 1, tzinfo=UTC)
PORT = "leaf0,u0"


def flaps(*hours):
    falls = (MARCH_1 + timedelta(hours=hour) for hour in hours)
    return [
        f"{fell + timedelta(seconds=late)},{PORT},{state}"
        for fell in falls
        for late, state in ((0, "down"), (5, "up"))
    ]


@pytest.fixture
def run(workspace, write):
    """A night as of this day of March, on a small fabric and these further events."""
    ends = [",".join(list(link.values())[1:5]) for link in clos(2, 4, 2)]
    links = write("links.csv", "\n".join(["a_device,a_port,z_device,z_port", *ends]))

    def night(day, events=(), *files):
        log = write(f"log{day}.csv", "\n".join(["ts,device,port,state", *events]))
        logs = [log] if events else []
        flapcast.run(workspace.root, links, *logs, *files, as_of=date(2026, 3, day))
        return flapcast.table(workspace.root, "recommendations").rows(named=True)

    return night


def test_a_quarantine_does_not_return_after_a_night_without_advice(run, write):
    [advice] = run(2, flaps(*(12 + minute / 60 for minute in range(8))))
    assert advice["action"] == "quarantine"
    cleaned = write("actions.csv", f"ts,device,port,action\n2026-03-02 09:00,{PORT},clean")
    assert run(14, (), cleaned) == []
    [advice] = run(15, flaps(13 * 24 + 12))
    assert advice["action"] == "watch"


def test_flaps_either_side_of_midnight_are_one_episode(run, workspace):
    [advice] = run(3, flaps(23 + 5 / 6, 24 + 1 / 6))
    assert "2 unplanned flaps in 1 episode within 7 days" in advice["reasons"]
    assert flapcast.table(workspace.root, "flaps")["episode_id"].n_unique() == 1


def test_a_module_pulled_and_put_back_counts_as_reseated(run, cli):
    pulled = [f"2026-03-01 20:00,{PORT},module_removed", f"2026-03-01 20:05,{PORT},up"]
    assert all(row["repair"] is None for row in run(2, [*flaps(2, 4, 6, 8), *pulled]))
    [advice] = run(3, flaps(26, 28, 30, 32))
    assert advice["repair"] == "replace_module"
    assert "repaired or reseated 1 day ago" in advice["reasons"]
    assert "reseating at leaf0:u0 on 2026-03-01 did not cure it" in advice["reasons"]
    [story] = cli("show", "leaf0:u0", "-o", "json").rows
    assert [(row["repair"], row["flapped_again"]) for row in story["repairs"]] == [("reseat", True)]


def test_a_semicolon_in_a_name_splits_no_reason(run, workspace, write, cli):
    rows = [f"2026-03-{day:02} 12:00,sw; row 2,e1,1,{-2 - 0.5 * day}" for day in range(1, 15)]
    run(15, (), write("optics.csv", "\n".join(["ts,device,port,lane,rx_power_dbm", *rows])))
    [body] = flapcast.table(workspace.root, "tickets")["body"]
    assert "\n- sw; row 2:e1 lane 1 Rx fell" in body
    assert "sw; row 2:e1 lane 1 Rx fell" in cli("show", "sw; row 2:e1").out
    assert "sw; row 2:e1 lane 1 Rx fell" in cli("top").out


def test_a_link_that_is_down_says_so_once(run, workspace, cli):
    [advice] = run(2, flaps(12)[:1])
    [body] = flapcast.table(workspace.root, "tickets")["body"]
    for text in (advice["reasons"], body, cli("show", "leaf0:u0").out):
        assert text.count("down since") == 1


def test_old_optics_are_stale_beside_a_fresh_log(workspace, write, cli):
    now = datetime.now(UTC)
    old, fresh = now - timedelta(days=10, hours=1), now - timedelta(hours=1)
    optics = write("optics.csv", f"ts,device,port,lane,rx_power_dbm\n{old},{PORT},1,-2")
    outcome = cli("run", optics, write("log.csv", f"ts,device,port,state\n{fresh},{PORT},up"))
    [report] = workspace.data.glob("reports/*/report.html")
    for text in (outcome.err, report.read_text(), cli("top").err, cli("show", "leaf0:u0").err):
        assert "the newest optics row is 10 days old" in text
    states = {row["subject"]: row["state"] for row in cli("status", "-o", "json").rows}
    assert (states["optics"], states["events"]) == ("stale", "ok")

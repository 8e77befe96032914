"""A device's restarts are no flaps of its links, and may earn it one ticket."""

import pytest

import flapcast

PORTS = range(1, 7)


@pytest.fixture
def night_after(night, write, workspace):
    """A night after the switch `sw` was down from noon of some days, for some minutes."""

    def run(days, minutes=4, *more):
        links = "".join(f"sw,e{port},gpu{port},eth0\n" for port in PORTS)
        events = "".join(
            f"2025-03-0{day} {ts},gpu{port},eth0,{state}\n"
            for day in days
            for port in PORTS
            for ts, state in (("12:00", "down"), (f"{12 + minutes // 60}:{minutes % 60:02}", "up"))
        )
        night(
            workspace.root,
            write("links.csv", "a_device,a_port,z_device,z_port\n" + links),
            write("events.csv", "ts,device,port,state\n" + events),
            *more,
        )
        assert set(flapcast.table(workspace.root, "flaps")["planned"]) == {True}
        return flapcast.table(workspace.root, "tickets")

    return run


@pytest.mark.parametrize(("days", "minutes"), [([2, 4, 6], 4), ([6], 90)])
def test_three_restarts_or_a_long_one_get_one_ticket(night_after, days, minutes):
    [ticket] = night_after(days, minutes).rows(named=True)
    assert (ticket["suspect_device"], ticket["repair"]) == ("sw", "investigate")
    assert "no maintenance window" in ticket["body"]


def test_two_brief_restarts_get_none(night_after):
    assert night_after([2, 6]).is_empty()


def test_announced_restarts_get_none(night_after, write):
    window = write("m.csv", "start_ts,end_ts,device\n2025-03-01 00:00,2025-03-07 00:00,sw\n")
    assert night_after([2, 4, 6], 4, window).is_empty()

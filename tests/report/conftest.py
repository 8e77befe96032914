from datetime import date, datetime, timedelta

import pytest

from flapcast.simulate.files import write_days
from flapcast.simulate.fleet import Fleet
from flapcast.storage.workspace import Workspace

SCRIPT = "<script>alert(1)</script>"
FORMULA = "=cmd|' /C calc'!A0"
ESCAPE = "\x1b[2J[bold]leaf"


@pytest.fixture(scope="session")
def demo_fleet(tmp_path_factory, night):
    """The demo's fleet, with fewer links and days."""
    workspace = Workspace(tmp_path_factory.mktemp("demo"))
    workspace.create()
    workspace.simulated_mark.touch()
    write_days(Fleet(7, links=24, samples_per_day=2, fault_scale=4), 20, workspace.inbox)
    return night(workspace.root)


@pytest.fixture(scope="session")
def logged_fleet(tmp_path_factory, night):
    """Logs of four links from 1 to 21 March, scored on the 11th and the 21st.

    Each of three awkwardly named links flaps at noon on the 8th, 9th, 10th, 12th and 20th, and
    once more a minute after the last. `escape` is snoozed, and `calm` only ever shut by command.
    """
    root = tmp_path_factory.mktemp("logs")
    devices = {"script": SCRIPT, FORMULA: FORMULA, "escape": ESCAPE, "calm": "leaf1.example.net"}
    inventory = [
        f"{link},{device},Ethernet1/1,spine1,swp{n}"
        for n, (link, device) in enumerate(devices.items())
    ]
    falls = [datetime(2026, 3, day, 12) for day in (8, 9, 10, 12, 20)]  # noqa: DTZ001
    events = [
        f"{fall + timedelta(seconds=after_s)},{device},Ethernet1/1,{state}"
        for device in (SCRIPT, FORMULA, ESCAPE)
        for fall in (*falls, falls[-1] + timedelta(minutes=1))
        for after_s, state in ((0, "down"), (9, "up"))
    ] + [
        "2026-03-01 00:00:00,leaf1.example.net,Ethernet1/1,admin_down",
        "2026-03-01 00:10:00,leaf1.example.net,Ethernet1/1,up",
        "2026-03-20 23:59:59,leaf1.example.net,Ethernet1/1,up",
    ]
    files = root / "links.csv", root / "events.csv", root / "actions.csv"
    files[0].write_text("\n".join(["link_id,a_device,a_port,z_device,z_port", *inventory]))
    files[1].write_text("\n".join(["ts,device,port,state", *events]))
    files[2].write_text("ts,device,port,action,until_ts\n2026-03-19,spine1,swp2,snooze,2026-04-01")
    night(root, *files, as_of=date(2026, 3, 11))
    return night(root)


@pytest.fixture(scope="session")
def report_of():
    return lambda workspace: max((workspace.data / "reports").glob("*/report.html"))

import base64
import gzip
import json
import re
import shutil
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from flapcast.simulate.files import write_days, write_parquet
from flapcast.simulate.fleet import Fleet
from flapcast.storage.workspace import Workspace

SCRIPT = "<script>alert(1)</script>"
FORMULA = "=cmd|' /C calc'!A0"
ESCAPE = "\x1b[2J[bold]leaf"
HOSTILE = '"></script><img src=x onerror=alert(1)>&#&q='
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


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


@pytest.fixture(scope="session")
def stories_in():
    def unpack(report):
        packs = re.findall(r'class="packed-stories">([^<]*)', report.read_text(encoding="utf-8"))
        texts = (gzip.decompress(base64.b64decode(pack)) for pack in packs)
        stories = (story for text in texts for story in zip(*json.loads(text), strict=True))
        return [{"html": html, "charts": charts} for html, charts in stories]

    return unpack


@pytest.fixture(scope="session")
def troubled_fleet(tmp_path_factory, night):
    """Simulated, stale, published despite its gate, and with hostile names in every place.

    Links 1, 17 and 33 are heavy flappers on hosts 1 to 3, and held by the budget. Link 2 is
    down, link 4 is in quarantine, and nothing reports on `mute`. Spine 2's rack is not known.
    """
    root = tmp_path_factory.mktemp("troubled")
    fleet = Fleet(5, links=128, samples_per_day=2, fault_scale=3)
    days = [fleet.step() for _ in range(24)]
    tables = {name: pl.concat(day[name] for day in days) for name in ("optics", "events")}
    mute = {"link_id": "mute", "a_device": "x", "a_port": "1", "z_device": "y", "z_port": "1"}
    links = pl.concat([fleet.inventory(), pl.DataFrame(mute)], how="diagonal")
    tables["links"] = links.with_columns(
        z_rack=pl.when(pl.col("z_device") != "spine02").then("z_rack")
    )
    names = {name: name + HOSTILE for name in ("leaf01", "link-0002", "rack01", "pod1", "C0002")}
    names |= {name: name + HOSTILE for name in ("Auralux", "AX-400DR4")}
    (inputs := root / "inputs").mkdir()
    for name, rows in tables.items():
        hostile = rows.with_columns(pl.col(pl.String).replace(names))
        if "serial" in rows:
            hostile = hostile.with_columns(pl.col("serial").str.replace("^AX", f"AX{HOSTILE}"))
        write_parquet([hostile], inputs / f"{name}.parquet")
    flaps = [
        f"2026-01-{day} 0{host}:00:0{second},gpu00{host},eth0,{state}"
        for host in (1, 2, 3)
        for day in range(19, 25)
        for second, state in ((0, "down"), (9, "up"))
    ]
    down = "2026-01-24 20:00:00,spine01,Ethernet1/1,down"
    (inputs / "log.csv").write_text("\n".join(["ts,device,port,state", *flaps, down]))
    (inputs / "marks.csv").write_text(
        "ts,device,port,action,note\n2026-01-24,leaf02,Ethernet33/1,quarantine,drained"
    )
    junk = ["2026-01-24,leaf03,Ethernet1/1,1", *["2026-01-24,,,1"] * 200]
    (inputs / "junk.csv").write_text("\n".join(["ts,device,port,link_downs", *junk]))
    (root / "flapcast.toml").write_text("[policy]\nmax_new_tickets = 20\nbreaker_pct = 90")
    return night(root, inputs, accept_quality=True)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser, report_of):
    """Open a page, or a workspace's report. Any request, error or dialog then fails the test."""
    faults = []

    def open_page(what, address="", **device):
        url = (report_of(what) if isinstance(what, Workspace) else what).as_uri()
        page = browser.new_page(offline=True, **device)
        page.on(
            "request", lambda request: request.url.startswith(url) or faults.append(request.url)
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(url + address)
        if device.get("java_script_enabled", True) and page.locator("#filters").count():
            page.wait_for_selector("#filters output:not(:empty)", state="attached")
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []

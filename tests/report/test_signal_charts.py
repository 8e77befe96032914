import json

import polars as pl
import pytest
from click.testing import CliRunner

import flapcast
from flapcast.cli.lookups import show

NAME = "<b>[red]fan'; --"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, night):
    """Twenty days of one link that is down. Only its fan and its supply fall."""
    root = tmp_path_factory.mktemp("signals")
    optics, signals = [], []
    for day in range(1, 21):
        ts, late = f"2026-03-{day:02}T06:00:00Z", day > 15
        readings = {"rx_power_dbm": -2 - day / 100, "voltage_v": 3.3 - 0.25 * late, "crc": 50 * day}
        optics.append({"ts": ts, "device": "leaf1", "port": "Ethernet1", **readings})
        named = [("SPINE1", "PSU1", NAME, 9000 + day % 2 - 4000 * late)]
        named += [("leaf1", "Et1", f"noise{n:02}", day % 2) for n in range(20)]
        signals += [(ts, *each) for each in named]
    pl.DataFrame(optics).write_csv(root / "optics.csv")
    columns = ["ts", "device", "port", "name", "value"]
    pl.DataFrame(signals, columns, orient="row").write_csv(root / "signals.csv")
    (root / "links.csv").write_text(
        "link_id,a_device,a_port,z_device,z_port\nup,leaf1,Ethernet1,spine1,Ethernet9\n"
    )
    (root / "events.csv").write_text("ts,device,port,state\n2026-03-20,leaf1,Ethernet1,down\n")
    return night(root / "workspace", *root.glob("*.csv"))


def shown(fleet, *arguments):
    return CliRunner().invoke(show, ["up", "-w", str(fleet.root), *arguments]).stdout


def test_the_view_gives_a_port_s_signals_their_link(fleet):
    sql = "SELECT DISTINCT port, link_id, side FROM signals_daily ORDER BY ALL"
    expected = [("Et1", "up", "a"), ("Ethernet1", "up", "a"), ("PSU1", None, None)]
    assert flapcast.query(fleet.root, sql).rows() == expected


def test_show_puts_voltage_first_and_then_what_moved_most(fleet):
    voltage, fan, *rest = shown(fleet).partition("Other signals")[2].splitlines()[1:]
    assert voltage.startswith("Supply voltage, A")
    assert voltage.split()[-4:] == ["3.30", "V", "3.05", "V"]
    assert fan.startswith(f"{NAME} PSU1, Z device")
    assert "7 more moved less; --output json gives all" in rest


def test_a_counter_is_shown_as_its_daily_rise(fleet):
    [row] = json.loads(shown(fleet, "--output", "json"))
    [counter] = [each for each in row["other_signals"] if each["per_day"]]
    assert (counter["signal"], set(counter["values"].values())) == ("crc", {50})


def test_the_report_draws_every_signal_and_keeps_names_text(fleet, report_of, stories_in):
    [page] = [story["html"] for story in stories_in(report_of(fleet))]
    assert page.count('preserveAspectRatio="none"') == 23
    assert "<td>&lt;b&gt;[red]fan&#39;; -- PSU1" in page
    assert NAME not in page

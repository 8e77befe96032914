from datetime import date

import polars as pl
import pytest

from flapcast.ingest.files import forget, ingest
from flapcast.ingest.recovery import check_workspace
from flapcast.links.loading import load_history
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import SIGNALS
from flapcast.tables.rollups import SIGNALS_DAILY

LINK = ["leaf1,Ethernet1,spine1,Ethernet9"]
OPTICS = ["@01T06:00:00Z,leaf1,Ethernet1,1,-2,S1"]


def rows(history, *columns):
    return sorted(history.signals.select(columns).collect().rows(), key=repr)


def test_a_day_is_rolled_up_in_the_order_of_time(history_of):
    readings = [f"@01T{hour:02}:00:00Z,leaf1,,,fan,{n}" for hour, n in ((9, 2), (3, 1), (6, 6))]
    [row] = history_of(links=LINK, optics=OPTICS, signals=readings).signals.collect().to_dicts()
    assert (row["samples"], row["first_ts"].hour, row["last_ts"].hour) == (3, 3, 9)
    assert [row[f"value_{n}"] for n in ("mean", "min", "max", "last")] == [3, 1, 6, 2]
    assert row["value_sd"] == pytest.approx(7**0.5)


def test_signals_find_their_link_or_device_and_make_no_link(history_of):
    history = history_of(
        links=LINK,
        optics=OPTICS,
        aliases=["10.0.0.9,,spine1,"],
        signals=[
            "@01T06:00:00Z,LEAF1,Et1,2,eye,1",
            "@01T06:00:00Z,10.0.0.9,Ethernet9,,load,2",
            "@01T06:00:00Z,leaf1.example.net,,,fan,3",
            "@01T06:00:00Z,leaf1,PSU1,,watts,4",
            "@01T06:00:00Z,pdu7,,,amps,5",
        ],
    )
    [link] = history.links["link_id"]
    assert rows(history, "name", "device", "port", "lane", "link_id", "side") == [
        ("eye", "leaf1", "Ethernet1", 2, link, "a"),
        ("fan", "leaf1", None, None, None, None),
        ("load", "spine1", "Ethernet9", None, link, "z"),
        ("watts PSU1", "leaf1", None, None, None, None),
    ]
    assert history.signal_names == ("eye", "fan", "load", "watts PSU1")


def test_of_two_spellings_the_fuller_one_stands(history_of):
    signals = ["@01T06:00:00Z,leaf1,,,fan,1", *(f"@01T0{h}:00:00Z,LEAF1,,,fan,7" for h in (1, 2))]
    history = history_of(links=LINK, optics=OPTICS, signals=signals)
    assert rows(history, "device", "value_mean") == [("leaf1", 7)]


def test_signals_observe_no_link_and_move_no_day(history_of):
    signals = [f"@0{day}T06:00:00Z,leaf2,Ethernet1,,load,{day}" for day in (1, 2, 9)]
    links = [*LINK, "leaf2,Ethernet1,spine1,Ethernet8"]
    history = history_of(links=links, optics=OPTICS, signals=signals)
    assert history.as_of == date(2025, 3, 2)
    assert history.links.sort("a_device")["observed"].to_list() == [True, False]
    assert rows(history, "value_last") == [(1,)]


@pytest.mark.parametrize(
    ("settings", "used", "left_out"),
    [
        ("max_names = 1", ("wide",), "narrow, constant"),
        ("max_names = 2\nprefer = ['constant']", ("constant", "wide"), "narrow"),
        ("max_names = 2\nignore = ['wide']", ("constant", "narrow"), None),
    ],
)
def test_past_the_limit_a_warning_names_the_rest(history_of, workspace, settings, used, left_out):
    readings = {"constant": (5, 5), "wide": (1, 2), "narrow": (1, 2)}
    signals = [
        f"@01T0{hour}:00:00Z,{device},,,{name},{value}"
        for name, values in readings.items()
        for hour, value in enumerate(values)
        for device in ("leaf1", "spine1")[: 1 if name == "narrow" else 2]
    ]
    history_of(links=LINK, optics=OPTICS, signals=signals)
    (workspace.root / "flapcast.toml").write_text(f"[signals]\n{settings}")
    history = load_history(Workspace(workspace.root))
    assert history.signal_names == used
    assert {name for (name,) in rows(history, "name")} == set(used)
    details = history.warnings.filter(kind="too_many_signals")["detail"]
    assert [f"used: {left_out}. " in each for each in details] == [True] * bool(left_out)


def test_a_new_version_overrides_and_forgetting_removes(workspace, write):
    for value in (9, 4):
        file = write("fans.csv", f"ts,device,name,value\n2025-03-01T06:00:00Z,leaf1,fan,{value}\n")
        ingest(workspace, [file])
    assert workspace.lake.scan(SIGNALS_DAILY).collect()["value_max"].to_list() == [4]
    forget(workspace, file)
    assert not workspace.lake.files(SIGNALS) + workspace.lake.files(SIGNALS_DAILY)


def test_a_date_code_stays_text_up_to_the_ends(workspace, tmp_path):
    row = {"ts": "2025-03-01T06:00:00Z", "device": "leaf1", "port": "1", "serial": "S1"}
    pl.DataFrame([row | {"bias_ma": 7, "date_code": 240115.0}]).write_csv(tmp_path / "o.csv")
    ingest(workspace, [tmp_path / "o.csv"])
    assert load_history(workspace).ends["date_code"].to_list() == ["240115"]


def test_a_lost_rollup_is_rebuilt(history_of, workspace):
    history_of(links=LINK, optics=OPTICS, signals=["@01T06:00:00Z,leaf1,,,fan,3"])
    workspace.lake.drop(SIGNALS_DAILY, date(2025, 3, 1))
    check_workspace(workspace)
    assert rows(load_history(workspace), "value_mean") == [(3,)]


def test_a_poll_that_was_not_answered_takes_its_voltage_with_it(workspace, write):
    text = """
        ts,device,port,rx_power_dbm,tx_power_dbm,bias_ma,voltage_v,snr_db
        2025-03-01T01:00:00Z,leaf1,1,-2,1,50,3.2,20
        2025-03-01T02:00:00Z,leaf1,1,0,0,0,0,0
        2025-03-01T03:00:00Z,leaf1,1,-2,2,52,3.4,23
        """
    ingest(workspace, [write("optics.csv", text)])
    [row] = load_history(workspace).optics.collect().to_dicts()
    assert (row["voltage_mean_v"], row["voltage_min_v"]) == pytest.approx((3.3, 3.2))
    spreads = [row[name] for name in ("voltage_sd_v", "tx_sd_db", "bias_sd_ma", "snr_sd_db")]
    assert spreads == pytest.approx([gap / 2**0.5 for gap in (0.2, 1, 2, 3)])

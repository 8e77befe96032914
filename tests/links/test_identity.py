import shutil
from datetime import date

import pytest

from flapcast.ingest.files import ingest
from flapcast.links.loading import load_history
from flapcast.links.spelling import device_keys, port_key
from flapcast.tables.rollups import OPTICS_DAILY


def fall(port, day="01"):
    return [f"@{day} 10:00:00,{port},down", f"@{day} 10:00:05,{port},up"]


@pytest.mark.parametrize(
    ("cabled", "logged", "joins"),
    [
        ("leaf1,Ethernet3/1", "leaf1,Et3/1", True),
        ("leaf1,Ethernet3/1", "LEAF1.dc1.example.com,Ethernet3/1", True),
        ("leaf1,HundredGigE0/0/0/8", "leaf1,Hu0/0/0/8", True),
        ("leaf1,et-0/0/1", "leaf1,et-0/0/1.0", True),
        ("0x0002c90300a1b2c3,1", "0x2c90300a1b2c3,1", True),
        ("leaf1,7", "leaf1,7.0", True),
        ("gpu1,Ethernet0", "gpu1,eth0", False),
        ("10.0.0.1,e1", "10.0.0.2,e1", False),
    ],
)
def test_spellings(history_of, cabled, logged, joins):
    history = history_of(links=[f"{cabled},spine,e9"], events=fall(logged))
    assert len(history.links) == (1 if joins else 2)
    assert ("spine" in history.flaps["link_id"][0]) == joins


def test_a_port_stored_as_a_float_joins_its_number():
    assert port_key("7.0") == port_key("7") != port_key("7.1")


def test_an_accent_typed_apart_names_the_same_device():
    assert set(device_keys(["z\u00fcrich1", "zu\u0308rich1"]).values()) == {"z\u00fcrich1"}


def test_a_short_name_that_fits_two_hosts_joins_neither(history_of):
    links = ["leaf1.east,e1,spine,e1", "leaf1.west,e1,spine,e2"]
    assert history_of(links=links, events=fall("leaf1,e1")).flaps["link_id"][0] == "leaf1:e1"


def test_an_inventory_and_aliases_that_come_late_join_the_history(history_of):
    assert history_of(events=fall("sw-7,p1")).flaps["link_id"].to_list() == ["sw-7:p1"]
    history = history_of(links=["z,e9,a,e1"], aliases=["sw-7,p1,a,e1"])
    assert history.links["link_id"].to_list() == ["a:e1--z:e9"]
    assert history.flaps["link_id"].to_list() == ["a:e1--z:e9"]


def test_a_later_claim_closes_a_link(history_of):
    history_of(links=["a,e1,old,e1"], events=fall("a,e1") + fall("a,e1", day="09"))
    history = history_of(cabling=["a,e1,new,e1,@05 00:00:00,"])
    assert history.links["link_id"].to_list() == ["a:e1--new:e1"]
    assert history.flaps.sort("down_ts")["link_id"].to_list() == ["a:e1--old:e1", "a:e1--new:e1"]
    assert history_of(date(2025, 3, 4)).links["link_id"].to_list() == ["a:e1--old:e1"]


def test_absence_retires_nothing_and_null_overwrites_nothing(history_of):
    history_of(cabling=["a,e1,z,e1,,pod1", "a,e2,z,e2,,pod1"], events=fall("a,e1"))
    assert history_of(cabling=["z,e1,a,e1,,"]).links["pod"].to_list() == ["pod1", "pod1"]


def test_racks_follow_their_ends_when_rows_give_them_the_other_way_round(workspace, write):
    def after(name, row):
        ingest(workspace, [write(name, f"a_device,a_port,z_device,z_port,role,rack,z_rack\n{row}")])
        return load_history(workspace).links.select("a_device", "rack", "z_rack").row(0)

    assert after("first.csv", "leaf,e1,node,e1,,net1,") == ("leaf", "net1", None)
    assert after("second.csv", "node,e1,leaf,e1,,gpu1,") == ("leaf", "net1", "gpu1")
    assert after("third.csv", "node,e1,leaf,e1,host,,net2") == ("node", "gpu1", "net2")


def test_stopped_samples_are_unobserved_but_a_silent_log_is_not(history_of):
    optics = [f"@0{day} 10:00:00,a,e1,1,-2,S1" for day in (1, 2, 3)]
    links = history_of(date(2025, 3, 9), optics=optics, events=fall("b,e1")).links
    assert links.select("link_id", "observed").rows() == [("a:e1", False), ("b:e1", True)]


def test_a_module_that_comes_back_has_two_stays(history_of):
    serials = ["S1", "", "S1", "S2", "S2", "S1"]
    optics = [f"@0{day} 10:00:00,a,e1,1,-2,{serial}" for day, serial in enumerate(serials, 1)]
    stays = history_of(optics=optics).modules.sort("first_ts").rows(named=True)
    assert [(s["serial"], s["first_ts"].day, s["last_ts"].day) for s in stays] == [
        ("S1", 1, 3),
        ("S2", 4, 5),
        ("S1", 6, 6),
    ]


def test_cached_stays_follow_late_files(workspace, fleet_files):
    for week in ("03-01", "03-15", "03-08"):
        ingest(workspace, fleet_files.glob(f"*-2025-{week}.*"))
        cached = load_history(workspace)
    shutil.rmtree(workspace.cache)
    fresh = load_history(workspace)
    assert cached.modules.equals(fresh.modules)
    assert cached.links.equals(fresh.links)


def test_modules_read_a_shard_at_a_time_equal_those_read_at_once(
    workspace, fleet_files, write, monkeypatch
):
    write(workspace.root / "flapcast.toml", "[lake]\nshard_rows = 1000")
    ingest(workspace, fleet_files.glob("*-2025-03-0[18].*"))
    assert len(workspace.lake.files(OPTICS_DAILY, date(2025, 3, 2))) > 1
    at_once = load_history(workspace)
    shutil.rmtree(workspace.cache)
    monkeypatch.setattr("flapcast.storage.lake._BATCH_BYTES", 1)
    by_shard = load_history(workspace)
    assert at_once.modules["swapped_in"].any()
    assert by_shard.modules.equals(at_once.modules)
    assert by_shard.links.equals(at_once.links)

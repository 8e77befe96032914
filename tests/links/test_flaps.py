from datetime import date

import pytest

LINK = ["a,e1,z,e9"]


def outage(port, down, up, state="down"):
    return [f"@01 {down},{port},{state}", f"@01 {up},{port},up"]


def test_both_ends_and_a_counter_tell_of_one_flap(history_of):
    flaps = history_of(
        links=LINK,
        events=outage("a,e1", "10:00:00", "10:00:08") + outage("z,e9", "10:00:02", "10:00:09"),
        counters=["@01 09:00:00,z,e9,4,", "@01 11:00:00,z,e9,5,"],
    ).flaps
    assert flaps.select("link_id", "duration_s", "source", "planned").rows() == [
        ("a:e1--z:e9", 8, "log", False)
    ]


def test_close_outages_are_separate_flaps_of_one_episode(history_of):
    flaps = history_of(
        events=outage("a,e1", "10:00:00", "10:00:01")
        + outage("a,e1", "10:00:02", "10:00:03")
        + outage("a,e1", "11:30:00", "11:30:01")
    ).flaps
    assert flaps["episode_id"].rle().struct.field("len").to_list() == [2, 1]


def test_a_counter_alone_gives_a_row_for_each_count(history_of):
    flaps = history_of(counters=["@01 09:00:00,a,e1,4,", "@02 09:00:00,a,e1,7,"]).flaps
    assert flaps.select("source", "duration_s").rows() == [("counter", None)] * 3
    assert flaps["down_ts"].dt.day().to_list() == [2] * 3


def test_an_outage_is_open_until_its_end_is_before_the_day_scored(history_of):
    events = ["@01 23:00:00,a,e1,down", "@02 00:00:00,a,e1,up"]
    history = history_of(date(2025, 3, 2), events=events)
    assert history.flaps["up_ts"].to_list() == [None]
    assert history.links["down"].to_list() == [True]


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ({"events": outage("z,e9", "10:00:20", "10:05:00", "admin_down")}, "admin"),
        ({"events": outage("z,e9", "09:59:50", "10:05:00", "module_removed")}, "module_removed"),
        ({"maintenance": ["@01 09:00:00,@01 11:00:00,z,"]}, "maintenance"),
        ({"maintenance": ["@01 09:00:00,@01 11:00:00,z,e8"]}, None),
        ({"actions": ["@01 10:10:00,z,e9,clean"]}, "maintenance"),
        ({"counters": ["@01 09:00:00,z,e9,,900000", "@01 11:00:00,z,e9,,3500"]}, "restart"),
        ({"counters": ["@01 09:00:00,z,e9,,900000", "@01 11:00:00,z,e9,,907200"]}, None),
    ],
)
def test_what_makes_a_flap_planned(history_of, tables, reason):
    history_of(links=LINK, events=outage("a,e1", "10:00:00", "10:05:00"))
    flaps = history_of(**tables).flaps
    assert flaps.select("planned", "planned_reason").rows() == [(reason is not None, reason)]


@pytest.mark.parametrize(
    ("links", "fallen", "planned"), [(5, 5, True), (3, 3, False), (16, 5, False)]
)
def test_nearly_all_of_a_device_falling_is_a_restart(history_of, links, fallen, planned):
    flaps = history_of(
        links=[f"host{n},e1,leaf,e{n}" for n in range(links)],
        events=[
            row for n in range(fallen) for row in outage(f"host{n},e1", f"10:00:0{n}", "10:04:00")
        ],
    ).flaps
    assert flaps["planned"].to_list() == [planned] * fallen

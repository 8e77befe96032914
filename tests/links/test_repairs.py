"""Swaps, repairs and quarantines, as every later stage sees them."""

from datetime import date

import pytest

NEW_SERIAL = ["@01 12:00,sw,e1,1,-2,OLD", "@02 12:00,sw,e1,1,-2,NEW"]
LONG_PULL = ["@02 09:00,sw,e1,module_removed", "@02 09:45,sw,e1,module_inserted"]
PULL = ["@02 09:00,sw,e1,module_removed", "@02 09:05,sw,e1,up"]


@pytest.mark.parametrize(
    ("tables", "repairs"),
    [
        ({"optics": NEW_SERIAL}, [("replace_module", "02 12:00")]),
        ({"events": PULL}, [("reseat", "02 09:05")]),
        ({"events": PULL[:1]}, []),
        ({"events": [PULL[0], "@02 09:00:15,far,e1,up"], "links": ["sw,e1,far,e1"]}, []),
        ({"events": LONG_PULL, "actions": ["@02 09:00,sw,e1,clean"]}, [("clean", "02 09:00")]),
        ({"events": PULL, "optics": NEW_SERIAL}, [("replace_module", "02 09:05")]),
        ({"events": PULL, "actions": ["@02 09:10,sw,e1,clean"]}, [("clean", "02 09:10")]),
        (
            {"events": PULL, "optics": NEW_SERIAL, "actions": ["@02 09:10,sw,e1,replace_module"]},
            [("replace_module", "02 09:10")],
        ),
    ],
)
def test_one_visit_is_one_repair(history_of, tables, repairs):
    found = history_of(**tables).repairs
    assert [(name, f"{ts:%d %R}") for name, ts in found["repair", "ts"].rows()] == repairs


def test_only_a_change_of_serial_is_a_swap(history_of):
    modules = history_of(optics=[*NEW_SERIAL, "@03 12:00,sw,e1,1,-2,"]).modules
    assert modules["serial", "swapped_in", "fitted"].rows() == [
        ("NEW", True, True),
        ("OLD", False, False),
    ]


@pytest.mark.parametrize(
    ("marks", "periods"),
    [
        (["quarantine"], [(1, None)]),
        (["quarantine", "retire", "quarantine"], [(1, None)]),
        (["quarantine", "quarantine", "release"], [(1, 3)]),
        (["release", "quarantine", "clean", "release", "quarantine"], [(2, 4), (5, None)]),
    ],
)
def test_a_quarantine_lasts_from_its_first_mark_to_a_release(history_of, marks, periods):
    actions = [f"@0{day} 12:00,sw,e1,{mark}" for day, mark in enumerate(marks, 1)]
    history = history_of(date(2025, 3, 9), actions=actions, optics=NEW_SERIAL)
    found = history.quarantines["start_ts", "end_ts"].rows()
    assert [(start.day, end and end.day) for start, end in found] == periods
    assert history.links["quarantined"].item() == (periods[-1][1] is None)


def test_a_retired_link_is_no_sibling_on_its_module(history_of):
    optics = [f"@01 12:00,sw,e{port},1,-2,ONE" for port in (1, 2, 3)]
    ends = history_of(optics=optics, actions=["@01 13:00,sw,e3,retire"]).ends
    assert dict(ends["port", "sibling_links"].rows()) == {"e1": ["sw:e2"], "e2": ["sw:e1"]}


def test_a_module_that_keeps_dropping_out_is_not_being_reseated(history_of):
    events = [line.replace("@02", f"@0{day}") for day in range(1, 7) for line in PULL]
    assert history_of(events=events).repairs.is_empty()

"""Handwritten logs, through the whole pipeline."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl

import flapcast
from tests.policy.bench import clos

DAY = datetime(2026, 3, 1, tzinfo=UTC)


def write_inventory(folder):
    pl.DataFrame(clos(), infer_schema_length=None).drop("link_id").write_csv(folder / "links.csv")
    return folder / "links.csv"


def write_flaps(folder, ports):
    """Eight flaps a port, at times too far apart to be a restart."""
    rows = [
        (DAY + timedelta(hours=2 * flap, minutes=3 * place, seconds=late), *port.split(":"), state)
        for place, port in enumerate(ports)
        for flap in range(8)
        for late, state in ((0, "down"), (5, "up"))
    ]
    pl.DataFrame(rows, ["ts", "device", "port", "state"], orient="row").write_csv(
        folder / "log.csv"
    )
    return folder / "log.csv"


def published(workspace):
    return [flapcast.table(workspace.root, name) for name in ("recommendations", "tickets")]


def test_a_leaf_whose_uplinks_all_flap_loses_a_quarter_and_gets_one_ticket(night, tmp_path):
    log = write_flaps(tmp_path, [f"leaf0:u{up}" for up in range(16)])
    advice, tickets = published(night(tmp_path / "w", write_inventory(tmp_path), log))
    assert Counter(advice.filter(action="quarantine")["held_by"]) == {None: 4, "capacity": 12}
    assert tickets["link_ids"].list.len().to_list() == [16]


def test_a_third_of_the_fleet_trips_the_breaker(night, tmp_path):
    log = write_flaps(tmp_path, [row["link_id"] for row in clos()[::3]])
    advice, tickets = published(night(tmp_path / "w", write_inventory(tmp_path), log))
    assert Counter(advice["held_by"]) == {"breaker": 22}
    assert tickets["title"].to_list() == ["The breaker tripped: 22 links turned bad at once"]


def test_a_late_inventory_ends_as_an_early_one(night, tmp_path):
    both_ends, z_alone, no_link = ["leaf0:u0", "spine0:d0-0"], "spine1:d1-1", "leaf9:u0"
    log, links = write_flaps(tmp_path, [*both_ends, z_alone, no_link]), write_inventory(tmp_path)
    advice, first = published(night(tmp_path / "late", log))
    assert (set(advice["held_by"]), len(first)) == ({"topology"}, 4)
    late = published(night(tmp_path / "late", links))
    early = published(night(tmp_path / "early", log, links))
    assert [table.rows() for table in late] == [table.rows() for table in early]
    assert set(late[1]["ticket_key"]) < set(first["ticket_key"])

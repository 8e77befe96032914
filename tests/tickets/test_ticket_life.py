import pytest

from tests.policy.bench import Bench, clos, link, unheld

L = "leaf0:u0"


@pytest.fixture
def bench():
    return Bench(clos())


def states(tickets):
    return [ticket["state"] for ticket in tickets]


def test_the_text_is_enough_to_act_on(bench):
    bench.fit(L, "SN42", side="z")
    bench.score(L, "contamination", side="z", suspect_lane=3, reasons="Rx fell 4.1 dB")
    (ticket,) = bench.night()
    assert ticket["title"] == "Clean spine0:d0-0, lane 3: light is lost in one direction"
    for words in ("SN42", "Other end: leaf0:u0", "Rx fell 4.1 dB", "stops no GPU", "flapcast mark"):
        assert words in ticket["body"]
    assert bench.advice["ticket_key"].to_list() == [ticket["ticket_key"]]


def test_only_a_material_change_rewrites_it(bench):
    bench.score(L, "contamination", reasons="Rx fell 4.1 dB")
    first = bench.night()
    bench.score(L, "contamination", p=0.95, reasons="Rx fell 4.3 dB")
    assert bench.wait().night() == first
    bench.score(L, "fiber")
    (ticket,) = bench.wait().night()
    assert (ticket["ticket_key"], ticket["repair"]) == (first[0]["ticket_key"], "replace_fiber")


def test_it_resolves_after_a_repair_holds_and_reopens_when_it_does_not(bench):
    bench.flap(L, times=6)
    bench.night()
    bench.wait().mark(L, "reseat")
    assert bench.night()[0]["body"].startswith("Repaired on 2026-03-01")
    assert states(bench.wait(2).night()) == ["open"]
    assert states(bench.wait().night()) == ["resolved"]
    bench.wait().flap(L, times=6)
    (ticket,) = bench.night()
    assert (ticket["state"], ticket["resolved_as_of"]) == ("open", None)
    assert ticket["repair"] == "replace_module"
    assert bench.night() == [ticket]


def test_a_fault_long_after_is_a_new_ticket(bench):
    bench.flap(L, times=6)
    bench.night()
    bench.wait(10).night()
    bench.wait(30).flap(L, times=6)
    assert states(bench.night()) == ["resolved", "open"]


def test_silence_of_a_sampled_link_resolves_nothing(bench):
    bench.flap(L, times=6)
    bench.night()
    bench.score(L, "unknown", p=0.01, status="unknown")
    assert states(bench.wait(40).night()) == ["open"]


def test_a_retired_link_closes_its_ticket(bench):
    bench.flap(L, times=6)
    bench.night()
    del bench.links[L]
    assert states(bench.wait().night()) == ["closed"]


def test_a_shared_cause_takes_over_the_tickets_of_its_links(bench):
    uplinks = [f"leaf0:u{up}" for up in range(4)]
    bench.flap(*uplinks[:2], times=6)
    assert states(bench.night()) == ["open", "open"]
    for link_id in uplinks:
        bench.score(link_id, "shared")
    kept, merged = bench.wait().night()
    assert (kept["link_ids"], kept["title"]) == (
        uplinks,
        "Investigate leaf0: 4 links suffer together",
    )
    assert merged["state"] == "closed"
    assert kept["ticket_key"] in merged["body"]


@pytest.mark.parametrize(
    ("cause", "repair", "words"),
    [
        ("overheating", "investigate", "airflow at leaf0:u0: check the fans"),
        ("power", "investigate", "supply at leaf0:u0: the PSUs"),
        ("cohort", "replace_module", "ANOTHER part, lot or firmware"),
        ("anomaly", "investigate", "cannot tell which part"),
    ],
)
def test_the_task_fits_the_cause(bench, cause, repair, words):
    bench.score(L, cause)
    bench.flap(L, times=5)
    (ticket,) = bench.night()
    assert (ticket["cause"], ticket["repair"], ticket["suspect_port"]) == (cause, repair, "u0")
    assert words in ticket["body"]


@pytest.mark.parametrize(
    ("cause", "words"),
    [("overheating", "airflow at leaf0:"), ("power", "supply at leaf0:"), ("anomaly", "at leaf0,")],
)
def test_a_sick_device_gets_one_ticket_keeps_its_capacity_and_recovers(bench, cause, words):
    uplinks = [f"leaf0:u{up}" for up in range(16)]
    for link_id in uplinks:
        bench.score(link_id, cause, reasons="fan 2 fell to 0 rpm")
    (ticket,) = bench.night()
    assert (ticket["cause"], ticket["link_ids"]) == (cause, sorted(uplinks))
    assert ticket["title"].startswith("Investigate leaf0: 16 links")
    assert words in ticket["body"]
    assert "fan 2 fell to 0 rpm" in ticket["body"]
    out = unheld(bench.advise())
    assert len(out) == 4

    bench.wait()
    for link_id in out:
        bench.mark(link_id, "quarantine")
    assert states(bench.night()) == ["open"]
    assert unheld(bench.advise()) == out

    bench.scores = {}
    assert states(bench.wait(8).night()) == ["resolved"]
    assert dict(bench.advice["link_id", "action"].rows()) == dict.fromkeys(out, "release")


def test_a_bad_lot_alone_is_no_fault_of_one_link(bench):
    bench.score(L, "cohort")
    assert bench.night() == []


def test_only_a_cause_that_a_device_can_have_joins_its_links(bench):
    for up, cause in enumerate(["cohort", "cohort", "overheating", "power"]):
        bench.score(f"leaf0:u{up}", cause)
    bench.flap("leaf0:u0", "leaf0:u1", times=5)
    bench.score("leaf1:u0", "power")
    assert [len(ticket["link_ids"]) for ticket in bench.night()] == [1] * 5


def test_a_device_with_two_causes_gets_one_shared_ticket(bench):
    for up, cause in enumerate(["overheating", "overheating", "power", "power"]):
        bench.score(f"leaf0:u{up}", cause)
    (ticket,) = bench.night()
    assert (ticket["cause"], len(ticket["link_ids"])) == ("shared", 4)


def test_the_breaker_gets_one_ticket_until_it_resets(bench):
    third = list(bench.links)[::3]
    for link_id in third:
        bench.score(link_id, "fiber")
    bench.night()
    (ticket,) = bench.wait().night()
    assert ticket["link_ids"] == sorted(third)
    assert "22 links turned bad at once" in ticket["title"]
    bench.scores = {L: bench.scores[L]}
    breaker, own = bench.wait().night()
    assert (breaker["state"], own["state"], own["link_ids"]) == ("resolved", "open", [L])


def test_the_budget_takes_the_worst_first_and_the_rest_later():
    bench = Bench(clos(), max_new_tickets=1)
    bench.score(L, "fiber", p=0.6)
    bench.score("leaf1:u1", "fiber", p=0.9)
    bench.night()
    assert [ticket["link_ids"] for ticket in bench.night()] == [["leaf1:u1"]]
    assert [ticket["link_ids"] for ticket in bench.wait().night()] == [["leaf1:u1"], [L]]


def test_an_inventory_a_week_late_leaves_one_open_ticket():
    far = "spine0:d0-0"
    bench = Bench([link(L, None), link(far, None), *clos()[1:]])
    bench.flap(L, far, times=6)
    assert states(bench.night()) == ["open", "open"]
    bench.links = {row["link_id"]: row for row in clos()}
    bench.wait(7).flap(L, times=6)
    assert states(bench.night()) == ["open", "closed"]

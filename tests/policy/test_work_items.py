"""Each kind of advice as its one instruction."""

import pytest

from tests.policy.bench import Bench, clos, hosts, link

LINK = "leaf0:u0"


def item(bench, link_id=LINK):
    bench.night()
    return bench.work_items[link_id]


def test_a_link_goes_from_quarantine_through_repair_to_release():
    bench = Bench(clos())
    bench.flap(LINK, times=6)
    steps = [item(bench)]
    bench.mark(LINK, "quarantine", ago=0)
    steps.append(item(bench.wait()))
    bench.mark(LINK, "reseat", ago=-0.9)
    steps += [item(bench.wait()), item(bench.wait())]
    assert [(each["step"], each["to_do"], (each["clearance"] or "")[:2]) for each in steps] == [
        ("Quarantine", True, "WA"),
        ("Repair", True, "GO"),
        ("Hold", False, ""),
        ("Release", True, ""),
    ]
    assert steps[-1]["instruction"].endswith("flapcast mark leaf0:u0 release")


def test_a_dampened_link_is_asked_for_no_repair_until_one_is_due():
    bench = Bench(clos())
    bench.flap(LINK, times=2)
    found = item(bench)
    assert (found["step"], found["instruction"]) == ("Dampen", "Keep new jobs off it.")
    assert found["no_ticket"] == "No ticket, as no technician is needed."


@pytest.mark.parametrize(
    ("links", "policy", "lifts"),
    [
        (clos(uplinks=2), {}, "once another link of leaf0 is back in service"),
        (clos(), {"max_new_quarantines": 0}, "on a later night"),
        ([link(LINK, None)], {}, "after the links table names both ends"),
        (hosts(2), {"max_gpus_out_pct": 1}, "This link alone needs more than the budget"),
    ],
)
def test_every_hold_says_how_it_lifts(links, policy, lifts):
    bench, link_id = Bench(links, **policy), links[0]["link_id"]
    bench.flap(link_id, times=6)
    found = item(bench, link_id)
    assert lifts in found["hold_notes"][0]
    assert found["hold_notes"][1].startswith("Do not repair it meanwhile")
    assert (found["step"], found["clearance"][:4]) == ("Decide", "WAIT")


def test_a_held_link_that_is_down_may_be_repaired_meanwhile():
    bench = Bench(clos(uplinks=2))
    bench.flap(LINK, times=6, ago=1)
    bench.flap(LINK, lasting=True)
    assert item(bench)["hold_notes"][1] == "Repair it meanwhile: it carries no traffic."


def test_the_breaker_asks_for_no_work_on_any_link():
    bench = Bench(clos())
    bench.flap(*bench.links, times=6)
    assert item(bench)["hold_notes"][1] == "No repair is asked for meanwhile."
    assert not any(each["to_do"] for each in bench.work_items.values())


def test_a_quarantine_during_a_verification_asks_for_no_unplugging():
    bench = Bench(clos())
    bench.flap(LINK, times=6)
    bench.night()
    bench.mark(LINK, "reseat", ago=-0.9)
    found = item(bench.wait())
    assert found["step"] == "Quarantine"
    assert "Unplug nothing, as its last repair is being verified" in found["instruction"]


def test_airflow_is_restored_without_waiting_for_the_quarantine():
    bench = Bench(clos())
    bench.flap(LINK, times=6)
    bench.score(LINK, "overheating")
    assert "Meanwhile: Restore the airflow" in item(bench)["instruction"]

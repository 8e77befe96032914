import pytest

from tests.policy.bench import Bench, clos, hosts, link

L = "leaf0:u0"


def action(bench, link_id=L):
    return bench.advise().get(link_id, {}).get("action")


@pytest.mark.parametrize(("times", "wanted"), [(1, "watch"), (2, "dampen"), (5, "quarantine")])
def test_more_flaps_get_firmer_advice(times, wanted):
    bench = Bench(clos())
    bench.flap(L, times=times)
    assert {key: row["action"] for key, row in bench.advise().items()} == {L: wanted}


def test_the_penalty_halves_each_half_life_and_dampening_ends_at_half_its_threshold():
    bench = Bench(clos())
    bench.flap(L, times=2, ago=0)
    nights = [bench.wait(days).advise().get(L, {}) for days in (0, 5, 4, 2)]
    assert [night.get("action") for night in nights] == ["dampen", "dampen", "dampen", None]
    assert [night["penalty"] for night in nights[:2]] == pytest.approx([2, 1], abs=0.01)


def test_a_risk_is_weighed_against_what_the_link_carries():
    bench = Bench(clos() + hosts(64))
    for link_id in (L, "gpu0:eth0"):
        bench.score(link_id, "ber_drift", p=0.51)
    bench.score("gpu1:eth0", "ber_drift", p=0.9)
    actions = {key: row["action"] for key, row in bench.advise().items()}
    assert actions == {L: "quarantine", "gpu0:eth0": "watch", "gpu1:eth0": "quarantine"}


def test_a_wavering_risk_does_not_flip_the_advice():
    bench, actions = Bench(clos()), []
    for p, status in [(0.6, "at_risk"), (0.4, "at_risk"), (0.1, "watch"), (0.6, "at_risk")]:
        bench.score(L, "ber_drift", p, status)
        actions.append(action(bench.wait()))
    assert actions == ["quarantine"] * 4


def test_advice_that_nobody_followed_fades_and_is_never_a_release():
    bench = Bench(clos())
    bench.flap(L, times=5)
    actions = [action(bench.wait(days)) for days in (0, 6, 2, 10)]
    assert actions == ["quarantine", "quarantine", "dampen", None]


def test_the_hold_down_doubles_each_time_a_link_comes_back():
    bench = Bench(clos())
    for hold in (7, 14):
        bench.flap(L, times=5)
        bench.mark(L, "quarantine")
        assert action(bench) == "quarantine"
        assert action(bench.wait(hold - 1)) == "quarantine"
        assert action(bench.wait()) == "release"
        bench.mark(L, "release")
        bench.wait()


def test_a_repair_shortens_the_hold_and_one_flap_on_probation_ends_the_release():
    bench = Bench(clos())
    bench.flap(L, times=5, ago=2)
    bench.mark(L, "quarantine", ago=1)
    bench.mark(L, "reseat", ago=0.75)
    assert action(bench) == "release"
    bench.wait().mark(L, "release")
    assert "on probation" in bench.advise()[L]["reasons"]
    bench.wait().flap(L)
    assert action(bench) == "quarantine"


@pytest.mark.parametrize("status", ["unknown", "at_risk"])
def test_no_release_without_evidence_of_recovery(status):
    bench = Bench(clos())
    bench.mark(L, "quarantine", ago=40)
    bench.mark(L, "clean", ago=30)
    bench.score(L, "contamination", status=status)
    assert action(bench) in ("quarantine", "watch")


def test_a_link_that_stays_down_gets_a_technician():
    bench = Bench(clos())
    bench.flap(L, lasting=True)
    bench.score(L, "unknown", status="down")
    row = bench.advise()[L]
    assert (row["action"], row["priority"], row["repair"]) == ("watch", "high", "reseat")


def test_advice_follows_a_port_into_the_link_that_an_inventory_gives_it():
    bench = Bench([link(L, None), *clos()[1:]])
    bench.score(L, "ber_drift")
    assert bench.advise()[L]["held_by"] == "topology"
    del bench.links[L]
    bench.links["named"] = clos()[0] | {"link_id": "named"}
    bench.score("named", "ber_drift", p=0.3)
    row = bench.wait().advise()["named"]
    assert (row["action"], row["held_by"]) == ("quarantine", None)


def test_a_quarantine_that_lapsed_counts_as_a_stay():
    bench = Bench(clos())
    bench.mark(L, "quarantine", ago=40, until_ago=35)
    bench.mark(L, "quarantine", ago=8)
    assert "quiet for 7 days of a hold of 14 days" in bench.advise()[L]["reasons"]


def test_a_fault_that_still_shows_faintly_keeps_a_link_out_and_brings_the_next_repair():
    bench = Bench(clos())
    bench.flap(L, times=5, ago=2)
    bench.advise()
    bench.wait().mark(L, "quarantine", ago=1)
    bench.mark(L, "clean", ago=0.75)
    bench.score(L, "contamination", p=0.06, status="watch")
    nights = [bench.wait(days).advise()[L] for days in (0, 1)]
    assert {(row["action"], row["priority"]) for row in nights} == {("quarantine", "medium")}
    assert [row["repair"] for row in nights] == [None, "replace_fiber"]

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.policy.bench import Bench, clos, hosts, unheld

UPLINKS = [f"leaf0:u{up}" for up in range(16)]


def held(advice):
    return Counter(row["held_by"] for row in advice.values())


def test_a_leaf_keeps_its_capacity_and_the_same_links_stay_chosen():
    bench = Bench(clos())
    bench.flap(*UPLINKS, times=6)
    first = bench.advise()
    assert held(first) == {None: 4, "capacity": 12}
    for link_id in UPLINKS[8:]:
        bench.score(link_id, "unknown")
    assert unheld(bench.wait().advise()) == unheld(first)


def test_links_that_are_down_or_quarantined_count():
    bench = Bench(clos())
    bench.flap(*UPLINKS[:2], lasting=True)
    bench.mark(UPLINKS[2], "quarantine")
    bench.flap(*UPLINKS[3:6], times=6)
    assert unheld(bench.advise()) == {UPLINKS[3]}


def test_the_far_switch_keeps_its_capacity_too():
    bench = Bench(clos(leaves=4, uplinks=8, spines=8))
    bench.flap("leaf0:u0", "leaf1:u0", times=6)
    assert "spine0 would keep 2 of its 4" in bench.advise()["leaf1:u0"]["reasons"]


def test_the_nightly_budget_is_for_new_advice():
    bench = Bench(clos(), max_new_quarantines=1)
    bench.flap("leaf0:u0", "leaf1:u1", "leaf2:u2", times=6)
    assert held(bench.advise()) == held(bench.advise()) == {None: 1, "budget": 2}
    assert held(bench.wait().advise()) == {None: 2, "budget": 1}


def test_a_small_fleet_spares_one_host_unless_a_budget_is_set():
    for policy, wanted in [({}, {"gpu0:eth0", "gpu0:eth1"}), ({"max_gpus_out_pct": 2}, set())]:
        bench = Bench(hosts(4), **policy)
        bench.flap("gpu0:eth0", "gpu0:eth1", "gpu1:eth0", times=6)
        assert unheld(bench.advise()) == wanted


def test_a_host_that_is_down_tonight_does_not_slip_past_the_budget():
    bench = Bench(hosts(4))
    bench.mark("gpu0:eth0", "quarantine")
    bench.flap("gpu1:eth0", times=6, lasting=True)
    assert bench.advise()["gpu1:eth0"]["held_by"] == "budget"


def test_a_snooze_holds_until_it_ends_and_keeps_the_ticket():
    bench = Bench(clos())
    bench.flap(UPLINKS[0], times=6)
    bench.mark(UPLINKS[0], "snooze", until_ago=-1)
    assert len(bench.night()) == 1
    assert held(bench.advise()) == {"snooze": 1}
    assert held(bench.wait().advise()) == {None: 1}


def test_the_breaker_holds_until_the_storm_passes_but_ignores_a_slow_build_up():
    sudden, slow = Bench(clos()), Bench(clos())
    third = list(sudden.links)[::3]
    sudden.flap(*third, times=6)
    assert held(sudden.advise()) == held(sudden.wait().advise()) == {"breaker": 22}
    for half in (third[::2], third[1::2]):
        slow.wait().flap(*half, times=6)
        assert "breaker" not in held(slow.advise())


FLEET = clos(leaves=3, uplinks=8, spines=3) + hosts(10, rails=3)
STATES = st.dictionaries(
    st.sampled_from([row["link_id"] for row in FLEET]),
    st.sampled_from(["heavy", "heavy", "risky", "risky", "down", "quarantine", "snooze"]),
    min_size=4,
    max_size=16,
)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.tuples(STATES, STATES), st.floats(0, 1), st.integers(0, 8), st.integers(0, 60))
def test_no_mix_of_risks_breaks_a_guard(nights, capacity, nightly, gpus_pct):
    bench = Bench(
        FLEET, min_capacity=capacity, max_new_quarantines=nightly, max_gpus_out_pct=gpus_pct
    )
    marked, standing = {"down": set(), "quarantine": set(), "snooze": set()}, set()
    for states in nights:
        bench.wait()
        for link_id, state in states.items():
            marked.get(state, set()).add(link_id)
            if state in ("quarantine", "snooze"):
                bench.mark(link_id, state)
            if state == "risky":
                bench.score(link_id, "fiber")
            else:
                bench.flap(link_id, times=6, lasting=state == "down")
        advice = bench.advise()
        taken = unheld(advice) - marked["quarantine"]
        before = marked["down"] | marked["quarantine"]

        assert len(taken - standing) <= nightly
        assert not taken & marked["snooze"]
        total, lost = switch_links(bench.links), switch_links(before | taken)
        for switch in switch_links(taken):
            assert (total[switch] - lost[switch]) / total[switch] >= capacity
        if drained(taken) - drained(marked["quarantine"]):
            assert len(drained(before | taken)) * 10 <= gpus_pct
        for link_id in taken:
            assert all(
                f"drains {host}" in advice[link_id]["reasons"] for host in drained([link_id])
            )
        standing = taken


def switch_links(link_ids):
    rows = (row for row in FLEET if row["link_id"] in link_ids and row["role"] == "fabric")
    return Counter(device for row in rows for device in (row["a_device"], row["z_device"]))


def drained(link_ids):
    return {
        row["a_device"] for row in FLEET if row["link_id"] in link_ids and row["role"] == "host"
    }

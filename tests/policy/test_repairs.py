import pytest

from tests.policy.bench import Bench, clos

L = "leaf0:u0"


def step(bench):
    row = bench.advise()[L]
    return row["repair"], row["repair_device"]


@pytest.mark.parametrize(
    ("cause", "repair"),
    [
        ("contamination", "clean"),
        ("fiber", "replace_fiber"),
        ("laser_aging", "replace_module"),
        ("ber_drift", "replace_module"),
        ("intermittent", "reseat"),
        ("shared", "investigate"),
    ],
)
def test_the_first_repair_follows_the_cause(cause, repair):
    bench = Bench(clos())
    bench.score(L, cause, side="z")
    assert step(bench) == (repair, "spine0")


def test_each_failed_repair_leads_to_the_next():
    bench, steps = Bench(clos()), []
    for _ in range(5):
        bench.wait().flap(L, times=5)
        steps.append(step(bench))
        repair, device = steps[-1]
        bench.mark(L, repair, side="a" if device == "leaf0" else "z")
    assert steps == [
        ("reseat", "leaf0"),
        ("replace_module", "leaf0"),
        ("replace_module", "spine0"),
        ("replace_fiber", "leaf0"),
        ("investigate", "leaf0"),
    ]


def test_a_repair_gets_time_to_show_in_the_readings():
    bench = Bench(clos())
    bench.score(L, "contamination")
    bench.mark(L, "clean")
    assert step(bench) == (None, None)
    assert step(bench.wait(2)) == ("replace_fiber", "leaf0")
    assert "cleaning at leaf0:u0 on 2026-02-28 did not cure it" in bench.advise()[L]["reasons"]


def test_a_changed_serial_is_a_replacement():
    bench = Bench(clos())
    bench.fit(L, "OLD")
    bench.fit(L, "NEW", ago=2)
    bench.flap(L, times=5)
    assert step(bench) == ("replace_module", "spine0")


@pytest.mark.parametrize("cause", ["laser_aging", "intermittent"])
def test_fixed_optics_are_neither_replaced_nor_reseated(cause):
    bench = Bench([row | {"profile": "CPO-200G"} for row in clos()])
    bench.score(L, cause)
    row = bench.advise()[L]
    assert row["repair"] in ("investigate", "replace_fiber")
    assert "not field-replaceable" in row["reasons"]

"""What a ticket tells the technician."""

import re

import pytest

import flapcast
from flapcast.findings import Finding
from flapcast.models.diagnosis.symptoms import SYMPTOMS
from flapcast.policy.cures import cures
from flapcast.publish.wording import work_place
from tests.policy.bench import Bench, clos, link

L, FAR = "leaf0:u0", "spine0:d0-0"
HOURS = range(10, 22, 2)
GO, WAIT = "GO: traffic is off", "WAIT: unplug nothing yet"


def bench_with(**details):
    first, *rest = clos()
    return Bench([first | details, *rest])


def sections(ticket):
    paragraphs = (paragraph.partition("\n") for paragraph in ticket["body"].split("\n\n"))
    return {heading: lines for heading, _, lines in paragraphs}


def tonight(bench):
    (ticket,) = bench.night()
    return sections(ticket)


@pytest.mark.parametrize(
    ("side", "z_rack", "racks", "in_report"),
    [
        ("a", "R9", ["leaf0: R1", "spine0: R9"], f"{L}, rack R1"),
        ("z", "R9", ["spine0: R9", "leaf0: R1"], f"{FAR}, rack R9"),
        ("z", None, ["spine0: not known"], f"{FAR}, rack not known"),
    ],
)
def test_the_rack_is_that_of_the_end_to_work_on(side, z_rack, racks, in_report):
    bench = bench_with(rack="R1", z_rack=z_rack)
    bench.score(L, "contamination", side=side)
    assert re.findall("Rack of (.*)", tonight(bench)["Where"]) == racks
    assert work_place(bench.work_items[L]) == in_report


def test_a_devices_ticket_gives_its_rack_and_the_parts_for_faults_of_their_own():
    bench = Bench([row | {"rack": "R1", "z_rack": "R9"} for row in clos()])
    bench.score(L, "fiber", side="z")
    bench.night()
    for link_id in (L, "leaf1:u0"):
        bench.score(link_id, "shared", side="z")
    bench.wait().night()
    bench.score(L, "fiber", side="z")
    said = tonight(bench.wait())
    assert said["Where, and what it costs"].count("rack R9") == 2
    assert "R1" not in said["Where, and what it costs"]
    assert "A fiber" in said["Bring"]
    assert f"flapcast mark {FAR} replace_fiber" in said["What to do"]


def test_a_rack_that_becomes_known_reaches_the_ticket():
    bench = bench_with()
    bench.score(L, "contamination", side="z")
    bench.night()
    bench.links[L]["z_rack"] = "R9"
    assert "Rack of spine0: R9" in tonight(bench.wait())["Where"]


def test_wait_turns_to_go_and_back_though_nothing_else_changes():
    bench = Bench([link("gpu1:eth0", FAR, role="host")])
    bench.score("gpu1:eth0", "contamination")
    (waiting,) = bench.night()
    assert "flapcast mark gpu1:eth0 quarantine" in sections(waiting)[WAIT]
    bench.wait().mark("gpu1:eth0", "quarantine")
    (going,) = bench.night()
    assert going["body"].startswith(GO)
    assert going["priority"] == waiting["priority"]
    assert bench.wait().night() == [going]
    bench.wait().mark("gpu1:eth0", "release")
    assert WAIT in tonight(bench)


def test_a_mark_on_a_link_that_is_still_up_is_no_go(workspace, write, cli):
    def flaps(day):
        states = (("00", "down"), ("09", "up"))
        return [f"2025-03-0{day} {h}:00:{s},leaf1,e1,{state}" for h in HOURS for s, state in states]

    def heading_after(day):
        log = write(f"{day}.csv", "\n".join(["ts,device,port,state", *flaps(day)]))
        assert cli("run", log).code == 0
        return flapcast.table(workspace.root, "tickets")["body"].item().partition("\n\n")[0]

    heading_after(1)
    cli("mark", "leaf1:e1", "quarantine", "--at", "2025-03-02 01:00")
    assert "Marked as quarantined, but still up" in heading_after(2)
    cli("mark", "leaf1:e1", "quarantine", "--at", "2025-03-03 01:00", "--note", "drained")
    assert heading_after(3).startswith(GO)


@pytest.mark.parametrize(("down_days", "heading"), [(0.5, GO), (0.01, WAIT)])
def test_only_an_outage_that_lasts_counts_as_traffic_off(down_days, heading):
    bench = bench_with()
    bench.flap(L, times=6, ago=1)
    bench.flap(L, ago=down_days, lasting=True)
    assert heading in tonight(bench)


def test_it_does_not_ask_for_a_quarantine_that_a_guard_holds():
    bench = Bench(clos(), min_capacity=1)
    bench.score(L, "fiber")
    wait = tonight(bench)[WAIT]
    assert "Held by capacity" in wait
    assert "flapcast mark" not in wait


@pytest.mark.parametrize("sibling_is_out", [False, True])
def test_it_waits_for_the_other_links_of_a_module(sibling_is_out):
    bench = bench_with()
    for link_id in (L, "leaf0:u1"):
        bench.fit(link_id, "TWIN")
    for link_id in (L, "leaf0:u1")[: 1 + sibling_is_out]:
        bench.mark(link_id, "quarantine")
    bench.score(L, "laser_aging")
    said = tonight(bench)
    assert GO in said if sibling_is_out else "this unplugs: leaf0:u1" in said[WAIT]
    assert tonight(bench.wait()) == said


@pytest.mark.parametrize("repaired", [False, True])
def test_go_and_wait_stay_true_while_nothing_new_is_asked(repaired):
    bench = bench_with()
    bench.score(L, "laser_aging", p=0.2, status="watch")
    assert WAIT in tonight(bench)
    if repaired:
        bench.mark(L, "replace_module", ago=-0.5)
    else:
        bench.score(L, "unknown", p=0.01, status="unknown")
    bench.wait().mark(L, "quarantine")
    going = tonight(bench)
    assert GO in going
    assert tonight(bench.wait()) == going
    bench.wait().mark(L, "release")
    assert WAIT in tonight(bench)


def test_it_lists_the_parts_for_this_step_and_the_next():
    bench = bench_with(cable_type="smf-os2", cable_length_m=30.0, cable_label="T7")
    bench.fit(L, "SN1", side="z", part_number="DR4-X")
    bench.score(L, "fiber", side="z")
    said = tonight(bench)
    assert "Cable: label T7; smf-os2; 30 m" in said["Where"]
    assert "- A fiber (smf-os2; 30 m)" in said["Bring"]
    assert f"next step, a module like that in {FAR} (part number DR4-X)" in said["Bring"]
    assert f"flapcast mark {FAR} replace_module" in said["If it is not"]


@pytest.mark.parametrize("details", [{}, {"profile": "CPO"}, {"cable_type": "aoc"}])
def test_the_next_step_is_what_is_advised_once_this_one_fails(details):
    bench, promised = bench_with(**details), None
    while True:
        bench.wait().flap(L, times=5)
        (ticket,) = bench.night()
        if promised and ticket["repair"] == "investigate":
            assert "No routine repair is left" in promised
            break
        end = f"{ticket['suspect_device']}:{ticket['suspect_port']}"
        assert promised is None or f"mark {end} {ticket['repair']}" in promised
        promised = sections(ticket)["If it is not"]
        bench.mark(L, ticket["repair"], side="a" if end == L else "z")


@pytest.mark.parametrize("cause", ["contamination", "laser_aging"])
def test_a_cable_with_fixed_modules_is_replaced_whole(cause):
    bench = bench_with(cable_type="dac-passive")
    bench.score(L, cause)
    said = tonight(bench)
    assert "Replace the whole cable" in said["What to do"]
    assert said["Bring"] == "- A cable (dac-passive; length not known; part number not known)"


@pytest.mark.parametrize(("port", "profile"), [("gpu2/nvlink4", None), ("l4", "NVLink 5")])
def test_an_nvlink_is_reset_and_only_on_a_drained_host(port, profile):
    name = f"gpu1:{port}"
    bench = Bench([link(name, None, profile=profile)])
    bench.flap(name, times=6, ago=1)
    bench.flap(name, lasting=True)
    (ticket,) = bench.night()
    assert ticket["repair"] == "investigate"
    assert "eseat" not in ticket["title"] + ticket["body"]
    assert "reset the GPUs" in sections(ticket)["What to do"]
    assert "Jobs may be running on gpu1" in sections(ticket)[WAIT]
    bench.wait().mark(name, "quarantine")
    assert "no job is left" in tonight(bench)[GO]


def test_an_nvlink_with_a_module_is_repaired_as_any_other():
    bench = bench_with(profile="nvlink")
    bench.fit(L, "SN1")
    bench.flap(L, times=6)
    assert bench.night()[0]["repair"] == "reseat"


def test_a_name_does_not_become_an_option_or_a_command():
    bench = Bench([link("-w x;y:p1", FAR)])
    bench.score("-w x;y:p1", "contamination")
    assert "flapcast mark -- '-w x;y:p1' clean" in tonight(bench)["What to do"]


class Sick:
    def __init__(self, name, **facts):
        place = {"side": 1, "lane": 2, "lanes": 0b10}
        facts = {f"{name}_{key}": value for key, value in (place | facts).items()}
        self.evidence = [Finding(SYMPTOMS[name], facts | {"z_device": "sw", "z_port": "p1"})]


@pytest.mark.parametrize(
    ("name", "facts", "cure"),
    [
        ("low_rx", {"limit": -8.9}, "sw:p1 lane 2: Rx is above -8.9 dBm"),
        ("loss", {"db": 4.1, "rx_fall_db": 4.1, "baseline_dbm": -1}, "Rx is at least -1.5 dBm"),
        # A rise from 1e-7 must go back to five times that, and one from 1e-12 to a harmless level.
        ("ber", {"limit": 2.4e-4, "now": -4, "rise": 3}, "BER is under 5.0e-7"),
        ("ber", {"limit": 2.4e-4, "now": -5, "rise": 7}, "BER is under 2.4e-7"),
        ("ber", {"limit": 1e-5, "now": -4, "rise": 0}, "BER is under 3.2e-6"),
        ("ber", {"limit": 1e-5, "now": None}, "BER is under 3.2e-6"),
    ],
)
def test_the_reading_that_counts_as_cured(name, facts, cure):
    (said,) = cures(Sick(name, **facts))
    assert cure in said


def test_a_reading_that_is_met_already_is_no_sign_of_a_cure():
    assert cures(Sick("ber", limit=2.4e-4, now=-11, rise=2)) == []

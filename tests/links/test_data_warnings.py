"""A sick collector gives a warning, and no flap."""

from datetime import date

import pytest

from flapcast.ingest.files import ingest
from flapcast.links.loading import load_history
from flapcast.sources.reader import ReadOptions

LINK = ["sw,e1,far,e1"]


def warned(history):
    return set(history.warnings["kind", "device"].rows())


def unplanned(history):
    return history.flaps.filter(planned=False).height


def polls(counts, every_h=6, device="sw"):
    hours = (every_h * poll for poll in range(len(counts)))
    return [
        f"@{1 + hour // 24:02} {hour % 24:02}:00,{device},e1,{count},{900_000 + 3600 * hour}"
        for hour, count in zip(hours, counts, strict=True)
    ]


def optics(device, days, rx=lambda day, lane: -2 - (day * lane % 7) / 50, port="e1", serial="S"):
    return [
        f"@{day:02} {hour:02}:00,{device},{port},{lane},{rx(day, lane)},{serial}{device}"
        for day in days
        for hour in (3, 15)
        for lane in range(1, 5)
    ]


@pytest.fixture
def history_from(workspace, write):
    def load(timezone=None, **files):
        paths = [write(name.replace("_", "."), text) for name, text in files.items()]
        ingest(workspace, paths, ReadOptions(timezone=timezone))
        return load_history(workspace)

    return load


@pytest.mark.parametrize("bad", [0, 39, 255, 65535, 2**32 - 1])
@pytest.mark.parametrize("at", [2, 3, 4], ids=["by day", "last of a day", "first of a day"])
def test_one_bad_poll_is_no_flap(history_of, bad, at):
    history = history_of(counters=polls([*[40] * at, bad, *[40] * 5]))
    assert (unplanned(history), warned(history)) == (0, {("counter_glitch", "sw")})


def test_a_flap_beside_a_bad_poll_still_counts(history_of):
    assert unplanned(history_of(counters=polls([40, 40, 0, 42, 42]))) == 2


def test_an_old_reading_from_before_a_clear_is_no_flap(history_of):
    rows = polls([0] * 8)
    rows[3] = "@01 18:00,sw,e1,3,700000"
    history = history_of(counters=rows)
    assert (unplanned(history), warned(history)) == (0, {("counter_glitch", "sw")})


def test_a_counter_that_is_stuck_is_named(history_of):
    assert warned(history_of(counters=polls([255] * 6))) == {("counter_saturated", "sw")}


def test_a_flap_soon_after_a_clear_is_no_glitch(history_from):
    counts = ["1,9000000", "1,9001000", "0,0", "0,1000", "1,2000", "1,3000"]
    rows = (f"2025-03-01 0{hour}:00,sw,e1,{each}\n" for hour, each in enumerate(counts))
    history = history_from(c_csv="ts,device,port,link_downs,fec_corrected\n" + "".join(rows))
    assert (unplanned(history), warned(history)) == (1, set())


def test_flaps_just_before_a_clear_are_no_glitch(history_from):
    counts = ["1,9000000", "10,9001000", "0,0", "0,1000", "2,2000", "4,3000"]
    rows = (f"2025-03-01 0{hour}:00,sw,e1,{each}\n" for hour, each in enumerate(counts))
    history = history_from(c_csv="ts,device,port,link_downs,fec_corrected\n" + "".join(rows))
    assert (unplanned(history), warned(history)) == (13, set())


def test_a_frozen_port_is_not_observed(history_of):
    frozen = optics("sw", range(1, 15), lambda day, lane: -2 - min(day, 6) * lane / 50)
    history = history_of(optics=frozen + optics("live", range(1, 15)))
    assert warned(history) == {("frozen", "sw")}
    assert dict(history.links["a_device", "observed"].rows()) == {"sw": False, "live": True}


def test_a_port_without_readings_is_not_observed(history_of):
    empty = optics("sw", range(6, 12), lambda *_: "N/A")
    history = history_of(optics=optics("sw", range(1, 6)) + empty + optics("live", range(1, 12)))
    assert warned(history) == {("no_readings", "sw")}
    assert dict(history.links["a_device", "observed"].rows()) == {"sw": False, "live": True}


def test_a_silent_end_is_named_and_its_link_still_observed(history_of):
    rows = optics("sw", range(1, 4)) + optics("far", range(1, 12))
    history = history_of(links=LINK, optics=rows)
    assert (warned(history), history.links["observed"].item()) == ({("silent", "sw")}, True)


def test_a_renamed_port_is_not_left_down(history_of):
    rows = optics("sw", range(1, 4)) + optics("sw", range(4, 9), port="e1/1")
    rows += optics("far", range(1, 9))
    history = history_of(links=LINK, optics=rows, events=["@04 02:00,sw,e1,down"])
    assert warned(history) == {("renamed_port", "sw")}
    assert (unplanned(history), history.links["down"].any()) == (0, False)


@pytest.mark.parametrize(("up", "down"), [("02:02", False), ("09:00", True)])
def test_the_log_alone_shows_a_rename(history_of, up, down):
    events = ["@04 02:00,sw,e1,down", f"@04 {up},sw,e1/1,up"]
    history = history_of(links=LINK, optics=optics("sw", range(1, 9)), events=events)
    assert history.links["down"].any() == down


def test_a_port_that_one_file_cables_twice_is_named(history_of):
    history = history_of(date(2100, 1, 1), links=[*LINK, "sw,e1,other,e1"])
    assert warned(history) == {("port_claimed_twice", "sw")}


def test_a_name_that_fits_two_hosts_is_named(history_of):
    events = [f"@01 10:00,sw.{domain}.example,e1,up" for domain in ("east", "west")]
    assert warned(history_of(links=LINK, events=events)) == {("ambiguous_name", "sw")}


@pytest.mark.parametrize("sw_time", ["2025-03-05 02:00", "2025-03-05 15:30", "2024-03-05 10:00"])
def test_an_outage_logged_a_time_zone_or_a_year_apart_counts_once(history_of, sw_time):
    links, events = [], []
    for port, far in (("e1", "x"), ("e2", "y")):
        links.append(f"sw,{port},{far},e1")
        events += [f"{sw_time}:01,sw,{port},admin_down", f"{sw_time}:41,sw,{port},up"]
        events += [f"@05 10:00:00,{far},e1,down", f"@05 10:00:40,{far},e1,up"]
    history = history_of(links=links, events=events)
    assert warned(history) == {("wrong_clock", "sw")}
    assert history.flaps["planned_reason"].to_list() == ["admin", "admin"]


def test_outages_of_other_lengths_are_not_taken_for_one(history_of):
    events = ["@05 02:00:00,sw,e1,down", "@05 02:00:09,sw,e1,up"]
    events += ["@05 10:00:00,far,e1,down", "@05 10:00:40,far,e1,up"]
    history = history_of(links=LINK, events=events)
    assert (unplanned(history), warned(history)) == (2, set())


def log(*lines):
    return "".join(
        f"{ts} {device} Ebra: %LINEPROTO-5-UPDOWN: Line protocol on Interface Ethernet1, "
        f"changed state to {state}\n"
        for ts, device, state in map(str.split, lines)
    )


def test_a_clock_that_jumps_back_in_a_log_leaves_no_link_down(history_from):
    history = history_from(
        n_log=log(
            "2025-03-05T10:00:00Z sw down",
            "2025-03-05T10:00:10Z other down",
            "2024-03-05T10:00:20Z sw up",
            "2025-03-05T10:00:30Z other up",
        )
    )
    assert warned(history) == {("wrong_clock", "sw")}
    assert history.flaps["duration_s"].to_list() == [20, 20]


def test_the_repeated_hour_keeps_its_order(history_from):
    times = ["01:50:00 sw down", "01:50:05 sw up", "01:10:00 sw down", "01:10:05 sw up"]
    history = history_from("America/Los_Angeles", n_log=log(*(f"2025-11-02T{t}" for t in times)))
    assert [f"{ts:%R}" for ts in history.flaps["down_ts"]] == ["08:50", "09:10"]


def test_a_half_written_log_line_names_no_other_port(history_from):
    line = (
        "2025-03-05T10:00:{}Z mx mib2d[1]: SNMP_TRAP_LINK_{}: ifIndex 5, ifAdminStatus up(1), "
        "ifOperStatus {}, ifName et-0/0/32\n"
    )
    down, up = ("DOWN", "down(2)"), ("UP", "up(1)")
    text = line.format(10, *down) + line.format(20, *up) + line.format(30, *down)
    history = history_from(n_log=text[:-2])
    assert history.links["link_id"].to_list() == ["mx:et-0/0/32"]
    assert history.warnings["kind"].to_list() == ["cut_line"]


def test_a_step_in_the_last_digit_of_an_average_is_no_rise(history_from):
    bers = ["3e-7"] * 4 + ["4e-7"]
    rows = (
        f"2025-03-0{d} 12:00,sw,e1,{ber},{(200 + d) * 86400}\n" for d, ber in enumerate(bers, 1)
    )
    history = history_from(c_csv="ts,device,port,pre_fec_ber,ber_window_s\n" + "".join(rows))
    assert history.counters.collect()["ber_mean"].max() == pytest.approx(4e-7)
    assert warned(history) == {("ber_rounding", "sw")}


def test_an_average_that_falls_after_a_cure_is_no_ber(history_from):
    rows = (
        f"2025-03-0{d} 12:00,sw,e1,{7e-3 / (50 + d):.3e},{(50 + d) * 86400}\n" for d in range(1, 6)
    )
    history = history_from(c_csv="ts,device,port,pre_fec_ber,ber_window_s\n" + "".join(rows))
    assert history.counters.sort("day").collect()["ber_mean"].to_list()[1:] == [0] * 4
    assert warned(history) == set()


def test_two_readings_for_one_lane_are_named(history_of):
    history = history_of(optics=["@01 12:00,sw,e1,,-2,S", "@01 12:00,sw,e1,,-9,S"])
    assert warned(history) == {("ambiguous_rows", "sw")}

"""`flapcast accept`, on a pod of four hosts that is sampled every hour."""

import csv
import itertools
import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from benchmarks.accept import judged

START = datetime(2026, 3, 1, tzinfo=UTC)
HOSTS = range(1, 5)
PLAN = "link_id,a_device,a_port,z_device,z_port,role,pod,rack,z_rack\n" + "".join(
    f"l{n},gpu{n},eth0,leaf1,Ethernet{n},host,p{1 + n // 4},r{12 - n},net\n" for n in HOSTS
)
PORTS = [*((f"gpu{n}", "eth0") for n in HOSTS), *(("leaf1", f"Ethernet{n}") for n in HOSTS)]

col = pl.col
HOST, SWITCH = col("device") == "gpu1", col("port") == "Ethernet1"


def hours(first=0, until=48):
    return col("ts").is_between(at(first), at(until), closed="left")


def at(hour):
    return START + timedelta(hours=hour)


def setting(where, **values):
    return lambda rows: rows.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name)
        for name, value in values.items()
        if name in rows
    )


def lldp(*hosts):
    rows = (f"Et{n}    gpu{host}    eth0    120" for n, host in enumerate(hosts, 1))
    heading = "Port    Neighbor Device ID    Neighbor Port ID    TTL"
    return "\n".join(["leaf1#show lldp neighbors", heading, *rows, ""])


@pytest.fixture
def burn_in(cli, write, tmp_path):
    """Ingest the plan and healthy samples, with changes to the samples and further files."""
    numbers = itertools.count()

    def ingest(*changes, during=hours(), **files):  # noqa: B008
        rows = pl.DataFrame(
            [(at(hour), *port, hour) for hour in range(72) for port in PORTS],
            ["ts", "device", "port", "hour"],
            orient="row",
        ).filter(during)
        noise = col("hour") % 3 / 100
        optics = rows.join(pl.DataFrame({"lane": [1, 2, 3, 4]}), how="cross").with_columns(
            rx_power_dbm=noise - 1,
            tx_power_dbm=noise + 1,
            temperature_c=noise + 50,
            serial="device",
        )
        optics = optics.with_columns(serial=pl.format("{}/{}", "device", "port"))
        counters = rows.with_columns(
            pre_fec_ber=1e-9 * (1 + noise), link_downs=3, fec_uncorrectable=7
        )
        paths = [write(f"{name}.txt", text) for name, text in ({"plan": PLAN} | files).items()]
        for table in (optics, counters):
            for change in changes:
                table = change(table)
            paths.append(tmp_path / f"{next(numbers)}.parquet")
            table.drop("hour").write_parquet(paths[-1])
        assert cli("ingest", *paths).code == 0

    return ingest


@pytest.fixture
def left(cli):
    """The links that do not pass, each as its verdict and reasons."""

    def accept(*flags):
        outcome = cli("accept", "-o", "json", *flags)
        rows = [row for row in outcome.rows if row["verdict"] != "pass"]
        assert outcome.code == (5 if rows else 0)
        return {row["link_id"]: f"{row['verdict']}: {row['reasons']}" for row in rows}

    return accept


def test_a_sound_pod_passes_and_says_what_was_not_checked(burn_in, cli):
    burn_in()
    outcome = cli("accept", "-o", "csv")
    assert outcome.out == "link_id,verdict,reasons\n" + "".join(f"l{n},pass,\n" for n in HOSTS)
    assert outcome.code == 0
    assert "Cabling is not checked" in outcome.err
    assert "Not checked, for lack of data" not in outcome.err


LANE_2 = col("lane") == 2


def on_lane_2(where, **values):
    return lambda rows: setting(where & LANE_2, **values)(rows) if "lane" in rows else rows


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (setting(HOST, rx_power_dbm=-6.5), "fail: gpu1:eth0 lanes 1, 2, 3, 4 Rx is 7.5 dB under"),
        (
            setting(SWITCH & hours(24), rx_power_dbm=-6.5),
            "fail: leaf1:Ethernet1 lanes 1, 2, 3, 4 Rx",
        ),
        (setting(HOST | SWITCH, rx_power_dbm=-6.5), "and the other end is beyond its limit too"),
        (on_lane_2(HOST, rx_power_dbm=-4.5), "fail: gpu1:eth0 lane 2 Rx is 3.5 dB under its best"),
        (on_lane_2(HOST, rx_power_dbm=-40), "fail: no light has reached gpu1:eth0 lane 2"),
        (
            on_lane_2(HOST & hours(45), rx_power_dbm=-40),
            "fail: gpu1:eth0 had no light on lane 2 in 3",
        ),
        (setting(HOST | SWITCH, rx_power_dbm=-40), "fail: no light has reached gpu1:eth0"),
        (setting(HOST, tx_power_dbm=-40), "fail: gpu1:eth0 sends no light on any lane"),
        (setting(HOST & hours(5, 9), rx_power_dbm=-40), "fail: gpu1:eth0 had no light on lane 1,"),
        (setting(HOST & hours(46), rx_power_dbm=-15), "Rx is 16.0 dB under the far Tx"),
        (setting(HOST & hours(40), tx_power_dbm=-40), "fail: gpu1:eth0 sends no light"),
        (setting(HOST, rx_power_dbm=None), "no_data: gpu1:eth0 has given no Rx power"),
        (setting(HOST, pre_fec_ber=None), "no_data: gpu1:eth0 has given no BER"),
        (lambda rows: rows.remove(HOST & hours(1, 47)), "no_data: gpu1:eth0 was watched for 2.5"),
        (
            lambda rows: rows.remove(HOST & hours(3) & LANE_2) if "lane" in rows else rows,
            "no_data: gpu1:eth0 has given no optics since 2026-03-01 02:00",
        ),
        (setting(HOST & hours(5, 7), temperature_c=71), "fail: gpu1:eth0 runs at 71 °C"),
        (setting(HOST & hours(0, 24), pre_fec_ber=3e-5), "fail: gpu1:eth0 BER was 3.0e-5"),
        (setting(HOST & hours(30), fec_uncorrectable=50), "fail: gpu1:eth0 had 43 uncorrectable"),
        (setting(HOST & hours(30), link_downs=5), "fail: 2 unplanned flaps"),
        (lambda rows: rows.remove(HOST), "no_data: gpu1:eth0 has given no optics/counters"),
        (lambda rows: rows.remove(HOST | SWITCH), "no_data: no optics or counters of either end"),
        (lambda rows: rows.remove(HOST & hours(40)), "optics/counters since 2026-03-02 15:00"),
        (lambda rows: rows.remove(HOST & hours(0, 40)), "no_data: gpu1:eth0 was watched for 7 of"),
        (lambda rows: rows.remove(HOST & hours(3, 45)), "no_data: gpu1:eth0 was watched for 5 of"),
    ],
)
def test_a_bad_link_is_named_with_its_reason(burn_in, left, change, said):
    burn_in(change)
    [(link_id, verdict)] = left().items()
    assert link_id == "l1"
    assert said in verdict


def test_a_pod_that_is_dirty_all_over_has_no_peers_to_hide_behind(cli, write, left):
    links = "".join(f"a{n},e1,z{n},e1\n" for n in range(20))
    rows = "".join(
        f"{at(hour)},{end}{n},e1,1,{-5.5 + hour / 1000},3\n"
        for hour in range(14)
        for n in range(20)
        for end in "az"
    )
    optics = write("optics.csv", "ts,device,port,lane,rx_power_dbm,tx_power_dbm\n" + rows)
    cli("ingest", optics, write("links.csv", "a_device,a_port,z_device,z_port\n" + links))
    assert len(left()) == 20
    assert "lack of data: heat, BER, uncorrectable words, flaps." in cli("accept").err


def test_limits_can_be_set(burn_in, left, workspace):
    burn_in(
        setting(HOST & hours(30), link_downs=4), setting(col("device") == "gpu2", rx_power_dbm=-3)
    )
    (workspace.root / "flapcast.toml").write_text("[accept]\nmax_flaps = 1\nmax_loss_db = 3.5")
    assert list(left()) == ["l2"]
    (workspace.root / "flapcast.toml").write_text("[accept]\nmin_hours = 72")
    assert left()["l3"].startswith("no_data")


def test_hosts_that_nobody_collects_are_excused_aloud(burn_in, cli):
    burn_in(lambda rows: rows.filter(device="leaf1"))
    outcome = cli("accept")
    assert (outcome.code, "4 links passed on one end's readings" in outcome.err) == (0, True)


def test_an_outage_that_began_earlier_still_fails_and_planned_work_does_not(burn_in, left):
    log = f"ts,device,port,state\n{at(1)},leaf1,Et1,down\n"
    log += f"{at(30.2)},leaf1,Et2,admin_down\n{at(30.4)},leaf1,Et2,up\n"
    burn_in(setting((col("device") == "gpu2") & hours(31), fec_uncorrectable=900), log=log)
    assert left("--from", at(20).isoformat()) == {"l1": "fail: down since 2026-03-01 01:00 UTC"}


def test_darkness_before_the_first_light_is_the_cabling(burn_in, left):
    burn_in(setting(HOST & hours(0, 3), rx_power_dbm=-40))
    assert left() == {}


def test_an_outage_excuses_only_its_own_errors(burn_in, left):
    log = f"ts,device,port,state\n{at(30.2)},leaf1,Et1,admin_down\n{at(30.4)},leaf1,Et1,up\n"
    burn_in(setting(HOST & hours(24), fec_uncorrectable=7 + 100 * (col("hour") - 24)), log=log)
    assert "gpu1:eth0 had 2,200 uncorrectable errors" in left()["l1"]


def test_a_switch_that_keeps_restarting_fails_its_links(burn_in, left):
    falls = (
        f"{at(hour + after)},leaf1,Et{n},{state}\n"
        for hour in (5.2, 15.2, 25.2)
        for n in HOSTS
        for after, state in ((0, "down"), (0.1, "up"))
    )
    burn_in(log="ts,device,port,state\n" + "".join(falls))
    assert set(left().values()) == {"fail: leaf1 restarted 3 times, with no maintenance window"}


def test_a_pod_that_fell_silent_as_a_whole_does_not_pass(burn_in, left):
    of_p2 = (col("device") == "gpu4") | (col("port") == "Ethernet4")
    burn_in(lambda rows: rows.remove(of_p2 & hours(20)))
    assert left("--pod", "p2")["l4"].startswith("no_data")


def test_optics_that_stopped_everywhere_are_missed(burn_in, left):
    burn_in(lambda rows: rows.remove(hours(14)) if "lane" in rows else rows)
    assert len(left()) == 4


def test_from_cuts_within_a_day(burn_in, left):
    burn_in(
        setting(HOST & hours(0, 27), pre_fec_ber=1e-3, temperature_c=80, rx_power_dbm=-40),
        setting(HOST & hours(26), link_downs=9, fec_uncorrectable=500),
    )
    assert list(left()) == ["l1"]
    assert left("--from", at(27).isoformat()) == {}
    assert set(left("--from", at(99).isoformat()).values()) == {
        "no_data: no optics or counters of either end have been read in that time"
    }


@pytest.mark.parametrize("logged", [True, False])
def test_a_repaired_link_is_watched_anew(burn_in, left, cli, logged):
    fault = setting(HOST & hours(0, 44), pre_fec_ber=1e-3), setting(HOST & hours(44), link_downs=4)
    new_module = setting(HOST & hours(44) | HOST & hours(48, 72), serial=pl.lit("new"))
    later = setting(HOST & hours(48, 72), link_downs=4)
    changes = (*fault, later) if logged else (*fault, later, new_module)
    burn_in(*changes)
    if logged:
        cli("mark", "gpu1:eth0", "reseat", "--at", at(43.2).isoformat())
    assert re.match(r"no_data: gpu1:eth0 was watched for [23] of the 12 hours", left()["l1"])
    burn_in(*changes, during=hours(48, 72))
    assert left() == {}


def test_swapped_cables_are_named_until_lldp_shows_them_right(burn_in, left, cli, write):
    burn_in(lldp=lldp(2, 1, 3, 4))
    found = left("--pod", "p1")
    assert list(found) == ["l1", "l2"]
    assert "leaf1:Ethernet1 goes to gpu2:eth0, where the plan has gpu1:eth0" in found["l1"]
    cli("ingest", write("again.txt", lldp(1, 2, 3, 4)))
    assert left() == {}


def test_a_corrected_plan_holds_for_all_the_data(burn_in, left, cli, write):
    burn_in(lldp=lldp(2, 1, 3, 4))
    corrected = PLAN.replace("gpu1", "gpu#").replace("gpu2", "gpu1").replace("gpu#", "gpu2")
    cli("ingest", write("corrected.csv", corrected))
    assert left() == {}


def test_any_file_can_be_named_as_the_plan(burn_in, left, cli, tmp_path):
    burn_in(seen=PLAN.replace("gpu1", "other"))
    assert "names no file with links" in cli("accept", "--plan", tmp_path / "0.parquet").err
    assert "another name for it" in left("--plan", tmp_path / "plan.txt")["l1"]


def test_the_punch_list_goes_by_the_rack_to_work_in(burn_in, cli, workspace):
    burn_in(
        setting(col("device").is_in(["gpu1", "gpu3"]), rx_power_dbm=-9),
        setting(col("port") == "Ethernet2", temperature_c=75),
        plan=PLAN.replace(",net", ",=net"),
    )
    assert cli("accept", "--pod", "p1").code == 5
    with (workspace.reports("accept") / "punch-list-p1.csv").open() as sheet:
        rows = [(row["rack"], row["device"], row["task"][:17]) for row in csv.DictReader(sheet)]
    assert rows == [
        ("'=net", "leaf1", "Restore the airfl"),
        ("r9", "gpu3", "Inspect and clean"),
        ("r11", "gpu1", "Inspect and clean"),
    ]
    assert cli("accept", "--pod", "p2").code == 0


def test_a_plan_alone_passes_nothing_and_a_wrong_pod_is_refused(cli, write, left):
    cli("ingest", write("plan.csv", PLAN))
    assert {said[:7] for said in left().values()} == {"no_data"}
    outcome = cli("accept", "--pod", "P1")
    assert (outcome.code, "The pods are p1, p2." in outcome.err) == (2, True)


def test_every_defect_of_a_simulated_pod_is_found():
    links = judged(seed=1, links=256, each=2)
    assert links.filter(~col("defect").is_in(["good", "other"]))["right"].to_list() == [True] * 20
    assert len(links.filter(defect="good", verdict="fail")) <= 2

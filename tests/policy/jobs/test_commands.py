"""`why`, `cost` and `nodes`, the advice, and where else jobs show."""

import shutil
from datetime import date

import polars as pl
import pytest

import flapcast
from flapcast.hostlists import fold
from flapcast.policy.jobs.node_risk import to_avoid
from flapcast.settings.policy import PolicySettings
from flapcast.storage.workspace import Workspace
from tests.policy.jobs.cluster import DAY, HOUR, TONIGHT, Cluster, at

HOSTILE = "<script>alert(1)</script>\x1b[2J"


def why(cli, *arguments):
    outcome = cli("why", *arguments, "-o", "json")
    assert outcome.code == 0, outcome.err
    return outcome.rows


def test_why_needs_no_night_and_publishes_nothing(cluster, cli, workspace):
    cluster.job(name=HOSTILE, raw_id="70")
    cluster.flap("gpu02", -640)
    cluster.flap("gpu03", -100, 2)
    cluster.ingest()
    [row] = why(cli, "7")
    assert (row["verdict"], row["link_id"], row["gpus"]) == ("link", "gpu02", 32)
    assert [each["ts"][11:] for each in row["timeline"]] == [
        *("07:00:00Z", "11:49:20Z", "11:58:20Z", "12:00:00Z")
    ]
    assert why(cli, "70") == [row]
    text = cli("why", "7").out
    assert "gpu02 probably killed it." in text
    assert "as when a watchdog fires" in text
    assert "\x1b" not in text
    assert not workspace.database.exists()
    [described] = why(cli, "--at", "2025-03-10T13:00+01:00", "--nodes", "gpu[01-04]")
    assert (described["verdict"], described["link_id"]) == ("link", "gpu02")


@pytest.mark.parametrize(
    ("job", "flaps", "verdict", "words"),
    [
        ({}, [], "no_link", "No link is to blame."),
        ({}, ["gpu01", "gpu02", "gpu03"], "several_links", "One of 3 links"),
        ({"nodes": "gpu[01-08]"}, "leaf1", "planned_outage", "a device restarted"),
        ({"state": "COMPLETED"}, ["gpu01"], "did_not_fail", "it ended as COMPLETED"),
        ({"end": None, "state": "RUNNING"}, [], "did_not_fail", "still running"),
        ({"state": "CANCELLED"}, ["gpu01"], "cannot_tell", "may have hung when gpu01"),
        ({"end": None}, ["gpu01"], "cannot_tell", "its end is not recorded"),
        ({"end": 11 * HOUR}, [], "cannot_tell", "does not cover the job's end"),
        ({"start": -21 * DAY, "end": -20 * DAY}, [], "cannot_tell", "stored for 2025-02-18"),
        ({"nodes": "ghost[1-2]"}, [], "cannot_tell", "no link is known for 2 of its 2 nodes"),
    ],
)
def test_the_verdict(cluster, cli, job, flaps, verdict, words):
    cluster.job(**job)
    of_device = [link for link, ends in cluster.ends.items() if flaps in (ends[0][0], ends[1][0])]
    for link in of_device or flaps:
        cluster.flap(link)
    cluster.ingest()
    row = why(cli, "7")[0]
    assert (row["verdict"], words in row["summary"]) == (verdict, True), row["summary"]
    assert words in " ".join(cli("why", "7").out.split())


def test_a_near_miss_and_what_was_not_checked_are_said(cluster, cli):
    cluster.rows["links"].clear()
    cluster.job(nodes="gpu02", start=-11 * DAY, end=-10 * DAY + 5 * HOUR)
    cluster.flap("gpu02", -10 * DAY + 5 * HOUR + 15)
    cluster.ingest()
    [row] = why(cli, "7")
    assert row["verdict"] == "no_link"
    assert "down for 90 s" in row["timeline"][-1]["event"]
    for words in ("went down 15 s after", "no links table names the far end", "no night has run"):
        assert words in row["gaps"]


def test_why_knows_an_old_outage_from_the_night_until_it_ends(cluster, cli):
    cluster.flap("gpu02", -8 * DAY, None)
    cluster.job(start=-620)
    flapcast.run(cluster.ingest().workspace.root)
    cluster.event("gpu02", 13 * HOUR, "up")
    cluster.job("8", start=14 * HOUR - 620, end=14 * HOUR)
    cluster.event("gpu08", 15 * HOUR, "up")
    cluster.ingest()
    assert [why(cli, job)[0]["verdict"] for job in "78"] == ["link", "no_link"]


def test_why_tells_each_failed_run_and_finds_an_arrays_tasks(cluster, cli):
    cluster.job("7_1")
    cluster.job("7_1", start=900, end=HOUR)
    cluster.job("7_2", "gpu09", state="COMPLETED")
    cluster.job("77")
    cluster.flap("gpu02")
    cluster.ingest()
    assert [row["verdict"] for row in why(cli, "7")] == ["no_link", "link"]
    assert [row["verdict"] for row in why(cli, "7_1", "--at", "2025-03-10T12:05")] == ["link"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["8"], "No job '8' is stored"),
        (["7", "--at", "2020-01-01"], "did not run on 2020-01-01"),
        ([], "Give a JOB"),
        (["--at", "2025-03-10"], "Give a JOB"),
        (["--at", "2025-03-10", "--nodes", "gpu[1-"], "is no list of nodes"),
    ],
)
def test_why_says_what_to_ask(cluster, cli, arguments, words):
    cluster.job()
    cluster.ingest()
    outcome = cli("why", *arguments)
    assert (outcome.code, words in outcome.err) == (2, True), outcome.err


@pytest.fixture(scope="module")
def two_nights(tmp_path_factory):
    """gpu02 keeps falling under a job of 2,048 GPUs, gpu10 under a small one, gpu14 under none.

    gpu03 falls once, unforeseen. One host may be out.
    """
    cluster = Cluster(Workspace(tmp_path_factory.mktemp("jobs")))
    for number in range(8):
        start = (number - 8) * 6 * HOUR
        end = start + 6 * HOUR - 600
        cluster.job(f"{HOSTILE}{number}", start=start, end=end, gpus=2048)
        cluster.flap("gpu03" if number == 7 else "gpu02", end - 60)
        cluster.job(f"s{number}", "gpu[10-11]", start, end, state="COMPLETED", gpus=16)
        for more in range(3):
            cluster.flap("gpu10", start + HOUR * (1 + more), 2)
            cluster.flap("gpu14", start + HOUR * (1 + more) + 900, 90)
    for link, part in (("gpu02", "PN-A"), ("gpu03", "PN-B")):
        for day in (-3, -2, -1, 0):
            row = {"ts": at(day * DAY), "device": link, "port": "mlx5_0", "rx_power_dbm": -1.0}
            cluster.rows["optics"].append(row | {"serial": link, "part_number": part})
    root = cluster.ingest().workspace.root
    flapcast.run(root, as_of=date(2025, 3, 10))
    flapcast.run(root, as_of=TONIGHT)
    return root


@pytest.fixture
def published(two_nights, workspace):
    shutil.copytree(two_nights, workspace.root)
    return workspace


def test_quarantines_go_by_what_they_save(published):
    advice = flapcast.table(published.root, "recommendations").rows_by_key("link_id", named=True)
    [large], [small], [idle] = (advice[link] for link in ("gpu02", "gpu10", "gpu14"))
    assert (large["action"], large["held_by"]) == ("quarantine", None)
    assert large["gpu_hours_saved"] > 10 * large["gpu_hours_given_up"] > 0
    assert f"saves {large['gpu_hours_saved']:,.1f} GPU-hours" in large["reasons"]
    assert f"gives up {large['gpu_hours_given_up']:,.1f} GPU-hours" in large["reasons"]
    assert (small["action"], small["priority"]) == ("dampen", "high")
    assert "not worth a quarantine" in small["reasons"]
    assert (idle["action"], idle["held_by"], idle["gpu_hours_saved"]) == (
        *("quarantine", "budget", None),
    )


def test_an_occasional_flapper_is_taken_out_only_under_a_costly_job(cluster):
    for link, nodes, gpus in (("gpu02", "gpu[01-04]", 2048), ("gpu10", "gpu[09-12]", 32)):
        cluster.job(link, nodes, -9 * DAY, None, state="RUNNING", gpus=gpus)
        cluster.flap(link, -3 * HOUR)
        cluster.flap(link, 3 * HOUR)
    flapcast.run(cluster.ingest().workspace.root)
    advice = flapcast.table(cluster.workspace.root, "recommendations")
    assert advice["link_id", "action"].rows() == [("gpu02", "quarantine"), ("gpu10", "dampen")]


@pytest.mark.parametrize(
    ("bers", "flaps", "with_job", "waits"),
    [
        pytest.param((2e-6, 1.8e-5), 2, True, True, id="a small rise"),
        pytest.param((2e-6, 1.8e-5), 2, False, False, id="no job"),
        pytest.param((2e-6, 1.8e-5), 5, True, False, id="a heavy offender"),
        pytest.param((2e-8, 1.8e-5), 2, True, False, id="a large rise"),
        pytest.param((1e-5, 9e-5), 2, True, False, id="near the limit"),
    ],
)
def test_a_ber_that_may_only_wander_waits_for_its_repair(cluster, bers, flaps, with_job, waits):
    for quarter in range(-36, 2):
        row = {"ts": at(quarter * 6 * HOUR), "device": "gpu02", "port": "mlx5_0"}
        cluster.rows["optics"].append(row | {"pre_fec_ber": bers[quarter > -12]})
    for number in range(flaps):
        cluster.flap("gpu02", -3 * HOUR * number)
    if with_job:
        cluster.job(start=-9 * DAY, end=None, state="RUNNING")
    flapcast.run(root := cluster.ingest().workspace.root)
    [advice] = flapcast.table(root, "recommendations").filter(link_id="gpu02").to_dicts()
    assert advice["repair"] == "replace_module"
    assert advice["priority"] == ("low" if waits else "high")
    assert ("its repair can wait" in advice["reasons"]) == waits


def test_cost_adds_up_every_way_and_says_what_was_warned_of(published, cli):
    total = flapcast.table(published.root, "interruptions")["gpu_hours_lost"].sum()
    assert total == pytest.approx(8 * 2048 * 46 / 60, rel=0.03)
    groups = {by: cli("cost", "--by", by, "-o", "json").rows for by in ("cause", "part", "month")}
    for rows in groups.values():
        assert sum(row["gpu_hours_lost"] for row in rows) == pytest.approx(total, abs=0.2)
    assert [row["part_number"] for row in groups["part"]] == ["PN-A", "PN-B"]
    assert [(row["month"], row["killed_jobs"]) for row in groups["month"]] == [("2025-03", 8)]
    outcome = cli("cost", "--from", "2025-03-10", "--to", "2025-03-10", "-o", "json")
    found = [(row["link_id"], row["killed_jobs"], row["warned_share"]) for row in outcome.rows]
    assert sorted(found) == [("gpu02", 1, 1), ("gpu03", 1, 0)]
    assert "had warned of 50%" in outcome.err
    assert "restart_minutes = 15" in outcome.err
    assert "For 75% of the loss, no day" in cli("cost").err


def test_without_jobs_the_cost_is_unknown_and_hosts_still_have_a_risk(cluster, cli):
    flapcast.run(cluster.ingest().workspace.root)
    assert "The cost is not known" in cli("cost").err
    assert len(cli("nodes", "-o", "json").rows) == 16
    assert cli("nodes", "--avoid").out == "\n"
    assert "gpu_hours_lost" not in cluster.workspace.metrics.read_text()


def test_a_hosts_risk_joins_its_links_for_any_length_of_job(cluster, cli):
    cluster.cable("second", ("gpu02", "mlx5_1"), ("leaf2", "h99"), role="host")
    for link, times in (("gpu02", 1), ("second", 2)):
        for number in range(times):
            cluster.flap(link, -DAY * number)
    flapcast.run(root := cluster.ingest().workspace.root)
    risk = flapcast.table(root, "risk").filter(a_device="gpu02")
    by_hours = {h: cli("nodes", "--hours", h, "-o", "json").rows[0] for h in (1, 24, 72, 168, 720)}
    for hours, column in ((24, "p_flap_1d"), (168, "p_flap_7d"), (720, "p_flap_30d")):
        assert by_hours[hours]["p_flap"] == pytest.approx(1 - (1 - risk[column]).product())
    assert (by_hours[1]["node"], by_hours[1]["link_id"]) == ("gpu02", "second")
    chances = [row["p_flap"] for row in by_hours.values()]
    assert chances == sorted(set(chances))


@pytest.mark.parametrize(
    ("policy", "hosts"),
    [
        ("", 1),
        ("max_gpus_out_pct = 0", 0),
        ("max_gpus_out_pct = 100", 3),
        ("max_gpus_out_pct = 100\nmin_capacity = 0.875", 2),
    ],
)
def test_the_hosts_to_avoid_are_the_worst_that_capacity_allows(published, cli, policy, hosts):
    (published.root / "flapcast.toml").write_text(f"[policy]\n{policy}")
    worst = [row["node"] for row in cli("nodes", "-o", "json").rows]
    assert set(worst[:3]) == {"gpu02", "gpu10", "gpu14"}
    outcome = cli("nodes", "--avoid")
    assert outcome.out == fold(worst[:hosts]) + "\n"
    assert ("leave no room" in outcome.err) == (hosts < 3)


def test_a_host_with_a_link_down_is_avoided_before_a_riskier_one():
    hosts = pl.DataFrame(
        {"node": ["risky", "down", "well"], "status": ["at_risk", "down", "ok"]}
    ).with_columns(gpus=8.0, out=False, bad=pl.col("status") != "ok")
    avoided, kept = to_avoid(hosts, PolicySettings(max_gpus_out_pct=34, min_capacity=0.5))
    assert (avoided["node"].to_list(), kept["node"].to_list()) == (["down"], ["risky"])


def test_killed_jobs_show_in_the_story_ticket_report_and_metrics(published, cli):
    assert "Probably killed 7 jobs" in (story := cli("show", "gpu02").out)
    assert "\x1b" not in story
    assert "Probably killed 7 jobs" in cli("why", f"{HOSTILE}6").out
    bodies = "".join(flapcast.table(published.root, "tickets")["body"])
    assert "it probably killed 7 jobs in 30 days" in bodies
    assert "\x1b" not in bodies
    total = flapcast.table(published.root, "interruptions")["gpu_hours_lost"].sum()
    page = (published.reports(TONIGHT) / "report.html").read_text()
    assert f"<b>{total:,.0f} GPU-hours</b> (8 killed jobs)" in page
    [advice] = flapcast.table(published.root, "recommendations").filter(link_id="gpu02").to_dicts()
    saved, given_up = advice["gpu_hours_saved"], advice["gpu_hours_given_up"]
    assert f"<p>GPU-hours: saves {saved:,.0f}, gives up {given_up:,.0f}</p>" in page
    assert "<script>alert" not in page
    assert "flapcast_jobs_killed 8.0" in published.metrics.read_text()


def test_why_sees_what_came_after_the_night(published, cli):
    cluster = Cluster(published)
    cluster.rows.clear()
    cluster.files = 100
    cluster.job("today", start=15 * HOUR, end=20 * HOUR)
    cluster.flap("gpu02", 20 * HOUR - 60)
    cluster.ingest()
    [row] = why(cli, "today")
    assert (row["verdict"], row["link_id"]) == ("link", "gpu02")


def test_new_settings_apply_to_why_at_once_and_to_cost_with_the_next_night(published, cli):
    assert why(cli, f"{HOSTILE}6")[0]["verdict"] == "link"
    settings = "[jobs]\nsurvives_s = 100\ncheckpoint_minutes = 600"
    (published.root / "flapcast.toml").write_text(settings)
    assert why(cli, f"{HOSTILE}6")[0]["verdict"] == "no_link"
    said = cli("cost").err
    assert "checkpoint_minutes = 60," in said
    assert "have changed since" in said

from datetime import date

import numpy as np
import polars as pl
import pytest

from flapcast.policy.jobs.intervals import meeting
from flapcast.storage.workspace import Workspace
from tests.policy.jobs.cluster import DAY, HOUR, Cluster, at

SPANNING = "gpu[05-12]"


@pytest.mark.parametrize(
    ("link", "seconds", "lasts", "blamed"),
    [
        ("gpu02", -60, 90, True),
        ("gpu02", -640, 90, True),
        ("gpu02", -60, None, True),
        ("gpu02", -60, 2, False),
        ("gpu02", -60, 25, False),
        ("gpu02", -1830, 90, False),
        ("gpu02", 45, 90, False),
        ("gpu05", -60, 90, False),
        ("up1-0", -60, 90, False),
    ],
    ids=[
        *("retries run out", "watchdog", "still down", "blip", "survivable", "long before"),
        *("after the end", "another host's", "uplink of a job within one leaf"),
    ],
)
def test_only_a_long_timely_outage_that_the_job_needs_is_blamed(
    cluster, link, seconds, lasts, blamed
):
    cluster.job()
    cluster.flap(link, seconds, lasts)
    assert cluster.blame()[link] > 0.9 if blamed else cluster.blame()[link] < 0.2


def test_the_settings_say_what_is_long_and_what_is_late(cluster):
    cluster.settings("[jobs]\nsurvives_s = 7.5\nwatchdog_minutes = 30")
    cluster.job()
    cluster.flap("gpu02", -1850, 12)
    assert cluster.blame()["gpu02"] > 0.9


@pytest.mark.parametrize("state", ["COMPLETED", "OUT_OF_MEMORY", "PREEMPTED", "CANCELLED"])
def test_a_run_that_did_not_fail_has_no_suspect(cluster, state):
    cluster.job(state=state)
    cluster.flap("gpu02")
    assert cluster.interruptions().is_empty()


def test_the_loss_is_counted_once_however_many_links_and_flaps(cluster):
    cluster.job()
    for link, seconds in (("gpu01", -120), ("gpu02", -120), ("gpu02", -40)):
        cluster.flap(link, seconds, 35)
    rows = cluster.interruptions()
    assert sorted(rows["link_id"]) == ["gpu01", "gpu02"]
    assert 0.95 < rows["probability"].sum() <= 1
    assert rows["gpu_hours_lost"].sum() == pytest.approx(32 * (30 + 2 + 15) / 60, rel=0.03)


def test_a_young_run_loses_only_its_age(cluster):
    cluster.job(start=-660)
    cluster.flap("gpu02")
    [row] = cluster.interruptions().rows(named=True)
    assert row["gpu_hours_lost"] / row["probability"] == pytest.approx(32 * (10 + 1 + 15) / 60)


@pytest.mark.parametrize("role", ["host", None])
def test_a_link_on_the_path_is_a_suspect_but_less_than_the_jobs_own(workspace, role):
    cluster = Cluster(workspace, role)
    cluster.job(nodes=SPANNING)
    cluster.flap("up1-0")
    cluster.flap("gpu01")  # Its host runs nothing, and is no switch on the way.
    assert cluster.blame() == {"up1-0": pytest.approx(0.95, abs=0.05)}
    cluster.flap("gpu06")
    blame = cluster.blame()
    assert blame["gpu06"] > 2 * blame["up1-0"] > 0


def test_without_roles_an_idle_host_on_two_rails_is_no_spine(workspace):
    cluster = Cluster(workspace, role=None)
    for number in range(1, 17):
        rail = f"rail{(number + 7) // 8}", f"h{number}"
        cluster.cable(f"second{number}", (f"gpu{number:02}", "mlx5_1"), rail)
    cluster.job(nodes=SPANNING)
    cluster.flap("gpu01")
    cluster.flap("up2-1")
    assert list(cluster.blame()) == ["up2-1"]


def test_a_host_that_is_named_twice_counts_once(cluster):
    cluster.job(nodes="gpu02,GPU02,gpu[02-03]", gpus=None, state="ERROR")
    cluster.flap("gpu02")
    assert cluster.interruptions()["gpus"].to_list() == [16]


def test_other_jobs_on_the_path_strengthen_or_weaken_the_case(tmp_path):
    def blame(others_end):
        cluster = Cluster(Workspace(tmp_path / str(others_end)))
        cluster.job(nodes="gpu01,gpu09", start=-1000)
        for other in range(2, 8):
            state = "COMPLETED" if others_end > 100 else "FAILED"
            cluster.job(f"o{other}", f"gpu{other:02},gpu{other + 8}", end=others_end, state=state)
        cluster.flap("up1-0")
        return cluster.blame()["up1-0"]

    fell, went_on = blame(20), blame(HOUR)
    assert fell / (1 - fell) > 5 * went_on / (1 - went_on)


def test_jobs_that_fall_together_without_an_outage_point_elsewhere(cluster):
    cluster.job(nodes="gpu01,gpu09")
    cluster.flap("up1-0")
    assert cluster.blame()["up1-0"] > 0.9
    for host in range(10, 17):
        cluster.job(f"o{host}", f"gpu{host}", end=host)
    [row] = cluster.interruptions().rows(named=True)
    assert row["probability"] < 0.3
    assert "7 other jobs failed then with no outage" in row["reasons"]


def test_where_jobs_ride_out_long_outages_a_match_is_chance(cluster):
    """As with adapters that fail over, whatever survives_s says."""
    for number in range(1, 600):
        start = -9 * DAY + number * 1250
        cluster.job(f"o{number}", "gpu[09-10]", start, start + 1240, state="COMPLETED")
        cluster.flap("gpu09", start + 10)
        state = "COMPLETED" if number % 3 else "FAILED"
        cluster.job(f"u{number}", "gpu[11-12]", start, start + 1240, state=state)
    cluster.job(start=-1000)
    cluster.flap("gpu02")
    impact = cluster.impact()
    assert impact.tables["kill_rates"].filter(reach="own", length="long")["kill_rate"][0] < 0.01
    assert impact.tables["interruptions"]["probability"].sum() < 0.2


def test_a_counter_blames_less_surely_than_a_log(cluster):
    cluster.job()
    for hour, count in ((-1.5, 3), (-0.5, 3), (0.5, 4)):
        row = {"ts": at(hour * HOUR), "device": "gpu02", "port": "mlx5_0", "link_downs": count}
        cluster.rows["counters"].append(row)
    [row] = cluster.interruptions().rows(named=True)
    assert 0.5 < row["probability"] < 0.9
    assert "between 2025-03-10 11:30 and 2025-03-10 12:30 UTC" in row["reasons"]


def test_a_link_that_was_down_at_the_launch_is_a_suspect(cluster):
    cluster.flap("gpu02", -3 * HOUR, None)
    cluster.job(start=-620)
    [row] = cluster.interruptions().rows(named=True)
    assert row["probability"] > 0.5
    assert "already down when the job began" in row["reasons"]


def test_planned_work_explains_an_end_and_is_no_links_failure(cluster):
    cluster.job()
    cluster.flap("gpu02")
    window = {"start_ts": at(-HOUR), "end_ts": at(HOUR), "device": "gpu02"}
    cluster.rows["maintenance"].append(window)
    assert cluster.interruptions().is_empty()


def test_a_step_that_was_tried_again_is_an_interruption_and_a_last_step_is_not_doubled(cluster):
    cluster.job(end=3 * HOUR)
    cluster.job(step_id="0")
    cluster.job(step_id="1", start=60, end=3 * HOUR + 76)
    cluster.flap("gpu02")
    cluster.flap("gpu03", 3 * HOUR - 60)
    assert cluster.interruptions()["link_id", "step_id"].rows() == [("gpu02", "0"), ("gpu03", None)]


def test_each_run_of_a_requeued_job_is_judged_alone(cluster):
    cluster.job(state="NODE_FAIL")
    cluster.job(start=900, end=2 * HOUR)
    cluster.flap("gpu02")
    assert cluster.interruptions()["end_ts"].to_list() == [at(0)]


def test_two_sources_of_one_run_count_once(cluster):
    cluster.job(cluster="east")
    cluster.job(nodes="gpu01,gpu02,gpu03,gpu04")
    cluster.flap("gpu02")
    assert cluster.interruptions()["cluster"].to_list() == ["east"]


def test_an_end_after_the_day_scored_is_not_known_yet(cluster):
    cluster.job(end=12 * HOUR + 60)
    cluster.flap("gpu02", 12 * HOUR - 60, 40)
    assert cluster.interruptions().is_empty()
    assert len(cluster.interruptions(date(2025, 3, 12))) == 1


def test_the_jobs_log_picks_among_links_but_makes_no_flap(cluster):
    cluster.job()
    cluster.error("retries_exhausted", device="gpu01", port="mlx5_0", peer="GPU03")
    assert cluster.interruptions().is_empty()
    cluster.flap("gpu02")
    cluster.flap("gpu03")
    blame = cluster.blame()
    assert blame["gpu03"] > 0.75 > 0.25 > blame["gpu02"]


@pytest.mark.parametrize("named", [{"job_id": "7"}, {"job_id": None, "device": "gpu04"}])
def test_the_jobs_log_shows_that_a_timeout_was_a_hang(cluster, named):
    cluster.job(state="TIMEOUT")
    cluster.flap("gpu02", -3 * HOUR)
    cluster.error("watchdog_timeout", -3 * HOUR + 1805, timeout_s=1800, **named)
    assert cluster.blame()["gpu02"] > 0.9


def test_a_port_error_is_no_sign_of_a_hang(cluster):
    cluster.job(state="CANCELLED")
    cluster.flap("gpu02")
    cluster.error("port_error", -60, device="gpu02", port="mlx5_0")
    assert cluster.interruptions().is_empty()


@pytest.mark.parametrize(("delay_s", "lasts"), [(40, 12), (1830, 90)])
@pytest.mark.parametrize(("times", "blamed"), [(2, 0), (12, 12)])
def test_the_fleet_overrules_the_settings_only_by_many_cases(
    cluster, delay_s, lasts, times, blamed
):
    for number in range(times):
        end = -number * 6 * HOUR
        cluster.job(str(number), start=end - 5 * HOUR, end=end)
        cluster.flap("gpu02", end - delay_s, lasts)
    assert (cluster.interruptions()["probability"] > 0.5).sum() == blamed


def test_an_error_is_no_second_flap_beside_the_logged_outage(cluster):
    cluster.job()
    cluster.flap("gpu02")
    cluster.event("gpu02", -58, "down", reported_as="error")
    kills = cluster.impact().tables["kill_rates"]
    assert kills.filter(pl.col("exposures") > 0)["length"].to_list() == ["long"]


def test_nodes_are_matched_by_spelling_alias_and_rule_and_the_rest_are_named(cluster):
    cluster.settings("[scripts.slurm_nodes]\n'gpu(03)' = 'slurm\\1'")
    cluster.rows["aliases"].append({"alias_device": "n2", "device": "gpu02"})
    cluster.job(nodes="GPU01.example.net,n2,slurm03,ghost[1-2]", gpus=None)
    cluster.job("8", "ghost3")
    cluster.job("cpu", "login1", gpus=0)
    for link in ("gpu01", "gpu02", "gpu03"):
        cluster.flap(link)
    impact = cluster.impact()
    rows, warnings = impact.tables["interruptions"], dict(impact.warnings["kind", "detail"].rows())
    assert rows["link_id", "gpus"].rows() == [("gpu01", 40), ("gpu02", 40), ("gpu03", 40)]
    assert "taken from the inventory" in rows["reasons"][0]
    assert warnings["unknown_nodes"].startswith("2 jobs ran on nodes that match no known host")
    assert "ghost1, ghost2, ghost3. " in warnings["unknown_nodes"]
    assert "aliases" in warnings["unknown_nodes"]
    assert warnings["gpus_not_recorded"].startswith("The GPUs of 1 job ")


def test_a_run_whose_end_never_came_is_not_at_stake_for_ever(cluster):
    cluster.job(start=-9 * DAY, end=None, state="RUNNING", gpus=2048)
    before = cluster.impact().stakes["gpu02"]
    cluster.job("8", start=-8 * DAY, end=None, state="RUNNING")
    after = cluster.impact().stakes["gpu02"]
    assert before.episode_gpu_hours == pytest.approx(64 * after.episode_gpu_hours)


@pytest.mark.parametrize("seed", range(5))
def test_spans_meet_as_they_do_pair_by_pair(seed):
    rng = np.random.default_rng(seed)

    def spans(name):
        drawn = rng.integers(0, (3, 40, 6), size=(60, 3)).tolist()
        rows = [(n, key, at(start), at(start + long)) for n, (key, start, long) in enumerate(drawn)]
        return pl.DataFrame(rows, [name, "key", "start", "end"], orient="row")

    left, right = spans("left"), spans("right")
    wanted = [
        (a, b)
        for a, key, start, end in left.rows()
        for b, other, since, until in right.rows()
        if key == other and start <= until and since <= end
    ]
    assert sorted(meeting(left, right, "key").rows()) == wanted

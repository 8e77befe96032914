from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flapcast.hostlists import expand
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.jobs.cluster import Cluster
from flapcast.simulate.jobs.network import Network
from flapcast.simulate.jobs.runs import Blow, Run
from flapcast.simulate.jobs.workload import SELF_FAILED, Job, Workload
from flapcast.simulate.topology import DAY_S, Topology
from flapcast.tables.inputs import INPUTS
from flapcast.tables.schema import midnight

DAYS, GPUS = 20, 512
RUN = ["job_id", "start_ts"]
SKEW = timedelta(seconds=10)
JOB = Job(0, 16, 9e4, "COMPLETED", 0, 30, 600, 3600, 900, True, 1)

col = pl.col


@pytest.fixture(scope="module")
def fleet():
    fleet = Fleet(5, links=2 * GPUS, samples_per_day=1, fault_scale=3)
    for _ in range(DAYS):
        fleet.step()
    return fleet


@pytest.fixture(scope="module")
def ran(fleet):
    cluster = Cluster(fleet, Workload(survives_s=16, logged_share=1))
    tables = cluster.catch_up()
    return tables["jobs"], tables["job_errors"], cluster.kills()


@pytest.fixture(scope="module")
def by_flaps(fleet, ran):
    flaps = fleet.flaps().join(fleet.inventory().drop("gpus"), on="link_id")
    kills = ran[2].filter(cause="flap")
    joined = kills.join(flaps, on=["link_id", "down_ts"])
    assert len(joined) == len(kills) > 50
    return joined


def on_hosts(jobs):
    return jobs.with_row_index("row").join(expand(jobs["nodes"]), on="row")


def seconds(first, last):
    return (col(last) - col(first)).dt.total_seconds()


def test_rows_keep_the_rules_of_their_tables(ran):
    for name, rows in zip(("jobs", "job_errors"), ran, strict=False):
        assert rows.schema == INPUTS[name].schema
        assert not rows.select(INPUTS[name].key).is_duplicated().any()
    running = ran[0].filter(col("end_ts").is_null())
    assert set(running["state"]) == {"RUNNING"}


def test_most_jobs_are_small_and_most_gpu_hours_are_in_large_ones():
    fleet = Fleet(5, links=2 * GPUS, samples_per_day=1)
    for _ in range(DAYS):
        fleet.step()
    jobs = (
        Cluster(fleet)
        .catch_up()["jobs"]
        .with_columns(col("end_ts").fill_null(midnight(fleet.today)))
    )
    gpu_s = jobs.select(col("gpus") * seconds("start_ts", "end_ts")).to_series()
    assert 0.8 < gpu_s.sum() / (GPUS * DAYS * DAY_S) < 0.93
    assert jobs["gpus"].median() <= 4
    assert gpu_s.filter(jobs["gpus"] >= 32).sum() > gpu_s.sum() / 2


def test_no_gpu_runs_two_jobs(ran):
    runs = on_hosts(ran[0]).with_columns(col("gpus") // pl.len().over("row"))
    changes = pl.concat(
        [
            runs.select("node", "gpus", ts="start_ts"),
            runs.select("node", -col("gpus"), ts="end_ts").drop_nulls(),
        ]
    )
    in_use = changes.sort("ts", "gpus").select(col("gpus").cum_sum().over("node"))
    assert in_use["gpus"].max() == 8


def test_jobs_stay_in_one_pod_mostly(fleet, ran):
    pods = fleet.inventory().select("pod", node="a_device").unique()
    runs = on_hosts(ran[0].filter(col("gpus") > 8)).join(pods, on="node")
    assert 0.02 < (runs.group_by("row").agg(col("pod").n_unique())["pod"] > 1).mean() < 0.4


@pytest.mark.parametrize("share", [0.1, 0.4])
def test_the_share_of_jobs_that_fail_by_themselves_is_settable(fleet, share):
    cluster = Cluster(fleet, Workload(self_failure_share=share))
    jobs = cluster.catch_up()["jobs"]
    failed = jobs.filter(col("state").is_in(list(SELF_FAILED))).join(
        cluster.kills(), on=RUN, how="anti"
    )
    assert len(failed) / jobs["job_id"].n_unique() == pytest.approx(share, abs=0.025)


def test_a_flap_kills_only_what_uses_its_link_and_cannot_outlast_it(ran, by_flaps):
    own = by_flaps.filter(role="host")
    assert len(
        own.join(on_hosts(ran[0]), left_on=[*RUN, "a_device"], right_on=[*RUN, "node"])
    ) == len(own)
    assert 0 < len(by_flaps) - len(own) < len(own)
    assert by_flaps["gpus"].min() > 8
    assert set(by_flaps["state"]) == {"FAILED", "NODE_FAIL"}
    length_s = by_flaps.select(seconds("down_ts", "up_ts")).to_series()
    assert length_s.min() >= 4
    assert (length_s >= 16).mean() > 0.8


def test_a_long_outage_of_a_jobs_own_link_always_ends_it(fleet, ran):
    long = fleet.flaps().filter(seconds("down_ts", "up_ts") > 100)
    met = (
        on_hosts(ran[0].filter(col("gpus") > 8))
        .join(long.join(fleet.inventory(), on="link_id"), left_on="node", right_on="a_device")
        .filter(col("down_ts").is_between(col("start_ts") + SKEW, col("end_ts") - SKEW))
    )
    assert len(met) > 5
    assert set(met["state"]) <= set(SELF_FAILED)


def test_death_follows_the_retries_or_the_watchdog(by_flaps):
    delay_s = by_flaps.select(seconds("down_ts", "end_ts")).to_series()
    assert 0.3 < delay_s.is_between(0, 200).mean() < 0.7
    assert 0.25 < delay_s.is_between(590, 800).mean() < 0.6


def test_killed_jobs_are_often_requeued_under_their_id(ran, by_flaps):
    later = by_flaps.join(ran[0], on="job_id").filter(col("start_ts_right") > col("end_ts"))
    assert 0.5 < later.n_unique(RUN) / len(by_flaps) < 0.9


def test_jobs_that_fail_by_themselves_also_complain_of_the_network(ran):
    _, errors, kills = ran
    unharmed = errors.join(kills, on="job_id", how="anti")
    assert set(unharmed["kind"]) == {"port_error", "retries_exhausted", "watchdog_timeout"}
    assert {"host_restart", "repair"} <= set(kills["cause"])


def test_the_loss_is_the_unsaved_work_the_stall_and_the_restart():
    run = Run(1, JOB, [0, 1], start_s=1000, end_s=1000 + 2 * 3600 + 1200 + 600, state="FAILED")
    assert run.gpu_hours_lost(Blow(1000 + 2 * 3600 + 1200, "flap")) == 16 * (20 + 10 + 15) / 60


def test_traffic_seldom_crosses_a_spine_within_a_pod_and_always_between_pods():
    network, uplinks = Network(Topology(1024).links, seed=0), range(1, 512, 16)

    def crossing_share(hosts):
        runs = (Run(number, JOB, hosts, 0, 1, "FAILED") for number in range(60))
        return sum(any(network.carries(link, run, set()) for link in uplinks) for run in runs) / 60

    assert 0 < crossing_share([0, 1]) < 0.25
    assert crossing_share([0, 40]) == 1
    run = Run(0, JOB, [0, 40], 0, 1, "FAILED")
    assert all(network.carries(link, run, set(uplinks) - {link}) for link in uplinks)


def test_no_job_starts_on_a_drained_host_until_it_is_released():
    fleet = Fleet(1, links=128, samples_per_day=1)
    cluster, starts = Cluster(fleet), []
    for action in ("quarantine", "release"):
        fleet.apply("link-0001", action)
        fleet.step()
        fleet.step()
        jobs = cluster.catch_up()["jobs"].filter(col("start_ts") > midnight(fleet.start) + SKEW)
        starts.append(len(on_hosts(jobs).filter(node="gpu001")))
    assert starts[0] == 0 < starts[1]


def test_no_job_starts_on_a_host_whose_link_is_down(fleet, ran):
    flaps = fleet.flaps().join(fleet.inventory(), on="link_id")
    pairs = on_hosts(ran[0]).join(flaps, left_on="node", right_on="a_device")
    during = col("start_ts").is_between(col("down_ts") + SKEW, col("up_ts") - SKEW)
    assert pairs.filter(during).is_empty()


def test_daily_exports_end_as_one_long_export_does():
    fleet = Fleet(2, links=256, samples_per_day=1, fault_scale=5)
    daily, exports = Cluster(fleet), []
    for _ in range(8):
        fleet.step()
        exports.append(daily.catch_up()["jobs"])
    at_once = Cluster(fleet)
    latest = pl.concat(exports).unique(RUN, keep="last")
    assert_frame_equal(latest, at_once.catch_up()["jobs"], check_row_order=False)
    assert len(daily.kills())
    assert_frame_equal(daily.kills(), at_once.kills())

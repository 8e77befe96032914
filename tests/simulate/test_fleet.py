from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flapcast.simulate.crew import CARELESS, Crew
from flapcast.simulate.faults import CAUSES
from flapcast.simulate.files import write_days
from flapcast.simulate.fleet import Fleet
from flapcast.tables.inputs import INPUTS

ARRIVAL = ["link_id", "cause", "gradual", "device", "port", "lane", "onset_ts"]


def run(fleet, days):
    steps = [fleet.step() for _ in range(days)]
    return {table: pl.concat(step[table] for step in steps) for table in steps[0]}


def standing(fleet, cause):
    return fleet.faults().filter(pl.col("end_ts").is_null(), cause=cause)


@pytest.fixture(scope="module")
def month():
    fleet = Fleet(3, links=600, samples_per_day=2)
    return fleet, run(fleet, 30)


def test_rows_keep_the_rules_of_their_tables(month):
    fleet, tables = month
    for name, frame in (tables | {"links": fleet.inventory()}).items():
        table = INPUTS[name]
        assert len(frame)
        assert frame.schema == table.schema
        assert not frame.select(table.key).is_duplicated().any()
        for column in table.columns:
            values = frame[column.name]
            assert not (column.required and values.has_nulls())
            assert not column.bounds or values.is_between(*column.bounds).all()
            assert not column.choices or values.is_in(column.choices).all()


def test_a_step_gives_only_its_own_day():
    fleet = Fleet(0, links=200, fault_scale=5, samples_per_day=1)
    for _ in range(10):
        day, tables = fleet.today, fleet.step()
        for name in ("optics", "counters", "events", "actions"):
            assert (tables[name]["ts"].dt.date() == day).all()


def test_no_port_is_cabled_twice():
    links = Fleet(0, links=1100).inventory()
    ends = [links.select(pl.concat_str(f"{e}_device", f"{e}_port")).to_series() for e in "az"]
    assert pl.concat(ends).is_unique().all()


def test_a_month_has_every_kind_of_trouble(month):
    fleet, tables = month
    assert set(fleet.faults()["cause"]) == set(CAUSES)
    assert set(fleet.faults()["gradual"]) == {True, False}
    assert set(tables["events"]["state"]) >= {"down", "up", "module_removed"}
    assert (tables["optics"]["pre_fec_ber"] == 0).any()
    assert len(tables["counters"]) < 30 * 2 * 1200
    unforetold = fleet.flaps().join(fleet.faults(), on="link_id", how="anti")
    assert 0 < unforetold["link_id"].n_unique() < fleet.flaps()["link_id"].n_unique() / 2


def test_logs_tell_of_the_true_flaps(month):
    fleet, tables = month
    flaps = fleet.flaps().filter(pl.col("down_ts").dt.date() < fleet.today).sort("down_ts")
    logged = flaps.join(fleet.inventory(), on="link_id", maintain_order="left").join_asof(
        tables["events"].filter(state="down").sort("ts"),
        left_on="down_ts",
        right_on="ts",
        by_left=["a_device", "a_port"],
        by_right=["device", "port"],
        strategy="forward",
        tolerance=timedelta(seconds=2),
        check_sortedness=False,
    )
    assert 0.9 < logged["ts"].is_not_null().mean() < 1


def test_a_seed_gives_the_same_rows():
    first, second, other = (run(Fleet(seed, links=40), 2) for seed in (1, 1, 2))
    for table in first:
        assert_frame_equal(first[table], second[table])
    assert not first["optics"].equals(other["optics"])


def test_quarantine_averts_flaps_and_changes_no_arrival():
    left, held = (
        Fleet(5, links=100, fault_scale=4, samples_per_day=1, background_repairs=False)
        for _ in range(2)
    )
    for link_id in held.inventory()["link_id"]:
        held.apply(link_id, "quarantine")
    run(left, 8)
    tables = run(held, 8)
    assert len(tables["actions"].filter(action="quarantine")) == 100
    assert_frame_equal(left.faults()[ARRIVAL], held.faults()[ARRIVAL])
    assert len(held.flaps()) >= len(left.flaps()) > 0
    assert held.flaps()["averted"].all()
    assert len(tables["events"]) < len(left.flaps())


@pytest.mark.parametrize(
    ("action", "right_end", "low", "high"),
    [
        ("replace_module", True, 0.85, 1),
        ("replace_module", False, 0, 0.1),
        ("clean", True, 0, 0.02),
    ],
)
def test_a_laser_is_cured_only_by_replacing_its_own_module(action, right_end, low, high):
    fleet = Fleet(2, links=2000, samples_per_day=1, background_repairs=False)
    lasers = standing(fleet, "laser_aging").join(fleet.inventory(), on="link_id")
    for fault in lasers.iter_rows(named=True):
        end = "a" if (fault["device"] == fault["a_device"]) == right_end else "z"
        fleet.apply(fault["link_id"], action, fault[f"{end}_device"], fault[f"{end}_port"])
    assert len(fleet.step()["actions"].filter(action=action)) >= len(lasers) > 30
    after = fleet.faults().join(lasers, on=["link_id", "onset_ts"], how="semi")
    assert low <= after["repair_ts"].is_not_null().mean() <= high


def test_files_hold_every_day_and_a_second_call_adds_more(tmp_path):
    fleet = Fleet(1, links=20, samples_per_day=1)
    write_days(fleet, 8, tmp_path)
    write_days(fleet, 1, tmp_path)
    counters = pl.read_csv(tmp_path / "counters-*.csv", infer_schema=False)
    assert counters["ts"].n_unique() == 9
    assert pl.read_parquet(tmp_path / "optics-*.parquet")["ts"].n_unique() == 9
    assert len(pl.read_csv(tmp_path / "links.csv")) == 20


def test_sampling_can_be_made_denser_between_days():
    fleet = Fleet(1, links=20, samples_per_day=1)
    fleet.step()
    day, fleet.samples_per_day = fleet.today, 24
    stamps = fleet.step()["optics"]["ts"]
    assert stamps.dt.date().unique().to_list() == [day]
    assert stamps.dt.hour().n_unique() == 24


def test_a_careless_crew_works_at_any_hour_and_its_log_is_late_or_missing():
    fleet = Fleet(1, links=200, samples_per_day=1, background_repairs=False, crew=CARELESS)
    for link_id in fleet.inventory()["link_id"]:
        fleet.apply(link_id, "clean")
    first_day, later = fleet.step()["actions"], run(fleet, 6)["actions"]
    visits = fleet.visits().filter(action="clean").join(fleet.inventory(), on="link_id")
    assert len(visits) == 200
    assert visits["ts"].dt.hour().n_unique() == 24
    assert (visits["wrong_end"] == (visits["device"] == visits["z_device"])).all()
    assert 0.04 < visits["wrong_end"].mean() < 0.2
    assert 0.07 < visits["logged_ts"].is_null().mean() < 0.25
    assert 0.3 < (visits["logged_ts"] > visits["ts"]).mean() < 0.5
    log = pl.concat([first_day, later]).filter(action="clean")
    assert len(first_day) < len(log)
    assert set(log["ts", "device", "port"].rows()) == set(
        visits["logged_ts", "a_device", "a_port"].drop_nulls().rows()
    )


def test_a_shut_port_sends_no_light_until_it_is_enabled():
    fleet = Fleet(1, links=2, fault_scale=0, crew=Crew(shuts_port=1))
    near, far = {"device": "gpu001"}, {"device": "leaf01", "port": "Ethernet1/1"}
    fleet.apply("link-0001", "quarantine")
    shut = run(fleet, 2)
    assert shut["events"].filter(**near)["state"].to_list() == ["admin_down"]
    assert set(shut["optics"].filter(**near)["tx_power_dbm", "bias_ma"].rows()) == {(-40, 0)}
    assert set(shut["optics"].filter(**far)["rx_power_dbm"]) == {-40}
    fleet.apply("link-0001", "enable")
    enabled = fleet.step()
    assert enabled["events"].filter(**near)["state"].to_list() == ["up"]
    assert enabled["optics"]["rx_power_dbm"].min() > -10


def test_bad_links_are_bad_on_the_first_day():
    fleet = Fleet(1, links=40, fault_scale=0, bad_links=5)
    day = fleet.step()
    ends = {end.pop("defect"): end for end in fleet.defects().drop("link_id").rows(named=True)}
    optics = {defect: day["optics"].filter(**end) for defect, end in ends.items()}
    assert optics["dark_lane"]["tx_power_dbm"].min() == -40
    assert -9 < optics["weak_tx"]["tx_power_dbm"].min() < -5
    assert optics["loss"]["rx_power_dbm"].max() < -7
    assert optics["hot"]["temperature_c"].min() > 75
    counters = day["counters"].filter(**ends["high_ber"])
    assert counters["fec_uncorrectable"].max() > 1000

"""The held-out mechanisms are tested by their rules alone, so that this file names none."""

from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flapcast.simulate.faults import CAUSES, MIXES
from flapcast.simulate.files import write_days
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.held_out import HELD_OUT
from flapcast.simulate.sensors import SENSORS
from flapcast.tables.inputs import INPUTS

col = pl.col
PORT = ["device", "port"]
FITTED = {"failing_fan", "blocked_cage", "sagging_supply", "drifting_reading", "bad_lot"}
HIDDEN = {each.name for each in HELD_OUT if not each.is_harmless}


def run(fleet, days):
    steps = [fleet.step() for _ in range(days)]
    return {table: pl.concat(step[table] for step in steps) for table in steps[0]}


def simulate(mix, **options):
    fleet = Fleet(1, 1536, mix, samples_per_day=1, **options)
    return fleet, run(fleet, 40)


@pytest.fixture(scope="module")
def unfamiliar():
    return simulate("unfamiliar")


@pytest.fixture(scope="module")
def held_out():
    return simulate("held_out")


@pytest.fixture(scope="module")
def faultless():
    return simulate("unfamiliar", fault_scale=0)


def with_first_flap(fleet):
    faults = fleet.faults().with_row_index()
    during = col("down_ts").is_between("onset_ts", col("end_ts").fill_null(col("down_ts")))
    flaps = faults.join(fleet.flaps(), on="link_id").filter(during)
    return faults.join(flaps.group_by("index").agg(col("down_ts").min()), on="index", how="left")


def readings(tables, name):
    """A reading by port or device; a counter's is log10 of its daily rise."""
    table = SENSORS[name].table if name in SENSORS else "optics"
    if table == "signals":
        return (
            tables[table]
            .filter(name=name)
            .with_columns(lane=0)
            .select("ts", *PORT, "lane", "value")
        )
    if table == "counters":
        rise = (col(name).diff().over(PORT).clip(0) + 1).log10()
        return tables[table].select("ts", *PORT, lane=0, value=rise)
    lit = tables[table].remove(col("rx_power_dbm") == -40)
    return lit.select("ts", *PORT, "lane", value=name)


def changes(tables, name, spells):
    """Each spell's largest change on a lane, from before its onset to the days before `until`."""
    rows = readings(tables, name)
    place = ["device"] if rows["port"].has_nulls() else PORT
    before = col("value").filter(col("ts") < col("onset_ts")).median()
    late = col("value").filter(col("ts").is_between(col("until") - timedelta(days=3), "until"))
    change = (late - before).get((late - before).abs().arg_max(), null_on_oob=True)
    joined = spells.select(*place, "onset_ts", "until").unique().join(rows, on=place)
    lanes = joined.group_by(*place, "onset_ts", "until", "lane").agg(change=change).drop_nulls()
    largest = col("change").get(col("change").abs().arg_max())
    return lanes.group_by(*place, "onset_ts", "until").agg(largest)["change"]


def foretold(fleet, mechanism):
    faults = with_first_flap(fleet).filter("foretold", mechanism=mechanism)
    return faults.rename({"down_ts": "until"}).drop_nulls("until")


@pytest.mark.parametrize("mix", MIXES)
def test_the_familiar_mixes_have_no_more_readings_or_mechanisms(mix):
    fleet = Fleet(1, 200, mix)
    day, faults = fleet.step(), fleet.faults()
    assert "signals" not in day
    assert day["optics"]["voltage_v"].is_null().all()
    assert fleet.harmless_changes().is_empty()
    assert (faults["mechanism"] == faults["cause"]).all()
    assert (faults["foretold"] == faults["gradual"]).all()


def test_an_unknown_mix_is_refused():
    with pytest.raises(ValueError, match="no mix 'heldout'"):
        Fleet(1, 2, "heldout")


def test_rows_keep_the_rules_of_their_tables(held_out):
    for name, frame in held_out[1].items():
        table = INPUTS[name]
        assert frame.select(table.names).schema == table.schema
        assert not frame.select(table.key).is_duplicated().any()
        for column in table.columns:
            assert not column.bounds or frame[column.name].is_between(*column.bounds).all()


@pytest.mark.parametrize(
    ("mix", "mechanisms", "low", "high"),
    [("unfamiliar", FITTED, 0.35, 0.65), ("held_out", HIDDEN, 0.55, 0.85)],
)
def test_each_mix_fails_by_its_own_mechanisms(request, mix, mechanisms, low, high):
    faults = with_first_flap(request.getfixturevalue(mix)[0])
    failed = faults.drop_nulls("down_ts")
    assert set(failed["mechanism"]) - set(CAUSES) == mechanisms
    assert low < failed["mechanism"].is_in(mechanisms).mean() < high
    assert (faults["held_out"] == faults["mechanism"].is_in(HIDDEN)).all()
    new = faults.filter(col("mechanism").is_in(mechanisms))
    assert set(new["cause"]) == {"overheating", "power", "cohort", "anomaly"}
    assert 0.5 < new["foretold"].mean() < 0.9
    assert new["down_ts"].is_null().mean() > 0.2


@pytest.mark.parametrize(
    ("mechanism", "name", "low", "high"),
    [
        ("failing_fan", "fan_rpm", -5000, -1000),
        ("failing_fan", "temperature_c", 8, 25),
        ("blocked_cage", "temperature_c", 10, 35),
        ("sagging_supply", "voltage_v", -0.25, -0.07),
        ("sagging_supply", "rx_power_dbm", -0.3, 0.3),
    ],
)
def test_a_reading_moves_before_the_first_flap(unfamiliar, mechanism, name, low, high):
    fleet, tables = unfamiliar
    assert low < changes(tables, name, foretold(fleet, mechanism)).median() < high


def test_held_out_faults_show_before_the_first_flap(held_out):
    fleet, tables = held_out
    for mechanism in HELD_OUT:
        for name in () if mechanism.is_harmless else mechanism.symptoms:
            spells = foretold(fleet, mechanism.name)
            devices = fleet.ports().sample(len(spells), seed=0)
            elsewhere = spells.with_columns(devices["device"], devices["port"])
            moved, usual = (changes(tables, name, s).abs().median() for s in (spells, elsewhere))
            assert moved > 2 * usual


def test_a_bad_lot_shows_in_serials_and_date_codes():
    fleet = Fleet(2, 1000, "unfamiliar", samples_per_day=1, fault_scale=5)
    faults = fleet.faults().filter(mechanism="bad_lot")
    modules = fleet.step()["optics"].filter(lane=1).with_columns(lot=col("serial").str.head(6))
    assert len(faults) > 10
    assert modules.join(faults, on=PORT)["lot"].n_unique() <= 2
    assert modules["lot"].n_unique() > 40
    week = modules["date_code"].str.to_date("%y%m%d").dt.strftime("%g%V")
    assert (week == modules["lot"].str.tail(4)).all()


@pytest.mark.parametrize(
    ("action", "cured"),
    [("investigate", {"overheating", "power"}), ("replace_module", {"cohort", "anomaly"})],
)
def test_airflow_and_power_are_not_cured_by_a_new_module(action, cured):
    fleet = Fleet(3, 1000, "unfamiliar", samples_per_day=1, fault_scale=5, background_repairs=False)
    standing = fleet.faults().filter(col("mechanism").is_in(FITTED), col("end_ts").is_null())
    for link_id, device, port in standing["link_id", "device", "port"].rows():
        fleet.apply(link_id, action, device, port)
    fleet.step()
    after = fleet.faults().join(standing, on=["link_id", "onset_ts"], how="semi")
    shares = after.group_by("cause").agg(col("repair_ts").is_not_null().mean()).rows()
    assert {cause for cause, share in shares if share > 0.6} == cured


def test_harmless_changes_show_and_cause_no_flaps(faultless):
    fleet, tables = faultless
    spells = fleet.harmless_changes().with_columns(until=tables["optics"]["ts"].max())
    grown = spells.filter(col("end_ts").is_null(), col("onset_ts").dt.month() == 1)
    assert changes(tables, "rx_power_dbm", grown.filter(mechanism="rx_monitor")).median() < -1
    settled = spells.filter(col("end_ts").is_null(), mechanism="settling_ber")
    errors = tables["counters"].filter(col("ts").dt.month() == 2, col("ber_window_s").is_null())
    worst = errors.join(settled, on=PORT).group_by(PORT).agg(col("pre_fec_ber").max())
    assert worst["pre_fec_ber"].median() > 100 * errors["pre_fec_ber"].median()
    assert worst["pre_fec_ber"].max() < 2.4e-5
    assert fleet.faults().is_empty()
    assert spells["link_id"].n_unique() > 300
    assert fleet.flaps()["link_id"].n_unique() < 15


def test_random_fleets_differ_and_hold_nothing_out():
    fleets = [Fleet(seed, 256, "random") for seed in range(8)]
    days = [fleet.step() for fleet in fleets]
    faults = pl.concat(fleet.faults() for fleet in fleets)
    assert set(faults["mechanism"]) - set(CAUSES) <= FITTED
    assert set(faults["mechanism"]) & FITTED
    assert len({fleet.samples_per_day for fleet in fleets}) > 2
    assert {day["counters"]["pre_fec_ber"].is_null().all() for day in days} == {True, False}
    assert len({frozenset(day["signals"]["name"]) for day in days}) > 2
    for table, rows in Fleet(0, 256, "random").step().items():
        assert_frame_equal(rows, days[0][table])


def test_a_fault_whose_reading_is_not_reported_is_not_foretold():
    fleet = Fleet(6, 1000, "random", samples_per_day=1, fault_scale=10)
    assert fleet.step()["optics"]["voltage_v"].is_null().all()
    sags = fleet.faults().filter(mechanism="sagging_supply")
    assert sags["gradual"].any()
    assert not sags["foretold"].any()


def test_files_hold_every_reading(tmp_path):
    write_days(Fleet(1, 20, "unfamiliar", samples_per_day=1), 8, tmp_path)
    signals = pl.read_parquet(tmp_path / "signals-*.parquet")
    written = {*signals["name"], *pl.read_parquet(tmp_path / "optics-*.parquet").columns}
    written |= set(pl.read_csv(tmp_path / "counters-*.csv", infer_schema=False).columns)
    assert set(SENSORS) - written <= {"snr_db"}
    assert signals["ts"].n_unique() == 8
    assert signals.filter(name="fan_rpm")["port"].is_null().all()

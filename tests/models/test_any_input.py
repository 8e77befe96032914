"""Every subset of the inputs gives a useful night."""

import numpy as np
import polars as pl
import pytest

DAY = np.arange(-14, 0) + 0.5
RAMP = (1 + DAY / 10).clip(0)


def flaps(port, days):
    downs = pl.DataFrame({"day": days, "device": "leaf", "port": port, "state": "down"})
    ups = downs.with_columns(pl.col("day") + 2e-5, state=pl.lit("up"))
    return pl.concat([downs, ups])


def ports(**columns):
    """A sick port and a sound one, from each column's two series."""
    return pl.concat(
        pl.DataFrame(
            {"day": DAY, "device": "leaf", "port": port}
            | {name: np.broadcast_to(pair[index], DAY.shape) for name, pair in columns.items()}
        )
        for index, port in enumerate(("sick", "sound"))
    )


def test_a_storm_of_flaps_in_one_day_of_logs_ranks_first(scored):
    events = pl.concat([flaps("30", -0.5 + 5e-5 * np.arange(257)), flaps("8", [-0.1])])
    storm, single = scored(events=events)["risk"].rows(named=True)
    assert (storm["link_id"], storm["status"], storm["basis"]) == ("leaf:30", "at_risk", "prior")
    assert storm["reasons"].startswith("257 unplanned flaps in 1 episode")
    assert single["status"] == "watch"


def test_neighbours_that_flap_together_share_a_cause(scored):
    events = pl.concat(
        flaps(f"Ethernet{4 * port}", -6.9 + 0.3 * port + np.array([0, 0.5, 1, 2]))
        for port in range(16)
    )
    risk = scored(events=events)["risk"]
    assert risk["cause", "suspect_device"].unique().rows() == [("shared", "leaf")]


@pytest.mark.parametrize(
    ("table", "columns", "cause"),
    [
        ("counters", {"pre_fec_ber": (10 ** (-9 + 4.5 * RAMP), 1e-9)}, "ber_drift"),
        (
            "counters",
            {"fec_corrected": (np.cumsum(10 ** (7 + 5 * RAMP)).round(), 0.0)},
            "ber_drift",
        ),
        ("counters", {"fec_uncorrectable": (np.cumsum(50 * (DAY > -3)), 7)}, "intermittent"),
        ("counters", {"fec_uncorrectable": (900 * np.arange(14), np.arange(14))}, "intermittent"),
        ("optics", {"rx_power_dbm": (-4 * RAMP, -3.0)}, "contamination"),
        ("optics", {"rx_power_dbm": (-40.0 * (DAY > -2), -3.0)}, "fiber"),
        ("optics", {"bias_ma": (50 + 8 * RAMP, 70.0)}, "laser_aging"),
        ("optics", {"snr_db": (22 - 4 * RAMP, 19.0)}, "ber_drift"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_one_column_finds_the_sick_port(scored, table, columns, cause):
    risk = scored(**{table: ports(**columns)})["risk"]
    assert risk["link_id", "cause"].rows() == [("leaf:sick", cause), ("leaf:sound", None)]


def test_a_single_sample_is_judged_against_its_profiles_limit(scored):
    rows = {"day": -0.5, "device": "leaf", "port": ["kp4", "zr"], "profile": [None, "coherent"]}
    scores = scored(counters=pl.DataFrame(rows | {"pre_fec_ber": 1e-3}))
    assert scores["risk"]["status"].to_list() == ["at_risk", "ok"]
    assert scores["ber_forecast"]["lane", "ber_limit", "drifting", "days_to_limit"].rows() == [
        (None, 2.4e-4, False, 0),
        (None, 2e-2, False, None),
    ]


def test_a_link_with_no_rows_is_unknown_and_has_a_risk(scored):
    scores = scored(
        links=pl.DataFrame([{"a_device": "a", "a_port": "1", "z_device": "z", "z_port": "1"}])
    )
    assert scores["risk"]["status", "reasons"].rows() == [
        ("unknown", "nothing reports on this link")
    ]
    assert 0 < scores["risk"]["p_flap_7d"].item() < 0.01
    assert scores["cohorts"].is_empty()


def test_an_open_outage_is_down(scored):
    events = flaps("1", [-0.5]).head(1).with_columns(state=pl.lit("admin_down"))
    assert scored(events=events)["risk"]["status", "reasons"].rows() == [
        ("down", "down since 2026-02-28 12:00 UTC, by command")
    ]


def test_a_bad_cohort_is_flagged_and_a_small_one_with_a_lemon_is_not(scored):
    firmware = ["bad"] * 40 + ["good"] * 158 + ["small"] * 2
    modules = pl.DataFrame({"firmware": firmware, "vendor": "V", "part_number": "P"})
    modules = modules.with_columns(port=pl.int_range(200).cast(str), device=pl.lit("leaf"))
    optics = modules.with_columns(serial="port").join(
        pl.DataFrame({"day": [-2.9, -0.1]}), how="cross"
    )
    flapping = [flaps(str(port), [-2 + port / 200]) for port in (*range(15), 50, 60, 70, 80)]
    events = pl.concat([*flapping, flaps("199", -2.5 + np.arange(20) / 10)])
    cohorts = scored(optics=optics, events=events)["cohorts"]
    assert cohorts.filter("flagged")["rank", "firmware", "links", "flapped_links"].rows() == [
        (1, "bad", 40, 15)
    ]
    assert cohorts["rate_ratio"][0] == pytest.approx((15 / 40) / (5 / 160))
    assert cohorts.filter(firmware="small")["rate_ratio_low"].item() < 1


def test_one_vendors_parts_at_either_end_are_both_cohorts(scored):
    ports = pl.DataFrame({"port": ["1", "2", "3"]})
    links = ports.select(
        a_device=pl.lit("host"), a_port="port", z_device=pl.lit("leaf"), z_port="port"
    )
    parts = pl.DataFrame({"device": ["host", "leaf"], "part_number": ["DR4", "DR8"], "vendor": "V"})
    modules = parts.join(ports, how="cross").with_columns(serial=pl.col("device") + pl.col("port"))
    optics = modules.join(pl.DataFrame({"day": [-2.9, -0.1]}), how="cross")
    cohorts = scored(links=links, optics=optics)["cohorts"]
    assert set(cohorts["part_number", "modules"].rows()) == {("DR4", 3), ("DR8", 3), (None, 6)}

"""A fleet with one link for each story, read twice a day for 30 days."""

import re

import numpy as np
import polars as pl
import pytest

DAY = np.arange(-30, 0, 0.5)[:, None] + 0.25
RAMP = (1 + DAY / 10).clip(0)
LANE_3 = np.arange(1, 5) == 3
CLOSING = {"ber": 5 * RAMP}
DIRT = {"rx": -3 * RAMP * LANE_3, "ber": 5 * RAMP * LANE_3}
WORN = {"bias": 0.2 * (1 + DAY / 30)}

# What changes at the A and Z ends.
STORIES = {
    "sound": ({}, {}),
    "dirty": ({}, DIRT),
    "bent": ({"rx": -3 * RAMP}, {"rx": -3.2 * RAMP} | CLOSING),
    "laser": (WORN | {"tx": -3 * RAMP}, {"rx": -3 * RAMP} | CLOSING),
    "drift": ({"ber": 5 * RAMP * LANE_3}, {}),
    "loose": ({}, {"rx": -3.0 * (DAY > -6) * (DAY % 2 < 0.5)}),
    "noisy": ({"ber": 5}, {}),
    "cleaned": ({}, {name: change * (DAY < -2) for name, change in DIRT.items()}),
    "cleaned in vain": ({}, DIRT),
    "swapped": ({"rx": -1.5 * (DAY > -5), "bias": 0.15 * (DAY > -5), "serial": "new"}, {}),
    "swapped in vain": (
        {"tx": -7 * (DAY > -12) * LANE_3, "serial": "as weak"},
        {"rx": -7 * (DAY > -12) * LANE_3},
    ),
    "moved from": ({"bias": WORN["bias"] * (DAY < -5), "serial": "spare"}, {}),
    "moved to": ({"bias": WORN["bias"] * (DAY > -5), "serial": "moved from a"}, {}),
    "silent": ({"until": -6}, {"until": -6}),
    **{f"shared {n}": ({}, CLOSING) for n in range(3)},
}


def ends(link):
    shared = link.startswith("shared")
    return (link, "a"), (("leaf", f"Ethernet{link[-1]}") if shared else (f"{link} far", "z"))


def readings(link, side, rng):
    changes, (device, port) = STORIES[link][side], ends(link)[side]
    serial = f"{link} {'az'[side]}"

    def signal(name, noise):
        return changes.get(name, 0) + rng.normal(0, noise, (len(DAY), 4))

    columns = {
        "day": DAY,
        "lane": np.arange(1, 5),
        "serial": np.where(DAY > -5, changes.get("serial", serial), serial),
        "rx_power_dbm": signal("rx", 0.04),
        "tx_power_dbm": 1 + signal("tx", 0.03),
        "bias_ma": 60 * (1 + signal("bias", 0.002)),
        "pre_fec_ber": 10 ** (-10 + signal("ber", 0.1)),
    }
    rows = pl.DataFrame({k: np.broadcast_to(v, (len(DAY), 4)).ravel() for k, v in columns.items()})
    rows = rows.with_columns(device=pl.lit(device), port=pl.lit(port))
    return rows.filter(pl.col("day") < changes.get("until", 0))


@pytest.fixture(scope="module")
def scores(scored):
    rng = np.random.default_rng(0)
    return scored(
        links=pl.DataFrame(
            [(link, *ends(link)[0], *ends(link)[1]) for link in STORIES],
            ["link_id", "a_device", "a_port", "z_device", "z_port"],
            orient="row",
        ),
        optics=pl.concat(readings(link, side, rng) for link in STORIES for side in (0, 1)),
        actions=pl.DataFrame(
            {"day": -2, "device": ["cleaned", "cleaned in vain"], "port": "a", "action": "clean"}
        ),
    )


def risk_of(scores, link):
    return scores["risk"].row(by_predicate=pl.col("link_id") == link, named=True)


@pytest.mark.parametrize(
    ("link", "cause", "device", "lane"),
    [
        ("dirty", "contamination", "dirty far", 3),
        ("cleaned in vain", "contamination", "cleaned in vain far", 3),
        ("bent", "fiber", "bent far", None),
        ("laser", "laser_aging", "laser", None),
        ("swapped in vain", "laser_aging", "swapped in vain", 3),
        ("drift", "ber_drift", "drift", 3),
        ("loose", "intermittent", "loose far", None),
        ("shared 1", "shared", "leaf", None),
        ("moved to", "laser_aging", "moved to", None),
    ],
)
def test_the_cause_and_the_end_to_repair(scores, link, cause, device, lane):
    risk = risk_of(scores, link)
    assert risk["status"] in ("watch", "at_risk")
    assert (risk["cause"], risk["suspect_device"], risk["suspect_lane"]) == (cause, device, lane)


@pytest.mark.parametrize("link", ["sound", "noisy", "cleaned", "swapped", "moved from"])
def test_a_link_without_a_standing_fault_is_ok(scores, link):
    risk = risk_of(scores, link)
    assert (risk["status"], risk["cause"], risk["reasons"]) == ("ok", None, None)


def test_reasons_lead_with_the_cause_in_numbers(scores):
    first = risk_of(scores, "dirty")["reasons"].split("; ")[0]
    assert re.fullmatch(
        r"dirty far:z lane 3 Rx fell 2\.\d dB in 10 days while the far Tx held", first
    )


def test_a_link_whose_samples_stopped_is_unknown(scores):
    risk = risk_of(scores, "silent")
    assert (risk["status"], risk["reasons"]) == ("unknown", "no usable sample since 2026-02-22")


def test_a_module_takes_its_wear_to_its_next_port(scores):
    lasers = scores["laser_forecast"].filter(serial="moved from a")
    assert set(lasers["link_id"]) == {"moved to"}
    assert lasers["bias_rise_pct"].to_list() == pytest.approx([19] * 4, abs=1.5)


def test_risks_grow_with_the_horizon_and_set_the_rank(scores):
    risk = scores["risk"]
    assert (risk["p_flap_1d"] > 0).all()
    assert (risk["p_flap_1d"] < risk["p_flap_7d"]).all()
    assert (risk["p_flap_7d"] < risk["p_flap_30d"]).all()
    assert risk.sort("rank")["p_flap_7d"].is_sorted(descending=True)

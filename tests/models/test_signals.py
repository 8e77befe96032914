"""Signals that no physics of ours covers, before there are failures to learn from."""

import numpy as np
import polars as pl
import pytest

from flapcast.links.loading import load_history
from flapcast.models.features.signals import Scale, find_signals

DAYS, PORTS, LANES = 14, 96, 2
DAY = np.arange(-DAYS, 0, 0.5) + 0.25
ODD_NAME = "^eye, mV|$"


def samples():
    """Twelve devices of eight ports."""
    grid = np.meshgrid(DAY, np.arange(PORTS), np.arange(1, LANES + 1), indexing="ij")
    day, number, lane = (each.ravel() for each in grid)
    return pl.DataFrame({"day": day, "number": number, "lane": lane}).with_columns(
        device=pl.format("leaf{}", pl.col("number") // 8),
        port=pl.format("{}", pl.col("number") % 8),
        ramp=(1 + pl.col("day") / 5).clip(0),
    )


@pytest.fixture(scope="module")
def tables():
    rng, rows = np.random.default_rng(0), samples()
    number, ramp, day = pl.col("number"), pl.col("ramp"), pl.col("day")

    def reading(level, offsets, noise):
        own = rng.normal(level, offsets, PORTS)[rows["number"]]
        return pl.lit(own + rng.normal(0, noise, len(rows)))

    optics = rows.with_columns(
        (reading(300, 40, 3) - 90 * ramp * (number == 16) * (pl.col("lane") == 2)).alias(ODD_NAME),
        rx_power_dbm=reading(-1, 0.5, 0.03),
        voltage_v=reading(3.3, 0.02, 0.004) - 0.2 * ramp * (number == 0),
        temperature_c=reading(45, 3, 0.4) + 14 * ramp * (number == 8),
        tec_ma=reading(200, 20, 2) + pl.lit(rng.normal(0, 60, len(rows))) * ramp * (number == 24),
        shifted=reading(10, 1, 0.1) + 50 * (day > -3),
        recovered=reading(10, 1, 0.1) + 50 * (number == 40) * (day < -3),
        cured=reading(10, 9, 0.1) + 5 * (number == 48) * (day > -3),
        uncured=reading(10, 9, 0.1) + 5 * (number == 56) * (day > -6),
        always_high=reading(10, 1, 0.1) + 50 * (number == 32),
        packets=((day + 100) * 1e12 * (1 + number)).round(),
        residual=10 ** reading(-9, 2, 0.1),
    )
    fans = (
        rows.with_columns(value=reading(9000, 300, 40) - 6000 * ramp * (number == 88))
        .filter(port="0", lane=1)
        .select("day", "device", "value", name=pl.lit("fan_rpm"))
    )
    actions = pl.DataFrame(
        {"day": -3.1, "device": ["leaf6", "leaf7"], "port": "0", "action": "reseat"}
    )
    return {"optics": optics.drop("number", "ramp"), "signals": fans, "actions": actions}


@pytest.fixture(scope="module")
def risk(scored, tables):
    return {link["link_id"]: link for link in scored(**tables)["risk"].rows(named=True)}


@pytest.mark.parametrize(
    ("link_id", "cause", "words"),
    [
        ("leaf0:0", "power", r"leaf0:0 voltage_v fell from 3\.3\d? to 3\.1"),
        ("leaf1:0", "overheating", r"leaf1:0 temperature_c rose from 4\d"),
        ("leaf2:0", "anomaly", r"leaf2:0 lane 2 \^eye, mV\|\$ fell from \d+ to \d+"),
        ("leaf3:0", "anomaly", r"leaf3:0 (lane \d )?tec_ma swings by ±\d+"),
        ("leaf7:0", "anomaly", r"leaf7:0 (lane \d )?uncured rose"),
        ("leaf11:5", "overheating", r"leaf11 fan_rpm fell from \d,\d{3} to [34],\d{3}"),
    ],
)
def test_a_signal_that_leaves_its_past_and_its_peers_is_named(risk, link_id, cause, words):
    link = risk[link_id]
    assert (link["status"], link["basis"], link["cause"]) == ("watch", "prior", cause)
    assert pl.Series([link["reasons"]]).str.contains(words).item(), link["reasons"]
    assert link["suspect_device"] == link_id.split(":")[0]


def test_a_shift_of_the_whole_fleet_an_offset_a_counter_and_a_cure_are_no_symptoms(risk):
    planted = {f"leaf{n}:0" for n in (0, 1, 2, 3, 7)} | {f"leaf11:{port}" for port in range(8)}
    assert {link_id for link_id, link in risk.items() if link["status"] != "ok"} == planted


def test_counters_and_signals_that_span_decades_are_told_from_their_values(stored, tables):
    scales = {each.name: each.scale for each in find_signals(load_history(stored(**tables)))}
    others = {name: scale for name, scale in scales.items() if scale != Scale.LINEAR}
    assert others == {"packets": Scale.COUNT, "residual": Scale.LOG}
    assert len(scales) == 10

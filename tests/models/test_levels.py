"""Links that are bad from their first sample, on their first night."""

import numpy as np
import polars as pl
import pytest

LANE_2 = np.arange(1, 5) == 2
SOUND = {"rx_power_dbm": -1, "tx_power_dbm": 1, "bias_ma": 60, "temperature_c": 45}
SOUND |= {"pre_fec_ber": 1e-10, "rx_low_alarm_dbm": np.nan}

# What differs at the A and Z ends.
LINKS = {
    "sound": ({}, {}),
    "a little lossy": ({}, {"rx_power_dbm": -4}),
    "dark lane": ({}, {"rx_power_dbm": -1 - 39 * LANE_2}),
    "lossy": ({}, {"rx_power_dbm": -9.5}),
    "lossy both ways": ({"rx_power_dbm": -9.5}, {"rx_power_dbm": -9.5}),
    "weak laser": ({"tx_power_dbm": 1 - 8 * LANE_2}, {"rx_power_dbm": -1 - 8 * LANE_2}),
    "hot": ({"temperature_c": 78}, {}),
    "errors": ({"pre_fec_ber": 5e-4}, {}),
    "alarm": ({}, {"rx_power_dbm": -4, "rx_low_alarm_dbm": -3}),
    "shut": ({"tx_power_dbm": -40, "bias_ma": 0}, {"rx_power_dbm": -40}),
}


@pytest.fixture(scope="module")
def risk(scored):
    optics = [
        pl.DataFrame(
            {k: np.broadcast_to(v, 4).astype(float) for k, v in (SOUND | changes).items()},
            nan_to_null=True,
        ).with_columns(day=day, device=pl.lit(link), port=pl.lit(side), lane=pl.row_index() + 1)
        for link, ends in LINKS.items()
        for side, changes in zip("az", ends, strict=True)
        for day in (-0.7, -0.2)
    ]
    links = pl.DataFrame({"link_id": list(LINKS)}).with_columns(
        a_device="link_id", a_port=pl.lit("a"), z_device="link_id", z_port=pl.lit("z")
    )
    rows = scored(links=links, optics=pl.concat(optics))["risk"]
    return rows.rows_by_key("link_id", named=True, unique=True)


@pytest.mark.parametrize(
    ("link", "cause", "port", "words"),
    [
        ("dark lane", "contamination", "z", "no light has reached dark lane:z lane 2"),
        ("lossy", "contamination", "z", "10.5 dB under the far Tx"),
        ("lossy both ways", "fiber", "a", "10.5 dB under the far Tx"),
        ("weak laser", "laser_aging", "a", "lane 2 Tx is"),
        ("hot", "overheating", "a", "78 °C"),
        ("errors", "unknown", "a", "BER stands at 5.0e-4"),
        ("alarm", "contamination", "z", "under its limit of -3.0"),
    ],
)
def test_a_bad_level_is_not_ok(risk, link, cause, port, words):
    row = risk[link]
    assert (row["out_of_limits"], row["cause"], row["suspect_port"]) == (True, cause, port)
    assert row["status"] in ("watch", "at_risk")
    assert words in row["reasons"]


@pytest.mark.parametrize("link", ["sound", "a little lossy"])
def test_a_usual_level_is_ok(risk, link):
    assert risk[link]["status"] == "ok"


def test_a_shut_port_is_down_and_has_no_fiber_fault(risk):
    row = risk["shut"]
    assert (row["status"], row["cause"], row["out_of_limits"]) == ("down", "unknown", False)

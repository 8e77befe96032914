"""A host that reports mW is told from one whose light is merely strong."""

import numpy as np
import polars as pl
import pytest

from flapcast.ingest.milliwatts import devices_in_milliwatts


def fleet_with(usual_dbm, odd_one):
    """Twenty hosts of 8 ports and 4 lanes. `odd_one` changes the powers of the first."""
    rng, hosts = np.random.default_rng(1), []
    for number in range(20):
        rx, tx = rng.normal([[usual_dbm], [usual_dbm + 1]], 1, (2, 32))
        rx, tx = map(odd_one, (rx, tx)) if number == 0 else (rx, tx)
        powers = {"rx_mean_dbm": rx, "rx_min_dbm": rx, "tx_min_dbm": tx}
        hosts.append(pl.LazyFrame(powers | {"device": f"gpu{number}", "port": np.arange(32) // 4}))
    return pl.concat(hosts)


@pytest.mark.parametrize("usual_dbm", [-8, -3, -1, 0, 0.5])
def test_a_host_in_milliwatts_is_found_at_any_level(usual_dbm):
    found = devices_in_milliwatts(fleet_with(usual_dbm, lambda dbm: 10 ** (dbm / 10)))
    assert found.to_list() == ["gpu0"]


@pytest.mark.parametrize("usual_dbm", [-3, -1, 0])
def test_a_host_with_stronger_optics_is_left_alone(usual_dbm):
    assert devices_in_milliwatts(fleet_with(usual_dbm, lambda dbm: dbm - usual_dbm + 3)).is_empty()

"""Faults for evaluation only. Whoever builds the models should not read this file."""

from dataclasses import replace

import numpy as np

from flapcast.simulate.faults import ANOMALY, COHORT, OVERHEATING, POWER
from flapcast.simulate.mechanisms import (
    NO_CAUSE,
    Mechanism,
    Site,
    Struck,
    any_device,
    on_its_lanes,
    on_its_laser,
    power_rail,
    whole_device,
)
from flapcast.simulate.modules import CATALOG
from flapcast.simulate.sensors import SENSORS
from flapcast.simulate.topology import Bools, Floats

_MARGINAL_RISE_C = 28
_INFANCY_DAYS = 10
_BUSY = {"load_pct": SENSORS["load_pct"].swing}


def _jitter(struck: Struck) -> Floats:
    return struck.size * struck.rng.normal(size=struck.size.shape)


def _against_siblings(struck: Struck) -> Floats:
    """Either way, and the module's mean holds."""
    own = on_its_lanes(struck) * np.where(struck.rows["phase"] < np.pi, 1, -1)[:, None]
    return np.asarray(own - own.mean(axis=1, keepdims=True))


def _poorly_filtered(site: Site) -> Bools:
    part = CATALOG["part_number"].to_numpy()
    return np.asarray(
        (part == part[-1 - site.modules.bad_model % 3])[site.modules.installed["model"]]
    )


def _runs_warm(site: Site) -> Bools:
    return np.asarray(site.modules.installed["temperature_rise_c"] > _MARGINAL_RISE_C)


def _is_new(site: Site, day: int) -> Bools:
    installed_day = site.modules.installed["installed_day"]
    return np.asarray((installed_day > 0) & (day - installed_day < _INFANCY_DAYS))


_MECHANISMS = (
    Mechanism("noisy_supply", POWER, 1.5e-4, {"voltage_v": 0.035}, _jitter, reach=power_rail),
    Mechanism(
        "stray_lane",
        ANOMALY,
        4e-4,
        {"eq_gain_db": SENSORS["eq_gain_db"].swing},
        _against_siblings,
        one_lane_share=1,
    ),
    Mechanism("lost_lock", ANOMALY, 4e-4, {"cdr_relocks": SENSORS["cdr_relocks"].swing}),
    Mechanism(
        "supply_ripple",
        POWER,
        1e-4,
        {"psu_ripple_mv": SENSORS["psu_ripple_mv"].swing},
        prone=lambda site, day: any_device(site, day) * _poorly_filtered(site),
        reach=lambda site, link, end: whole_device(site, link, end) & _poorly_filtered(site),
    ),
    Mechanism("load_on_warm_module", OVERHEATING, 3.5e-4, _BUSY, prone=lambda s, _: _runs_warm(s)),
    Mechanism(
        "busy_port", NO_CAUSE, 9e-4, _BUSY, prone=lambda s, _: ~_runs_warm(s), transient_share=1
    ),
    Mechanism("falling_bias", ANOMALY, 3.5e-4, {"bias_ma": -0.1}, on_its_laser, one_lane_share=1),
    Mechanism("early_failure", COHORT, 2e-4, prone=_is_new, sudden_share=1),
)
HELD_OUT = tuple(replace(mechanism, held_out=True) for mechanism in _MECHANISMS)

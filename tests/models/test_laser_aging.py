import numpy as np
import pytest

from flapcast.models.features.laser_aging import forecast_lasers

DAYS, LASERS = 120, 100
TIMES = np.arange(-DAYS, 0, dtype=np.float32) + 0.5
T = TIMES[:, None]
WEAR = 0.002 * (T + 60).clip(0)
PER_C = np.linspace(0, 0.02, LASERS)


def forecast(wear=0, warming_c=0, factor=1, tx_dbm=1, every=1, has_serial=True):
    rng = np.random.default_rng(0)
    temperature_c = 45 + warming_c + rng.normal(0, 1, (DAYS, LASERS))
    bias = (
        60
        * factor
        * (1 + wear)
        * np.exp(PER_C * temperature_c + rng.normal(0, 0.002, temperature_c.shape))
    )
    readings = {
        "bias": bias,
        "temperature": temperature_c,
        "tx": tx_dbm + 0 * bias,
        "bias_per_c": np.nan * bias,
    }
    read = (np.arange(DAYS)[:, None] + 1) % every == 0
    readings = {name: np.where(read, of, np.nan).astype("f") for name, of in readings.items()}
    return forecast_lasers(readings, TIMES, np.full(LASERS, has_serial), end_of_life_pct=20)


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize(
    "harmless",
    [
        {"warming_c": 12 * (T > -7)},
        {"warming_c": 15 * (1 + T / DAYS)},
        {"factor": np.where(T > -20, 2, 1)},
        {"factor": np.where(T > -20, 1.12, 1), "has_serial": False},
    ],
    ids=["hot week", "summer", "tool upgrade", "swap without a serial"],
)
def test_what_is_not_aging(harmless, every):
    found = forecast(every=every, **harmless)
    assert not found["aging"].any()
    assert np.abs(found["bias_rise_pct"]).mean() < 1.5


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize(
    "amid", [{}, {"factor": np.where(T > -25, 4, 1)}, {"warming_c": -8 * (T > -15)}]
)
def test_wear_is_measured_and_its_end_foreseen(amid, every):
    found = forecast(WEAR, every=every, **amid)
    assert found["aging"].all()
    assert np.median(found["bias_rise_pct"]) == pytest.approx(12, abs=1)
    assert np.median(found["days_to_eol"]) == pytest.approx(40, rel=0.1 if every == 1 else 0.3)
    assert ((found["days_to_eol_low"] < 40) & (found["days_to_eol_high"] > 40)).mean() >= 0.7


def test_power_that_falls_at_full_bias_ends_life_sooner():
    found = forecast(WEAR.clip(max=0.08), tx_dbm=1 - 0.1 * (T + 12).clip(0))
    assert found["aging"].all()
    assert found["days_to_eol"] == pytest.approx(8, abs=1.5)


def test_a_worn_laser_that_was_replaced_unseen_is_forgotten():
    assert not forecast(WEAR * (T < -10), has_serial=False)["aging"].any()

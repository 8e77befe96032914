import numpy as np
import pytest
from scipy.signal import lfilter

from flapcast.models.features.ber_drift import NO_ERRORS, above_floor, forecast_ber
from flapcast.physics.fec import ber_from_q, q_from_ber

DAYS, SERIES = 40, 300
TIMES = np.arange(-DAYS, 0, dtype=np.float32) + 0.5
T = TIMES[:, None]


def wander(deviation=0.1, memory=0.6):
    shocks = np.random.default_rng(0).normal(0, deviation, (DAYS, SERIES))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)


def ramps():
    return (1 + T / np.linspace(7, 14, SERIES)).clip(0)


def forecast(log_ber, temperature_c=np.nan, limit=2.4e-4):
    temperature_c = np.broadcast_to(np.float32(temperature_c), log_ber.shape)
    limits = np.full(log_ber.shape[1], np.log10(limit), np.float32)
    return forecast_ber(above_floor(log_ber.astype(np.float32)), temperature_c, TIMES, limits)


@pytest.mark.parametrize(
    "log_ber",
    [
        pytest.param(-9 + wander(0.3), id="wandering"),
        pytest.param(
            -9 + wander() + 1.2 * (T - np.linspace(-30, -1, SERIES)).clip(0, 1), id="step"
        ),
        pytest.param(np.where(wander() > 0.05, -12.3, NO_ERRORS), id="mostly zeros"),
        pytest.param(-9 + wander() + 3 * (T[-1] == T), id="one bad day"),
        pytest.param(-9 + wander() + ramps() * (T < -3), id="mended"),
    ],
)
def test_a_steady_series_is_not_drifting(log_ber):
    assert forecast(log_ber)["drifting"].mean() <= 0.02


@pytest.mark.parametrize("before", [0, -1.5 * (T > -30)], ids=["level", "an old step down"])
def test_a_ramp_of_one_decade_is_found(before):
    assert forecast(-8 + wander() + before + ramps())["drifting"].mean() >= 0.9


def test_a_warming_room_is_not_drift():
    temperature_c = 40 + 15 * ramps() + 10 * wander()[::-1]
    log_ber = -9 + 0.06 * temperature_c + wander(0.03)
    assert forecast(log_ber)["drifting"].mean() > 0.8
    assert forecast(log_ber, temperature_c)["drifting"].mean() <= 0.02


def test_a_small_rise_matters_only_near_the_limit():
    rise = 0.4 * ramps() + wander(0.02)
    assert forecast(-2.6 + rise, limit=2e-2)["drifting"].all()
    assert not forecast(-9 + rise)["drifting"].any()


def test_days_to_limit_follow_the_closing_eye():
    limit_q = q_from_ber(2.4e-4)
    log_ber = np.log10(ber_from_q(limit_q + 0.08 * (15 - T.clip(-20)))) + wander()
    found = forecast(log_ber)
    assert np.median(found["days_to_limit"]) == pytest.approx(15, rel=0.1)
    assert ((found["days_to_limit_low"] < 15) & (found["days_to_limit_high"] > 15)).mean() >= 0.8


def test_a_series_over_its_limit_has_no_days_left():
    assert (forecast(-3 + wander())["days_to_limit"] == 0).all()


def test_a_series_that_was_always_bad_is_cured_when_its_errors_stop():
    found = forecast(np.where(T < -5, -2 + wander(), NO_ERRORS))
    assert found["now"].max() <= -7


def test_a_gap_of_zeros_in_a_high_series_is_no_rise():
    found = forecast(np.where(np.abs(T + 20) < 5, NO_ERRORS, -3 + wander(0.01)), limit=1e-2)
    assert found["rise"].max() < 0.5

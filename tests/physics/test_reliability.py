import math

import pytest

from flapcast.physics import reliability


def test_ten_million_links_at_7500_fit_flap_every_48_seconds():
    assert reliability.mtbf_h(7500, 10e6) * 3600 == pytest.approx(48)


def test_half_of_the_jobs_see_a_flap_by_the_median():
    median_h = reliability.median_h_to_first_flap(1000, 500)
    assert reliability.p_flap_within(median_h, 1000, 500) == pytest.approx(0.5)


def test_what_never_flaps_lasts_forever():
    assert reliability.mtbf_h(0, 100) == math.inf
    assert reliability.p_flap_within(24, 0, 100) == 0


@pytest.mark.parametrize(("episodes", "low", "high"), [(0, 0, 3.689), (10, 4.795, 18.39)])
def test_interval_matches_the_poisson_table(episodes, low, high):
    rate = reliability.measured_rate(episodes, 1e9, confidence=0.95)
    assert rate == pytest.approx((episodes, low, high), rel=1e-3)


def test_split_lanes_help_only_in_separate_fault_domains():
    assert reliability.p_all_lanes(0.01, 4, shared_share=1) == pytest.approx(0.01)
    assert reliability.p_all_lanes(0.01, 4, shared_share=0) == pytest.approx(1e-8)
    assert reliability.p_any_lane(0.01, 4, shared_share=1) == pytest.approx(0.01)
    assert reliability.p_any_lane(0.01, 4, shared_share=0) == pytest.approx(1 - 0.99**4)

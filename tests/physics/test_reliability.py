import math

import pytest

from flapcast.physics import reliability
from flapcast.physics.planning import pod_case


def test_ten_million_links_at_7500_fit_flap_every_48_seconds():
    assert reliability.mtbf_h(7500, 10e6) * 3600 == pytest.approx(48)


def test_half_of_the_jobs_see_a_flap_by_the_median():
    median_h = pod_case(500, 1, 1000, 24)["median_h_to_first_flap"]
    assert pod_case(500, 1, 1000, median_h)["p_flap_in_job"] == pytest.approx(0.5)


def test_what_never_flaps_lasts_forever():
    assert reliability.mtbf_h(0, 100) == math.inf
    assert pod_case(100, 1, 0, 24)["p_flap_in_job"] == 0


@pytest.mark.parametrize(("episodes", "low", "high"), [(0, 0, 3.689), (10, 4.795, 18.39)])
def test_interval_matches_the_poisson_table(episodes, low, high):
    rate = reliability.measured_rate(episodes, 1e9, confidence=0.95)
    assert rate == pytest.approx((episodes, low, high), rel=1e-3)


def test_split_lanes_help_only_in_separate_fault_domains():
    assert reliability.p_lanes_down(0.01, 4, shared_share=1) == pytest.approx((0.01, 0.01))
    assert reliability.p_lanes_down(0.01, 4, shared_share=0) == pytest.approx((1 - 0.99**4, 1e-8))

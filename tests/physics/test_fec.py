import numpy as np
import pytest

from flapcast.physics import fec
from flapcast.physics.fec import Code

CODEWORDS_PER_S = 78.125e6


@pytest.mark.parametrize(
    ("code", "ber"),
    [
        (Code(544, 15), 8.7e-4),
        (Code(544, 3), 3.18e-5),
        (Code(256, 0, symbol_bits=8), 1.56e-8),
        (Code(85, 1, symbol_bits=8, interleave=3), 6.8e-6),
        (Code(528, 7), 2.2e-4),
        (Code(272, 7), 4.4e-4),
    ],
)
def test_ber_that_gives_a_retry_rate(code, ber):
    found = fec.ber_at_retry_rate(3.2e-5, code)
    assert found == pytest.approx(ber, rel=0.02)
    assert fec.retry_rate(found, code) == pytest.approx(3.2e-5)


def test_rs544_at_its_limit_loses_a_codeword_every_four_hours():
    ratio = fec.codeword_error_ratio(2.4e-4)
    assert ratio == pytest.approx(8.2e-13, rel=0.01, abs=0)
    assert 1 / (ratio * CODEWORDS_PER_S * 3600) == pytest.approx(4.4, rel=0.02)


def test_top_bin_of_a_day():
    tops = fec.expected_top_bin([0, 1e-6, 1e-5, 1e-4], CODEWORDS_PER_S * 86_400)
    assert tops.tolist() == [0, 4, 7, 12]


def test_histogram_and_uncorrectables_account_for_every_codeword():
    ber = np.array([0, 1e-9, 1e-4, 3e-3])
    shares = fec.expected_histogram(ber, 1).sum(axis=1) + fec.codeword_error_ratio(ber)
    assert shares == pytest.approx(1)


def test_tiny_ratios_do_not_round_to_zero():
    assert fec.retry_rate(1e-20, Code(256, 0, 8)) == pytest.approx(2048e-20, rel=1e-6, abs=0)


def test_q_factor():
    assert fec.q_from_ber(2.4e-4) == pytest.approx(3.41, abs=0.005)
    assert fec.ber_from_q(fec.q_from_ber(1e-15)) == pytest.approx(1e-15, rel=1e-6, abs=0)

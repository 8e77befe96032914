import numpy as np

from flapcast.models.features import series


def test_the_newest_readings_pass_over_gaps():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((6, 200)) < 0.5, rng.random((6, 200)), np.nan)
    for days, found in zip(values.T, series.newest(values, 3).T, strict=True):
        expected = [*days[np.isfinite(days)][::-1], np.nan, np.nan, np.nan][:3]
        np.testing.assert_array_equal(found, expected)

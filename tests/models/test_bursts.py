import numpy as np
import pytest

from flapcast.models.features.bursts import _usual


@pytest.mark.parametrize("empty_days", range(8))
def test_a_ports_usual_errors_do_not_depend_on_when_the_workspace_began(empty_days):
    errors = [0, 0, 0, 0, 3, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    assert _usual(np.array([np.nan] * empty_days + errors)[:, None]).tolist() == [3]

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of others' captures and data sets, which the repository does not hold."""
    folder = os.environ.get("FLAPCAST_PUBLIC_DATA")
    if not folder:
        pytest.skip("FLAPCAST_PUBLIC_DATA is not set")
    return Path(folder)

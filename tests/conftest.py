import os
from pathlib import Path

import pytest

import flapcast
from flapcast.workspace import Workspace


@pytest.fixture(scope="session")
def public_data():
    """The folder of others' captures and data sets, which the repository does not hold."""
    folder = os.environ.get("FLAPCAST_PUBLIC_DATA")
    if not folder:
        pytest.skip("FLAPCAST_PUBLIC_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def night():
    """Run a whole night without Prefect, and give the workspace."""

    def run(root, *paths, **flags):
        flapcast.run(root, *paths, **flags)
        return Workspace(root)

    return run

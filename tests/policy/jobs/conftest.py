import pytest

from tests.policy.jobs.cluster import Cluster


@pytest.fixture
def cluster(workspace):
    return Cluster(workspace)

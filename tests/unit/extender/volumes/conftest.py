import pytest

from tests.unit.extender.volumes.cluster_kit import Extender
from tests.unit.extender.volumes.snapshot_kit import SnapshotCluster


@pytest.fixture
async def cluster(api, start):
    cluster = SnapshotCluster(api)
    start(Extender(api, csi_namespace="ns").run())
    await cluster.settle()
    return cluster

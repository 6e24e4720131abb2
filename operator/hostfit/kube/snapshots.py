"""Reads the cluster's snapshots once, for a command."""

from hostfit.api import kinds
from hostfit.api.snapshots import decode_content, decode_snapshot
from hostfit.core.provisioning.snapshot_index import SnapshotIndex
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError


async def read_snapshots(client: Client, *namespaces: str | None) -> SnapshotIndex | None:
    """Returns None if the user may not list them. A cluster without their CRDs has none."""
    index = SnapshotIndex()
    try:
        for body in await client.list(kinds.SNAPSHOT_CONTENT):
            index.set_content(None, decode_content(body))
        for namespace in namespaces:
            for body in await client.list(kinds.SNAPSHOT, namespace):
                index.set_snapshot(None, decode_snapshot(body))
    except ApiError as error:
        if error.status == 403:
            return None
        if error.status != 404:
            raise
    return index

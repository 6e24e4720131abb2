"""The CSIStorageCapacity objects, by which any scheduler avoids a node whose pool is full."""

import hashlib
from collections.abc import Iterator

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.quantity import format_bytes
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.provisioning.persistent_volume import HOSTNAME_LABEL
from hostfit.core.scheduling.cache import CachedNode


def capacities(node: str, hostname: str, namespace: str, index: ClaimIndex) -> Iterator[Json]:
    """One for each class whose pool the node has. A scheduler takes a node without one to have no room."""
    disks, cached = index.accounts.disks(node), index.accounts.nodes.get(node) or CachedNode()
    spaces = disks.left(cached.charges, (), cached.taken_disks) if disks.is_current else ()
    for name, storage_class in index.classes.items():
        pool, media = storage_class.parameters.get("pool", ""), storage_class.parameters.get("mediaType")
        if not (storage_class.is_csi and pool in disks.pools and disks.pools[pool].has_csi):
            continue
        usable = (one for one in spaces if one.pool == pool and not one.problem and media in (None, one.media_type))
        free = [one.free // one.unit * one.unit for one in usable]
        # The class and the topology cannot be edited, so the name follows from them.
        digest = hashlib.sha256(f"{node}/{hostname}/{name}".encode()).hexdigest()[:24]
        metadata = {"name": f"hostfit-{digest}", "namespace": namespace, "annotations": {names.VOLUME_NODE: node}}
        yield kinds.STORAGE_CAPACITY.manifest(
            metadata | {"labels": names.child_labels("capacity") | {names.MANAGED_BY_LABEL: names.SCHEDULER}},
            storageClassName=name,
            nodeTopology={"matchLabels": {HOSTNAME_LABEL: hostname}},
            capacity=format_bytes(sum(free), decimals=None),
            maximumVolumeSize=format_bytes(max(free, default=0), decimals=None),
        )

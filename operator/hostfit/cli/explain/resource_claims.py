"""Reads which devices a bound pod has through its ResourceClaims, and their NUMA zones."""

import msgspec

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.dra import ResourceClaim, ResourceSlice
from hostfit.api.node_pod import NodePod
from hostfit.core.explain.dra import claimed_devices
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError


async def read_claimed_devices(client: Client, manifest: Json) -> list[Json] | None:
    """Returns None if the user may not read them."""
    pod = msgspec.convert(manifest, NodePod)
    claims = {}
    try:
        for name in sorted(pod.resource_claim_names):
            if body := await client.get(kinds.RESOURCE_CLAIM, name, pod.metadata.namespace):
                claims[name] = msgspec.json.decode(body, type=ResourceClaim)
        own = f"spec.nodeName={pod.spec.node_name}"
        bodies = await client.list(kinds.RESOURCE_SLICE, fieldSelector=own) if claims else ()
    except ApiError as error:
        if error.status != 403:
            raise
        return None
    return list(claimed_devices(claims, [msgspec.json.decode(body, type=ResourceSlice) for body in bodies]))

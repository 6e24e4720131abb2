"""Gathers the claims of the pods that `explain` is asked about."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from hostfit.api import kinds
from hostfit.api.claims import decode_claim, decode_volume
from hostfit.core.explain.claims import ClaimListing
from hostfit.core.explain.subject import Subject
from hostfit.core.provisioning.snapshot_index import SnapshotIndex
from hostfit.documents.claims import class_in, default_class
from hostfit.documents.workloads import value_at
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError
from hostfit.kube.snapshots import read_snapshots


async def read_listing(client: Client, subjects: Sequence[Subject], namespace: str) -> tuple[ClaimListing, list[str]]:
    """Returns the storage objects, and the kinds that the user may not list.

    `namespace` is the default for claims in files.
    """
    forbidden: list[str] = []

    async def listed(kind: kinds.Kind, within: str | None = None) -> list[bytes]:
        try:
            return await client.list(kind, within)
        except ApiError as error:
            if error.status != 403:
                raise
            forbidden.append(kind.plural)
            return []

    if not (users := [subject for subject in subjects if subject.has_claims]):
        return ClaimListing(), []
    manifests = [*map(msgspec.json.decode, await listed(kinds.STORAGE_CLASS)), *users[0].classes_beside]
    classes = {value_at(one, "metadata", "name"): one for one in manifests}.values()
    # Applying a file does not change an existing claim, so the cluster's claims come last and win.
    claims = [
        replace(claim, metadata=replace(claim.metadata, namespace=claim.metadata.namespace or namespace))
        for claim in users[0].claims_beside
    ]
    for within in sorted({subject.namespace for subject in users}):
        claims += map(decode_claim, await listed(kinds.CLAIM, within))
    volumes = list(map(decode_volume, await listed(kinds.VOLUME)))
    listing = ClaimListing(list(map(class_in, classes)), default_class(classes), claims, volumes, not forbidden)
    if any(one.is_csi for one in listing.classes):
        namespaces = sorted({subject.namespace for subject in users})
        listing = listing._replace(snapshots=await read_snapshots(client, *namespaces))
    else:
        listing = listing._replace(snapshots=SnapshotIndex())
    return listing, list(dict.fromkeys(forbidden))

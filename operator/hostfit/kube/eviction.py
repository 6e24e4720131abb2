"""The Eviction API."""

from hostfit.api import kinds
from hostfit.api.builtin import Meta
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError


async def evict(client: Client, meta: Meta, dry_run: bool = False) -> bool:
    """Evicts the pod with this UID, and returns False if it is gone. A PodDisruptionBudget causes an ApiError 429."""
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": meta.name, "namespace": meta.namespace},
        "deleteOptions": {"preconditions": {"uid": meta.uid}} | ({"dryRun": ["All"]} if dry_run else {}),
    }
    # Admission webhooks learn of a dry run only from the request's parameter.
    options = {"params": {"dryRun": "All"}} if dry_run else {}
    try:
        await client.request("POST", kinds.POD.path(meta.name, meta.namespace, "eviction"), body=body, **options)
    except ApiError as error:
        # Any other conflict is a race for the PodDisruptionBudget, and is worth a retry.
        if error.status == 404 or (error.status == 409 and "UID" in error.message):
            return False
        raise
    return True

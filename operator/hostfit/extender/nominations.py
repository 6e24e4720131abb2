"""Writes the extender's nominations to a pod's status.

kube-scheduler tries a pod's nominated node first, but may clear `nominatedNodeName` after any failed attempt. So a
condition holds the nomination too. Unlike an annotation, it is not copied with the pod, and its owner cannot write it.
"""

import msgspec

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.names import NOMINATED_CONDITION
from hostfit.core.scheduling.pods import Nomination, PodFacts
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.requeue import retry_annotation
from hostfit.kube.status import timestamp


async def nominate(informers: ExtenderInformers, pod: PodFacts, nomination: Nomination, wake: bool = False) -> None:
    condition = {
        "type": NOMINATED_CONDITION,
        "status": "True",
        "reason": "Preempting" if nomination.is_preemption else "OutsideSample",
        "message": msgspec.json.encode(nomination).decode(),
        "lastTransitionTime": timestamp(),
    }
    await patch_status(informers, pod, {"nominatedNodeName": nomination.node, "conditions": [condition]}, wake)


async def withdraw(informers: ExtenderInformers, pod: PodFacts) -> None:
    """Leaves a nomination that kube-scheduler has made since."""
    if pod.nomination:
        status: Json = {"nominatedNodeName": None} if pod.nominated_node == pod.nomination.node else {}
        await patch_status(informers, pod, status | {"conditions": [{"type": NOMINATED_CONDITION, "$patch": "delete"}]})


async def patch_status(informers: ExtenderInformers, pod: PodFacts, status: Json, wake: bool = False) -> None:
    metadata: Json = {"uid": pod.uid}
    if wake:  # kube-scheduler does not try a pod again for a change of its status alone.
        metadata["annotations"] = retry_annotation()
    body = await informers.client.request(
        "PATCH",
        kinds.POD.path(pod.name, pod.namespace, "status"),
        body={"metadata": metadata, "status": status},
        content_type="application/strategic-merge-patch+json",
    )
    informers.pods.remember(body)

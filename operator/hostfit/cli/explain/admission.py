"""Gives a subject what the API server's admission would give its pods: a priority, and perhaps another scheduler."""

import contextlib

import msgspec
from pydantic import ValidationError

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.names import NOT_ADOPTED, SCHEDULER_NAME
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.core.adoption import NAMESPACE_LABEL, adopts, selectors_of
from hostfit.core.explain.subject import Subject
from hostfit.documents.workloads import POD_TEMPLATES, value_at
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError


async def as_admitted(client: Client, subject: Subject) -> tuple[Subject, list[str]]:
    """Returns the subject, and notes on it. What the user may not read is left as it is."""
    if subject.exists and subject.kind == "Pod":
        return subject, []
    template, notes = value_at(subject.manifest, *POD_TEMPLATES.get(subject.kind, ())), []
    if value_at(template, "spec", "priority") is None:
        name = value_at(template, "spec", "priorityClassName")
        classes = await listed_if_allowed(client, kinds.PRIORITY_CLASS)
        found = [
            one for one in classes or () if (one["metadata"]["name"] == name if name else one.get("globalDefault"))
        ]
        if found:
            rank = min(found, key=lambda one: one.get("value", 0))
            policy = subject.view.spec.preemption_policy or rank.get("preemptionPolicy", "")
            subject = subject.with_spec(priority=rank.get("value", 0), preemption_policy=policy)
        elif name:
            cause = "you may not list priorityclasses" if classes is None else f"there is no PriorityClass {name}"
            notes.append(f"{cause}, so its priority is taken as 0")
    if adopter := await _adopter(client, subject, value_at(template, "metadata", "labels")):
        subject = subject.with_spec(scheduler_name=SCHEDULER_NAME)
        notes.append(f"the TopologyPolicy {adopter} adopts its new pods, so their scheduler is {SCHEDULER_NAME}")
    return subject, notes


async def listed_if_allowed(client: Client, kind: kinds.Kind) -> list[Json] | None:
    try:
        return list(map(msgspec.json.decode, await client.list(kind)))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None


async def _adopter(client: Client, subject: Subject, labels: object) -> str | None:
    if subject.view.spec.scheduler_name == SCHEDULER_NAME:
        return None
    for item in await listed_if_allowed(client, kinds.TOPOLOGY_POLICY) or ():
        with contextlib.suppress(ValidationError):
            policy = TopologyPolicy.model_validate(item)
            stalled = policy.status.condition("Stalled")
            is_refused = policy.status.condition(NOT_ADOPTED) or (stalled and stalled.reason == "AdoptionRefused")
            if not is_refused and (selectors := selectors_of(policy.spec)):
                namespace, own = await _labels_of(client, subject.namespace), labels if isinstance(labels, dict) else {}
                if adopts(selectors, namespace, own, subject.pod.stock.spec, subject.kind == "DaemonSet"):
                    return policy.name
    return None


async def _labels_of(client: Client, namespace: str) -> dict[str, str]:
    try:
        body = await client.get(kinds.NAMESPACE, namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        body = None
    return (value_at(msgspec.json.decode(body or b"{}"), "metadata", "labels") or {}) | {NAMESPACE_LABEL: namespace}

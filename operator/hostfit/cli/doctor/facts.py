"""Reads what `hostfit doctor` checks. Anything that the user may not read is recorded and skipped."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import msgspec
from pydantic import ValidationError

from hostfit.api import crds, kinds, names
from hostfit.api.base import Json, Resource, explain
from hostfit.api.claims import decode_claim, decode_class, decode_volume
from hostfit.api.clustertarget import ClusterTarget
from hostfit.api.conditions import Status
from hostfit.api.full_node import decode_full_node
from hostfit.api.full_pod import decode_full_pod_leniently
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.server_version import served_version
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.api.topologystatus import TopologyStatus
from hostfit.api.workload_status import EventView, decode_event, decode_workload
from hostfit.cli.support.cluster import name_of
from hostfit.core.doctor.facts import ClusterFacts
from hostfit.core.doctor.permissions import INSTALL_PERMISSIONS, MULTICLUSTER, InstallPermission
from hostfit.core.stock.offers import offered_by
from hostfit.errors import HostfitError
from hostfit.kube.client import Client
from hostfit.kube.dra import read_dra
from hostfit.kube.errors import ApiError
from hostfit.kube.snapshots import read_snapshots

T = TypeVar("T")
R = TypeVar("R", bound=Resource)

RECENT = timedelta(minutes=5)
_DEFINITION = kinds.Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
# Events from other clusters say nothing about this cluster's nodes.
_NOT_COPIED = f"!{names.TARGET}"
_OWN_PODS = f"{names.NAME_LABEL}=hostfit,{names.COMPONENT_LABEL}"


async def read_facts(client: Client, namespace: str | None) -> ClusterFacts:
    """Reads users' pods and claims from `namespace`, or from all namespaces if it is None."""
    facts = ClusterFacts()
    read = _Reader(client, facts)
    version = await read.unless_withheld("the API server's version", client.request("GET", "/version"))
    facts.server_version = served_version(version) if version else None
    facts.served = await read.unless_withheld("the API's kinds", read.served())
    own_pods = read.all(kinds.POD, decode_full_pod_leniently, names.NAMESPACE, labelSelector=_OWN_PODS)
    facts.own_pods = await read.unless_withheld("hostfit's pods", own_pods)
    if not facts.is_installed:
        return facts
    facts.definitions = await read.unless_withheld("CustomResourceDefinitions", read.definitions()) or {}
    facts.devices = await read.resources(kinds.HOST_PATH_DEVICE, HostPathDevice)
    facts.policies = await read.resources(kinds.TOPOLOGY_POLICY, TopologyPolicy)
    facts.targets = await read.resources(kinds.CLUSTER_TARGET, ClusterTarget)
    facts.statuses = await read.resources(kinds.TOPOLOGY_STATUS, TopologyStatus)
    if all(found is None for found in (facts.own_pods, facts.devices, facts.policies, facts.targets, facts.statuses)):
        raise HostfitError(f"nothing of hostfit can be checked: {list(facts.withheld.values())[-1]}")
    facts.classes = await read.unless_withheld("StorageClasses", read.all(kinds.STORAGE_CLASS, decode_class))
    pods = f"the pods of {namespace}" if namespace else "all namespaces' pods (try -n)"
    facts.pods = await read.unless_withheld(pods, read.all(kinds.POD, decode_full_pod_leniently, namespace))
    claims = f"the claims of {namespace}" if namespace else "all namespaces' claims (try -n)"
    facts.claims = await read.unless_withheld(claims, read.all(kinds.CLAIM, decode_claim, namespace))
    facts.volumes = await read.unless_withheld("PersistentVolumes", read.all(kinds.VOLUME, decode_volume))
    if any(one.is_csi for one in facts.classes or ()) or any(one.is_csi for one in facts.volumes or ()):
        facts.snapshots = await read_snapshots(client, namespace)
    facts.nodes = await read.unless_withheld("Nodes", read.all(kinds.NODE, decode_full_node))
    facts.denied = await read.unless_withheld("the RBAC permissions of hostfit's ServiceAccounts", read.denied()) or ()
    await _read_failures(read, facts, namespace)
    # A DaemonSet or a StatefulSet deletes a rejected pod at once, so that only Events tell of it.
    facts.rejections = await read.recent_events(namespace, "TopologyAffinityError")
    if facts.rejections:
        facts.replacements = await read.recent_events(namespace, "FailedDaemonPod", "RecreatingFailedPod")
    asked = {name for pod in facts.pods or () if not pod.is_ending for name in pod.extended_resources}
    facts.dra_resources = [*(await read_dra(client, asked - offered_by(facts.nodes or ()))).classes]
    return facts


async def _read_failures(read: "_Reader", facts: ClusterFacts, namespace: str | None) -> None:
    """Reads why pods are not created or not mounted. Events are many, so it lists them only if a pod is amiss."""
    deployments = read.all(kinds.DEPLOYMENT, decode_workload, names.NAMESPACE, labelSelector=_OWN_PODS)
    facts.deployments = await read.unless_withheld("hostfit's Deployments", deployments)
    daemon_sets = read.all(kinds.DAEMON_SET, decode_workload, names.NAMESPACE, labelSelector=_OWN_PODS)
    facts.daemon_sets = await read.unless_withheld("hostfit's DaemonSets", daemon_sets)
    if any(one.lacks_nodes for one in facts.daemon_sets or ()):
        events = read.all(kinds.EVENT, decode_event, names.NAMESPACE, fieldSelector="reason=FailedCreate")
        facts.failed_creates = await read.unless_withheld("hostfit's Events", events)
    if any(pod.status.phase == "Pending" and pod.spec.node_name and pod.claim_keys for pod in facts.pods or ()):
        events = read.all(kinds.EVENT, decode_event, namespace, fieldSelector="reason=FailedMount")
        facts.failed_mounts = await read.unless_withheld("the Events of pods", events)


def _why_stalled(body: bytes) -> str | None:
    """The operator's message, which says which spec stays in force."""
    try:
        ready = Status.model_validate(msgspec.json.decode(body).get("status") or {}).condition("Ready")
    except ValidationError:
        return None
    return ready.message if ready and ready.reason == "InvalidSpec" else None


class _Reader:
    def __init__(self, client: Client, facts: ClusterFacts) -> None:
        self._client = client
        self._facts = facts

    async def unless_withheld(self, what: str, reading: Awaitable[T]) -> T | None:
        try:
            return await reading
        except ApiError as error:
            if error.status != 403:
                raise
            self._facts.withheld[what] = str(error)
            return None

    async def all(
        self, kind: kinds.Kind, decode: Callable[[msgspec.Raw], T], namespace: str | None = None, **selectors: str
    ) -> list[T]:
        found = []
        async for page in self._client.pages(kind, namespace, **selectors):
            for item in page.items or ():
                try:
                    found.append(decode(item))
                except ValueError as error:
                    self._facts.unreadable[f"{kind.kind.lower()}/{name_of(bytes(item))}"] = str(error)
        return found

    async def recent_events(self, namespace: str | None, *reasons: str) -> list[EventView]:
        """They only add to what the pods show, so the permission is optional."""
        since = (datetime.now(UTC) - RECENT).strftime("%Y-%m-%dT%H:%M:%SZ")
        events: list[EventView] = []
        try:
            for reason in reasons:
                selectors = {"fieldSelector": f"reason={reason}", "labelSelector": _NOT_COPIED}
                events += await self.all(kinds.EVENT, decode_event, namespace, **selectors)
        except ApiError as error:
            if error.status != 403:
                raise
        return [event for event in events if (event.last_timestamp or "") >= since]

    async def served(self) -> list[str]:
        """Uses the discovery API, which every user may read."""
        try:
            found = msgspec.json.decode(await self._client.request("GET", f"/apis/{names.API_VERSION}"))
        except ApiError as error:
            if error.status != 404:
                raise
            return []
        return [resource["name"] for resource in found["resources"]]

    async def definitions(self) -> dict[str, Json]:
        plurals = [definition.kind.plural for definition in crds.DEFINITIONS]
        bodies = {plural: await self._client.get(_DEFINITION, f"{plural}.{names.GROUP}") for plural in plurals}
        return {plural: msgspec.json.decode(body) for plural, body in bodies.items() if body}

    async def resources(self, kind: kinds.Kind, model: type[R]) -> list[R] | None:
        if self._facts.served is not None and kind.plural not in self._facts.served:
            return []
        bodies = await self.unless_withheld(kind.plural, self._client.list(kind))
        if bodies is None:
            return None
        found = []
        for body in bodies:
            try:
                found.append(model.model_validate_json(body))
            except ValidationError as error:
                subject = f"{kind.kind.lower()}/{name_of(body)}"
                self._facts.unreadable[subject] = explain(error)
                if said := _why_stalled(body):
                    self._facts.stalled[subject] = said
        return found

    async def denied(self) -> list[InstallPermission]:
        first, *rest = permissions = (*INSTALL_PERMISSIONS, MULTICLUSTER)
        # Send one review first, to learn whether the user may create them at all.
        answers = [await self._allows(first), *await asyncio.gather(*map(self._allows, rest))]
        return [permission for permission, is_allowed in zip(permissions, answers, strict=True) if not is_allowed]

    async def _allows(self, permission: InstallPermission) -> bool:
        home = names.NAMESPACE
        whole, _, subresource = permission.resource.partition("/")
        plural, _, group = whole.partition(".")
        action = {"verb": permission.verb, "group": group, "resource": plural, "subresource": subresource}
        spec = {
            "user": f"system:serviceaccount:{home}:{permission.account}",
            "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{home}"],
            "resourceAttributes": action | {"namespace": home if permission.in_own_namespace else ""},
        }
        answer = await self._client.create(kinds.SUBJECT_REVIEW, kinds.SUBJECT_REVIEW.manifest({}, spec=spec))
        return bool(msgspec.json.decode(answer)["status"]["allowed"])

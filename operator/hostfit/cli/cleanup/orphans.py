"""Finds and removes the objects that outlive an uninstall."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.text import count, printable, some
from hostfit.core.remote.naming import source_id
from hostfit.core.remote.permissions import IDENTITY_NAMESPACE
from hostfit.core.remote.pods import annotation, is_finished, key_of, parse
from hostfit.errors import HostfitError
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError

STOP_TIMEOUT_SECONDS = 45
NODE_LEASES = "kube-node-lease"

_CHILDREN = f"{names.MANAGED_BY_LABEL}={names.OPERATOR}"
_OPERATOR = f"{names.NAME_LABEL}=hostfit,{names.COMPONENT_LABEL}=operator"
# Delete TopologyStatuses before DaemonSets. An agent that stops and finds no TopologyStatus removes its own files.
_CHILD_KINDS = (
    *kinds.MUTATING_BINDINGS,
    *kinds.MUTATING_POLICIES,
    kinds.ADMISSION_BINDING,
    kinds.ADMISSION_POLICY,
    kinds.DEVICE_CLASS,
    kinds.TOPOLOGY_STATUS,
    kinds.RESOURCE_SLICE,
    kinds.NODE_RESOURCE_TOPOLOGY,
    kinds.DAEMON_SET,
    kinds.DEPLOYMENT,
    kinds.CONFIG_MAP,
)


class OrphanCleaner:
    """Prints each step. A step that fails is added to `problems`, and the other steps still run."""

    def __init__(self, client: Client, dry_run: bool) -> None:
        self.client = client
        self.dry_run = dry_run
        self.problems: list[str] = []

    async def find(self, kind: kinds.Kind, namespace: str | None = None, **selectors: str) -> list[Json]:
        try:
            return list(map(parse, await self.client.list(kind, namespace, **selectors)))
        except ApiError as error:
            if error.status != 404:  # The kind was deleted with its CRD.
                raise
            return []

    def say(self, what: str) -> None:
        print(printable(f"{'would remove' if self.dry_run else 'removed'} {what}"), flush=True)

    @contextlib.contextmanager
    def noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            self.problems.append(f"{what}: {error}")

    async def require_no_operator(self) -> None:
        """An operator would create everything again. Even one that is scaled to zero may be meant to come back."""
        for deployment in await self.find(kinds.DEPLOYMENT, labelSelector=_OPERATOR):
            raise HostfitError(f"the operator still exists, as the Deployment {key_of(deployment)}: uninstall it first")
        if pods := await self._pods_still_running(_OPERATOR):
            raise HostfitError(f"the operator still exists, as the pod {some(pods)}: wait until it has stopped")

    async def remove_children(self) -> None:
        for kind in _CHILD_KINDS:
            with self.noting(kind.plural):
                for item in await self.find(kind, labelSelector=_CHILDREN):
                    await self._delete(kind, item)
        # A scheduler that is still running would create its Lease again.
        with self.noting("pods"):
            if not self.dry_run and (pods := await self._pods_still_running(_CHILDREN)):
                self.problems.append(f"the pod {some(pods)} has not stopped: is its node down?")
        for name in (names.OPERATOR, names.SCHEDULER):
            await self._delete_lease(name, names.NAMESPACE)

    async def remove_node_labels(self) -> None:
        for label in (names.AGENT_NODE_LABEL, names.DISKS_NODE_LABEL):
            for node in await self.find(kinds.NODE, labelSelector=label):
                name = node["metadata"]["name"]
                with self.noting(f"Node {name}"):
                    if not self.dry_run:
                        await self.client.patch(kinds.NODE, name, {"metadata": {"labels": {label: None}}})
                    self.say(f"the label {label} of Node {name}")

    async def remove_virtual_nodes(self, abandon_pods: bool) -> None:
        for node in await self.find(kinds.NODE, labelSelector=f"{_CHILDREN},{names.TARGET}"):
            with self.noting(f"Node {node['metadata']['name']}"):
                await self._remove_virtual_node(node, abandon_pods)

    async def _remove_virtual_node(self, node: Json, abandon_pods: bool) -> None:
        """Kubernetes deletes the pods of a node that is gone, and their controllers then replace them."""
        name, target = node["metadata"]["name"], node["metadata"]["labels"][names.TARGET]
        pods = [pod for pod in await self.find(kinds.POD, fieldSelector=f"spec.nodeName={name}") if _may_run(pod)]
        identity = parse(await self.client.request("GET", kinds.NAMESPACE.path(IDENTITY_NAMESPACE)))["metadata"]["uid"]
        remedy = f"kubectl delete pods,configmaps,secrets -A -l {names.SOURCE_LABEL}={source_id(identity, target)}"
        running = f"{count(len(pods), 'pod')} may still run in the cluster {target}: {some(list(map(key_of, pods)), 8)}"
        if pods and not abandon_pods:
            self.problems += [
                f"the virtual node {name} stays, because {running}",
                f"  Stop them there: {remedy}",
                "  Then run this again with --abandon-remote-pods, which lets their controllers here replace them.",
            ]
            return
        await self._delete(kinds.NODE, node)
        await self._delete_lease(name, NODE_LEASES)
        if pods:
            print(printable(f"warning: {running}. Nothing stops them there, and their controllers here replace them."))
        print(printable(f"To remove what is left in the cluster {target}, run there: {remedy}"))

    async def _delete_lease(self, name: str, namespace: str) -> None:
        with self.noting(f"Lease {namespace}/{name}"):
            if body := await self.client.get(kinds.LEASE, name, namespace):
                await self._delete(kinds.LEASE, parse(body))

    async def _delete(self, kind: kinds.Kind, item: Json) -> None:
        metadata = item["metadata"]
        what = f"{kind.kind} {key_of(item) if 'namespace' in metadata else metadata['name']}"
        with self.noting(what):
            if not self.dry_run:
                await self.client.delete(kind, metadata["name"], metadata["uid"], metadata.get("namespace"))
            self.say(what)

    async def _pods_still_running(self, selector: str) -> list[str]:
        """Waits for the pods to stop, and returns those that have not."""
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        while True:
            pods = [key_of(pod) for pod in await self.find(kinds.POD, labelSelector=selector) if not is_finished(pod)]
            if not pods or time.monotonic() > deadline:
                return pods
            await asyncio.sleep(0.5)


def _may_run(pod: Json) -> bool:
    """Whether the pod may have a running remote pod. A DaemonSet's pod on a virtual node was never sent anywhere."""
    return bool(annotation(pod, names.TARGET)) and not is_finished(pod)

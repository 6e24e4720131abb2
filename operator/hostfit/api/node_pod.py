"""A pod as its node's agent sees it: with what says which containers have a claim, and since when they run."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec

from hostfit.api.builtin import (
    Container,
    ContainerState,
    ContainerStatus,
    Pod,
    PodSpec,
    PodStatus,
    Present,
    ResourceRequirements,
    View,
)


class ContainerClaim(View, frozen=True):
    name: str
    request: str = ""


class ClaimingResources(ResourceRequirements, frozen=True):
    claims: tuple[ContainerClaim, ...] = ()


class Variable(View, frozen=True):
    name: str


class NodeContainer(Container, frozen=True):
    resources: ClaimingResources | None = None
    env: tuple[Variable, ...] = ()


class PodClaim(Present, frozen=True):
    """The spec names a claim that the user made, and the status one that was made from a template."""

    name: str = ""
    resource_claim_name: str | None = None


class NodePodSpec(PodSpec, frozen=True):
    init_containers: tuple[NodeContainer, ...] = ()
    containers: tuple[NodeContainer, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()


class Running(View, frozen=True):
    started_at: datetime | None = None


class NodeContainerState(ContainerState, frozen=True):
    running: Running | None = None


class NodeContainerStatus(ContainerStatus, frozen=True):
    state: NodeContainerState = NodeContainerState()


class RequestMapping(View, frozen=True):
    container_name: str
    request_name: str


class ExtendedResourceClaim(View, frozen=True):
    resource_claim_name: str = ""
    request_mappings: tuple[RequestMapping, ...] = ()


class NodePodStatus(PodStatus, frozen=True):
    container_statuses: tuple[NodeContainerStatus, ...] = ()
    init_container_statuses: tuple[NodeContainerStatus, ...] = ()
    resource_claim_statuses: tuple[PodClaim, ...] = ()
    extended_resource_claim_status: ExtendedResourceClaim = ExtendedResourceClaim()


class RunningContainer(NamedTuple):
    name: str
    id: str
    started_at: float
    """In Unix time, rounded down to a second."""


class NodePod(Pod, frozen=True):
    spec: NodePodSpec = NodePodSpec()
    status: NodePodStatus = NodePodStatus()

    @property
    def resource_claim_names(self) -> set[str]:
        names = {claim.resource_claim_name for claim in self._claims}
        return {name for name in (*names, self.status.extended_resource_claim_status.resource_claim_name) if name}

    @property
    def _claims(self) -> tuple[PodClaim, ...]:
        return (*self.spec.resource_claims, *self.status.resource_claim_statuses)

    def containers_with(self, claim_name: str, request: str) -> Iterator[NodeContainer]:
        """Yields the containers that get the devices of one request of a ResourceClaim."""
        aliases = {claim.name for claim in self._claims if claim.resource_claim_name == claim_name}
        extended = self.status.extended_resource_claim_status
        mappings = extended.request_mappings if extended.resource_claim_name == claim_name else ()
        for container in (*self.spec.init_containers, *self.spec.containers):
            claims = container.resources.claims if container.resources else ()
            is_claimed = any(claim.name in aliases and claim.request in ("", request) for claim in claims)
            if is_claimed or RequestMapping(container.name, request) in mappings:
                yield container

    @property
    def running_containers(self) -> Iterator[RunningContainer]:
        for one in (*self.status.init_container_statuses, *self.status.container_statuses):
            if one.state.running and one.state.running.started_at:
                yield RunningContainer(one.name, one.container_id, one.state.running.started_at.timestamp())


decode_node_pod = msgspec.json.Decoder(NodePod).decode

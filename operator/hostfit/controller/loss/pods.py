"""What is read of a pod that lacks its device, and what follows from it. Pure."""

import re
from collections.abc import Collection

import msgspec

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.builtin import Meta, View

_RESOURCE_NAME = re.compile(r"[\w.-]+/[\w.-]*\w")


class _Owner(View, frozen=True):
    kind: str = ""
    controller: bool = False


class _OwnedMeta(Meta, frozen=True):
    owner_references: tuple[_Owner, ...] = ()


class _Resources(View, frozen=True):
    # An extended resource that is requested always has a limit too.
    limits: dict[str, str] = msgspec.field(default_factory=dict)


class _Container(View, frozen=True):
    resources: _Resources = _Resources()


class _Spec(View, frozen=True):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()


class _Status(View, frozen=True):
    reason: str = ""
    message: str = ""


class DevicePod(View, frozen=True):
    metadata: _OwnedMeta
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def reference(self) -> Json:
        return kinds.POD.reference(self.metadata.name, self.metadata.uid, self.metadata.namespace)

    @property
    def replaceable(self) -> bool:
        """Whether a controller would make another. A static pod's is its Node, and evicting it stops nothing."""
        return any(owner.controller and owner.kind != "Node" for owner in self.metadata.owner_references)

    @property
    def extended_resources(self) -> set[str]:
        containers = (*self.spec.init_containers, *self.spec.containers)
        return {name for container in containers for name in container.resources.limits if "/" in name}


decode_device_pod = msgspec.json.Decoder(DevicePod).decode


def parse_rejected(body: bytes) -> DevicePod | None:
    """None for a pod that failed for a reason other than a device, which keeps it out of the cache."""
    pod = decode_device_pod(body)
    return pod if rejected_for(pod, pod.extended_resources) else None


def rejected_for(pod: DevicePod, ours: Collection[str]) -> list[str]:
    """Those of our resources for which the kubelet refused to admit the pod."""
    asked, status = pod.extended_resources, pod.status
    if status.reason == "UnexpectedAdmissionError":
        blamed = asked.intersection(_RESOURCE_NAME.findall(status.message))
        # The kubelet passes on a plugin's own error without saying whose it is.
        if not blamed and "rpc error" in status.message and asked.issubset(ours):
            blamed = asked
    else:
        blamed = {name for name in asked if status.reason == f"OutOf{name}"}
    return sorted(blamed.intersection(ours))

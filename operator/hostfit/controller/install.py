"""The operator's settings, and what the pods that it creates inherit from its own pod."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from hostfit.api import kinds, names
from hostfit.api.base import Json, Resource
from hostfit.api.server_version import served_version
from hostfit.errors import HostfitError
from hostfit.kube.client import Client


@dataclass(frozen=True)
class OperatorOptions:
    """The operator's command line."""

    namespace: str
    kubelet_root: str
    device_plugin_dir: str
    port: int
    grpc_port: int
    pod_name: str | None = None
    image: str | None = None
    podresources_group: int | None = None
    scheduler_image: str | None = None
    log_level: str = "info"
    log_format: str = "json"
    address: str | None = None
    """The IPv4 address that both ports listen on. Default: every address."""
    replicas: int = names.REPLICAS
    """The number of the scheduler's pods."""
    logs_route: bool = True
    serving_signer: str = names.KUBELET_SIGNER
    csi: bool = False

    @property
    def log_variables(self) -> list[Json]:
        return [
            {"name": "HOSTFIT_LOG_LEVEL", "value": self.log_level},
            {"name": "HOSTFIT_LOG_FORMAT", "value": self.log_format},
        ]


@dataclass(frozen=True)
class Install:
    options: OperatorOptions
    image: str
    kubernetes_version: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: tuple[Json, ...] = ()
    tolerations: tuple[Json, ...] = ()
    node_selector: Json = field(default_factory=dict)


async def kubernetes_version(client: Client) -> str:
    return served_version(await client.request("GET", "/version"))


async def learn_install(client: Client, options: OperatorOptions) -> Install:
    """Reads the operator's own pod. Its children run the same image, so that an install names it in one place."""
    version = await kubernetes_version(client)
    if options.pod_name is None:
        if options.image is None:
            raise HostfitError("outside a pod, the operator needs --image for the pods that it spawns")
        return Install(options, options.image, version)
    pod = msgspec.json.decode(await client.request("GET", kinds.POD.path(options.pod_name, options.namespace)))
    return install_from_pod(options, pod["spec"], version)


def operator_container(pod_spec: Json) -> Json:
    containers: list[Json] = pod_spec["containers"]
    for container in containers:
        if container["name"] == "operator":
            return container
    raise HostfitError("the operator's pod has no container named operator")


def install_from_pod(options: OperatorOptions, pod_spec: Json, version: str) -> Install:
    container = operator_container(pod_spec)
    return Install(
        options=options,
        image=options.image or container["image"],
        kubernetes_version=version,
        pull_policy=container["imagePullPolicy"],
        pull_secrets=tuple(pod_spec.get("imagePullSecrets", ())),
        tolerations=tuple(pod_spec.get("tolerations", ())),
        node_selector=pod_spec.get("nodeSelector", {}),
    )


def owners(devices: Iterable[Resource], policies: Iterable[Resource]) -> list[Json]:
    """A shared child belongs to all resources, so the garbage collector removes it with the last."""
    return [
        *(kinds.HOST_PATH_DEVICE.reference(device.name, device.metadata.uid) for device in devices),
        *(kinds.TOPOLOGY_POLICY.reference(policy.name, policy.metadata.uid) for policy in policies),
    ]

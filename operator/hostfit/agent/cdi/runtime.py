"""Asks the node's container runtime whether it has CDI. It is imported only once a resource needs that."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import grpc
import msgspec

from hostfit.core.cdi import why_no_cdi
from hostfit.errors import HostfitError
from hostfit.host.fs.root import HostRoot
from hostfit.host.kubelet.config import runtime_socket
from hostfit.rpc import cri_pb2 as wire
from hostfit.rpc.channel import unix_channel
from hostfit.rpc.cri_pb2_grpc import RuntimeServiceStub

CALL_TIMEOUT_SECONDS = 3
# k3s and its kin start their kubelet in a way that does not show its flags.
_USUAL_SOCKETS = (
    "/run/containerd/containerd.sock",
    "/run/k3s/containerd/containerd.sock",
    "/run/k0s/containerd.sock",
    "/var/snap/microk8s/common/run/containerd.sock",
    "/run/crio/crio.sock",
    "/run/cri-dockerd.sock",
)


class RuntimeSilentError(HostfitError):
    """No runtime answers."""


async def ask_runtime(root: HostRoot, kubelet_root: str, pod_uid: str) -> str | None:
    """Returns why CDI does not work, or None. Of several runtimes, the one that runs the pod `pod_uid` counts."""
    # The search reads all of /proc, which a watching root would then watch.
    configured = await asyncio.to_thread(runtime_socket, HostRoot(root.path), kubelet_root)
    for socket in _existing(root.local, *filter(None, [configured]), *_USUAL_SOCKETS):
        with contextlib.suppress(grpc.aio.AioRpcError):
            async with unix_channel(socket) as channel:
                runtime = RuntimeServiceStub(channel)
                own = wire.ListPodSandboxRequest(filter={"label_selector": {"io.kubernetes.pod.uid": pod_uid}})
                if (await runtime.ListPodSandbox(own, timeout=CALL_TIMEOUT_SECONDS)).items or not pod_uid:
                    version = await runtime.Version(wire.VersionRequest(), timeout=CALL_TIMEOUT_SECONDS)
                    status = await runtime.Status(wire.StatusRequest(verbose=True), timeout=CALL_TIMEOUT_SECONDS)
                    return why_no_cdi(version.runtime_name, version.runtime_version, _config(status))
    raise RuntimeSilentError(
        f"the container runtime does not answer on {configured or 'any of the usual sockets'}, so it is unknown whether"
        " it has CDI: check the runtime, and the kubelet's containerRuntimeEndpoint"
    )


def _existing(local: Callable[[str], str], *paths: str) -> Iterator[str]:
    for path in paths:
        with contextlib.suppress(OSError):
            yield local(path)


def _config(status: wire.StatusResponse) -> dict[str, Any]:
    try:
        return msgspec.json.decode(status.info.get("config", "{}"), type=dict[str, Any])
    except msgspec.DecodeError:
        return {}

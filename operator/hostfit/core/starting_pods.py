"""Which of a node's pods still need a device plugin in order to start."""

from collections.abc import Collection, Iterable

from hostfit.api.builtin import Pod

_ON_ITS_WAY = (None, "ContainerCreating", "PodInitializing")


def starting_pods(pods: Iterable[Pod], resources: Collection[str], *, with_claims: bool = False) -> list[Pod]:
    """The pods, of any scheduler, for which the kubelet will soon call the plugin.

    That includes admitted pods, because the kubelet calls the plugin again when a container starts.
    """
    return [
        pod
        for pod in pods
        if pod.status.phase == "Pending"
        and not pod.metadata.deletion_timestamp
        and pod.waiting_for in _ON_ITS_WAY
        and ((with_claims and pod.spec.resource_claims) or _asks_for(pod, resources))
    ]


def _asks_for(pod: Pod, resources: Collection[str]) -> bool:
    containers = (*pod.spec.init_containers, *pod.spec.containers)
    return any(name in resources for one in containers for name in (one.resources and one.resources.limits) or ())

"""Checks that users' pods have the scheduler that they need, and that no kubelet has rejected one."""

from collections.abc import Iterator, Sequence

from hostfit.api import names
from hostfit.api.full_pod import FullPod
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.admission import Reason
from hostfit.core.admission.demand import demand_of
from hostfit.core.doctor.diagnoses import Diagnosis, error, warning
from hostfit.core.doctor.facts import ClusterFacts

_OPT_IN = (
    f"Set schedulerName: {names.SCHEDULER_NAME} in its template, if need be with a kustomize patch or a Helm"
    " post-renderer. Or select its pods with scheduling.adoptPods of a TopologyPolicy."
)


def check_pods(facts: ClusterFacts) -> Iterator[Diagnosis]:
    nodes = {node.name: node for node in facts.statuses or ()}
    has_no_policy = facts.policies is not None and not facts.policies and facts.knows_all(TopologyPolicy)
    mended = _mended_workloads(facts.pods or ())
    for pod in facts.pods or ():
        scheduler, node = pod.spec.scheduler_name, nodes.get(pod.spec.node_name)
        is_ours = scheduler == names.SCHEDULER_NAME
        if pod.status.reason in set(Reason) and (is_ours or pod.status.reason != "TopologyAffinityError"):
            remedy = "Read its status.message and the problems reported for its node, then delete it."
            yield warning("PodRejected", f"the kubelet rejected the pod with {pod.status.reason}", remedy, pod.subject)
        elif is_ours:
            if has_no_policy and not (pod.spec.node_name or pod.is_ending):
                problem = "the pod waits for the scheduler hostfit, which runs only while a TopologyPolicy exists"
                yield error("NoScheduler", problem, "Create a TopologyPolicy.", pod.subject)
        elif pod.status.reason == "TopologyAffinityError":
            if pod.workload not in mended:
                yield _rejected(scheduler, pod.workload)
        elif node and not pod.is_ending and _has_a_choice(pod) and _needs_zone(pod, node):
            problem = f"the pod needs a NUMA zone, which {scheduler} cannot see, so a kubelet may reject such pods"
            yield warning("OtherScheduler", problem, _OPT_IN, pod.workload)
    yield from (_rejected(names.DEFAULT_SCHEDULER, one) for one in _replacing_rejected_pods(facts) - mended)


def _rejected(scheduler: str, workload: str) -> Diagnosis:
    problem = f"a kubelet rejected pods with TopologyAffinityError, which {scheduler} had placed without seeing zones"
    return warning("OtherScheduler", problem, _OPT_IN, workload)


def _mended_workloads(pods: Sequence[FullPod]) -> set[str]:
    """Those whose newest pod has our scheduler. Their rejected pods stay until someone deletes them."""
    newest = {pod.workload: pod for pod in sorted(pods, key=lambda pod: pod.metadata.creation_timestamp or "")}
    return {workload for workload, pod in newest.items() if pod.spec.scheduler_name == names.SCHEDULER_NAME}


def _replacing_rejected_pods(facts: ClusterFacts) -> set[str]:
    rejected = {
        (one.involved_object.namespace, one.involved_object.name.rpartition("-")[0]) for one in facts.rejections
    }
    owners = (event.involved_object for event in facts.replacements)
    return {f"{one.kind.lower()}/{one.namespace}/{one.name}" for one in owners if (one.namespace, one.name) in rejected}


def _has_a_choice(pod: FullPod) -> bool:
    """False for a pod that is tied to its node, and for one that the extender bound for another scheduler."""
    is_tied = any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)
    return not is_tied and pod.metadata.annotations.predicted is None


def _needs_zone(pod: FullPod, node: TopologyStatus) -> bool:
    settings, zones = node.status.kubelet, node.status.zones
    if not settings or settings.topology_manager_policy not in ("restricted", "single-numa-node") or len(zones) < 2:
        return False
    try:
        peak = demand_of(pod.spec).peak
    except ValueError:  # The pod uses a resource from a later version of Kubernetes.
        return False
    in_zones = {device.name for zone in zones for device in zone.devices}
    return bool(
        (peak.cpus and settings.cpu_manager_policy == "static")
        or (peak.memory and settings.memory_manager_policy == "Static")
        or any(amount and name in in_zones for name, amount in peak.devices)
    )

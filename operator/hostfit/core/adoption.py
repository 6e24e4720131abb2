"""Which pods of the default scheduler a TopologyPolicy adopts.

The API server decides that, by the CEL in `controller/adoption/`. `adopts` repeats it for `explain`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from hostfit.api.full_pod import FullPodSpec
from hostfit.api.names import DEFAULT_SCHEDULER, NAMESPACE, SOURCE_LABEL
from hostfit.api.selector import LabelRequirement, LabelSelector
from hostfit.api.topologypolicy import TopologyPolicySpec

NAMESPACE_LABEL = "kubernetes.io/metadata.name"
_LINUX = LabelSelector(match_labels={"kubernetes.io/os": "linux"})


class Selectors(NamedTuple):
    namespaces: LabelSelector
    pods: LabelSelector
    daemon_nodes: tuple[LabelRequirement, ...] | None
    """A DaemonSet's pod is adopted if its nodeSelector has each of these keys, and meets them. If None, it never is."""


def selectors_of(spec: TopologyPolicySpec, own_namespace: str = NAMESPACE) -> Selectors | None:
    if not (wanted := spec.scheduling and spec.scheduling.adopt_pods):
        return None
    exempt = LabelRequirement(
        key=NAMESPACE_LABEL, operator="NotIn", values=tuple(sorted({own_namespace, "kube-system"}))
    )
    # The cluster that sent a pod has chosen its scheduler.
    local = LabelRequirement(key=SOURCE_LABEL, operator="DoesNotExist")
    return Selectors(_with(wanted.namespace_selector, exempt), _with(wanted.pod_selector, local), _confining(spec))


def adopts(
    selectors: Selectors, namespace: Mapping[str, str], labels: Mapping[str, str], spec: FullPodSpec, is_daemon: bool
) -> bool:
    """`namespace` and `labels` are the labels of the pod's namespace and of the pod."""
    if spec.node_name or spec.scheduler_name not in ("", DEFAULT_SCHEDULER):
        return False
    if is_daemon:
        nodes, asked = selectors.daemon_nodes, spec.node_selector
        if nodes is None or spec.host_network or not all(one.key in asked and one.matches(asked) for one in nodes):
            return False
    return selectors.namespaces.matches(namespace) and selectors.pods.matches(labels)


def _with(selector: LabelSelector | None, requirement: LabelRequirement) -> LabelSelector:
    selector = selector or LabelSelector()
    return selector.model_copy(update={"match_expressions": (*(selector.match_expressions or ()), requirement)})


def _confining(spec: TopologyPolicySpec) -> tuple[LabelRequirement, ...] | None:
    """The scheduler `hostfit` binds nothing to a node that no policy governs, or that a policy has disabled."""
    requirements = _requirements(spec.node_selector or _LINUX) or _requirements(_LINUX)
    return None if spec.require or any(one.operator == "DoesNotExist" for one in requirements) else requirements


def _requirements(selector: LabelSelector) -> tuple[LabelRequirement, ...]:
    labels = sorted((selector.match_labels or {}).items())
    equal = (LabelRequirement(key=key, operator="In", values=(value,)) for key, value in labels)
    return (*equal, *(selector.match_expressions or ()))

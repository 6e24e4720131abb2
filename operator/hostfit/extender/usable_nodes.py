"""Guesses whether kube-scheduler's own filters would pass a node that it has not offered.

It covers selectors, node affinity, taints and totals. kube-scheduler has the last word, when it tries the node.
"""

from hostfit.api.builtin import ConditionView, Meta
from hostfit.api.full_node import FullNode, FullNodeStatus
from hostfit.api.full_pod import FullPodSpec
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.scheduling.preemption import fits_totals
from hostfit.core.stock.features import needed_features
from hostfit.core.stock.matching import mismatches
from hostfit.extender.informers import ExtenderInformers

# A node that is not Ready has a taint.
_READY = (ConditionView(type="Ready", status="True"),)


def is_usable(informers: ExtenderInformers, pod: PodFacts, spec: FullPodSpec, node: str) -> bool:
    host, cached = informers.hostnames.items.get(node), informers.accounts.nodes.get(node)
    if host is None or cached is None:
        return False
    status = FullNodeStatus(conditions=_READY, declared_features=tuple(needed_features(spec)))
    full = FullNode(metadata=Meta(name=node, labels=dict(host.labels)), spec=host.spec, status=status)
    return not any(mismatches(spec, full)) and fits_totals(cached, pod, dict(host.allocatable))

"""Finds the placements that a kubelet would reject if one of the node's pods were to leave first.

More free capacity can harm a pod. Its init container may then fit a lower NUMA zone, for example, and tie the pod to a
zone that is too small for its other containers.
"""

from hostfit.core.admission import Demand
from hostfit.core.admission.node import under_each_rule
from hostfit.core.scheduling.fastpath import MOST_ARRIVING, has_zone_for_all
from hostfit.core.scheduling.fit import NodeSnapshot, touches
from hostfit.core.scheduling.interleavings import always_admitted


def is_fragile(snapshot: NodeSnapshot, demand: Demand) -> bool:
    """For a pod that fits. If that would take long to work out, the answer is yes."""
    node, demands = snapshot.node, (*snapshot.arriving, demand)
    staying = [allocation for allocation in node.holdings if allocation not in snapshot.leaving]
    if not (staying and touches(demand, node.state.layout)):
        return False
    is_aligned_once = len(demand.containers) == 1 or node.state.layout.scope == "pod"
    if (is_aligned_once and not snapshot.arriving) or has_zone_for_all(node, demands):
        return False
    return len(set(snapshot.arriving)) > MOST_ARRIVING or not all(
        always_admitted(state, demands, (*snapshot.leaving, allocation))
        for state in under_each_rule(node.state)
        for allocation in staying
    )

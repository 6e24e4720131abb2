"""Predicts the kubelet's verdict on a pod, as its topology, CPU, memory and device managers reach it."""

from hostfit.core.admission.demand import ContainerDemand, Demand, Kind, demand_of
from hostfit.core.admission.node import NodeState, node_state
from hostfit.core.admission.pods import admit, outcomes, release
from hostfit.core.admission.verdict import Cause, Placement, Reason, Refusal, Shortfall, Verdict

__all__ = [
    "Cause",
    "ContainerDemand",
    "Demand",
    "Kind",
    "NodeState",
    "Placement",
    "Reason",
    "Refusal",
    "Shortfall",
    "Verdict",
    "admit",
    "demand_of",
    "node_state",
    "outcomes",
    "release",
]

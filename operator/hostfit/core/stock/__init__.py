"""Why the stock kube-scheduler's own filters would refuse a pod on a node."""

from hostfit.core.stock.filters import VOLUME_CLAIMS, Objection, Shortage, copies_that_fit, not_judged, why_refused
from hostfit.core.stock.views import Node, Pod, decode_node, decode_pod

__all__ = [
    "VOLUME_CLAIMS",
    "Node",
    "Objection",
    "Pod",
    "Shortage",
    "copies_that_fit",
    "decode_node",
    "decode_pod",
    "not_judged",
    "why_refused",
]

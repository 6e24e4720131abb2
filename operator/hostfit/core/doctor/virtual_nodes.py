"""Checks the virtual nodes of target clusters, and who can read their pods' logs."""

from collections.abc import Iterator

from hostfit.api import names
from hostfit.core.doctor.diagnoses import Diagnosis, warning
from hostfit.core.doctor.facts import ClusterFacts


def check_logs_route(facts: ClusterFacts) -> Iterator[Diagnosis]:
    if facts.targets and facts.operator_switch(names.LOGS_ROUTE_VARIABLE, "logs-route", default=True):
        problem = "the operator's route /logs gives a remote pod's log to whoever can read the pod, without pods/log"
        remedy = (
            "kubectl logs does not need it. Install again with --no-logs-route, Helm's logsRoute=false,"
            f" or {names.LOGS_ROUTE_VARIABLE}=false in the operator's environment."
        )
        yield warning("LogsRouteOpen", problem, remedy, f"deployment/{names.OPERATOR}")


def check_virtual_nodes(facts: ClusterFacts) -> Iterator[Diagnosis]:
    if facts.own_pods is None or sum(pod.component == "operator" and pod.has("Ready") for pod in facts.own_pods) > 1:
        return
    problem = (
        "a virtual node was deleted while it was not Ready, as cloud controllers do."
        " If no operator runs for two minutes, its pods can be replaced while they still run"
    )
    for node in facts.nodes or ():
        if node.metadata.labels.get(names.STAYS_READY_LABEL) == "true":
            yield warning(
                "VirtualNodeAtRisk", problem, "Run two replicas of the operator.", f"node/{node.metadata.name}"
            )

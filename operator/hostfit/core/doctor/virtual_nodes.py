"""Checks the virtual nodes of target clusters, and who can read their pods' logs."""

from collections.abc import Iterator

from hostfit.api import names
from hostfit.api.workload_status import TemplateContainer
from hostfit.core.doctor.diagnoses import Diagnosis, warning
from hostfit.core.doctor.facts import ClusterFacts

_OFF = ("0", "f", "false", "n", "no", "off")


def check_logs_route(facts: ClusterFacts) -> Iterator[Diagnosis]:
    operators = [one for one in facts.deployments or () if one.metadata.name == names.OPERATOR]
    containers = [one for operator in operators for one in operator.spec.template.spec.containers]
    if facts.targets and any(one.name == "operator" and _serves_logs(one) for one in containers):
        problem = "the operator's route /logs gives a remote pod's log to whoever can read the pod, without pods/log"
        remedy = (
            "kubectl logs does not need it. Install again with --no-logs-route, Helm's logsRoute=false,"
            f" or {names.LOGS_ROUTE_VARIABLE}=false in the operator's environment."
        )
        yield warning("LogsRouteOpen", problem, remedy, f"deployment/{names.OPERATOR}")


def _serves_logs(container: TemplateContainer) -> bool:
    if flags := [word for word in container.args if word in ("--logs-route", "--no-logs-route")]:
        return flags[-1] == "--logs-route"
    variables = {one.name: one.value for one in container.env}
    return variables.get(names.LOGS_ROUTE_VARIABLE, "").strip().lower() not in _OFF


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

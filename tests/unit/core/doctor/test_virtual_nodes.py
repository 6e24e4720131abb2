import msgspec
import pytest

from hostfit.api import names
from hostfit.api.clustertarget import ClusterTarget, ClusterTargetSpec
from hostfit.api.full_node import FullNode
from hostfit.api.full_pod import FullPod
from hostfit.api.workload_status import WorkloadView
from hostfit.core.doctor.checks import diagnose
from hostfit.core.doctor.facts import ClusterFacts
from hostfit.core.remote.health import CONNECTING
from hostfit.core.remote.virtual_node import staying_ready, virtual_node


@pytest.mark.parametrize(("was_deleted", "operators", "warns"), [(True, 1, True), (True, 2, False), (False, 1, False)])
def test_a_virtual_node_that_gets_deleted_needs_a_second_operator(was_deleted, operators, warns):
    spec = ClusterTargetSpec.model_validate({"kubeconfigSecret": {"name": "east"}, "namespaces": ["a"]})
    node = virtual_node("east", spec)
    node = staying_ready(node, CONNECTING, "v1.34.0", "now") if was_deleted else node
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    pod = msgspec.convert({"metadata": {"labels": {names.COMPONENT_LABEL: "operator"}}, "status": status}, FullPod)
    facts = ClusterFacts(own_pods=[pod] * operators, nodes=[msgspec.convert(node, FullNode)])
    found = [one.subjects for one in diagnose(facts) if one.check == "VirtualNodeAtRisk"]
    assert found == ([("node/hostfit-east",)] if warns else [])


@pytest.mark.parametrize(
    ("targets", "value", "args", "warns"),
    [
        (1, None, [], True),
        (1, "true", [], True),
        (1, "False", [], False),
        (1, "0", [], False),
        (1, None, ["--no-logs-route"], False),
        (1, "false", ["--logs-route"], True),
        (0, None, [], False),
    ],
)
def test_the_logs_route_should_be_closed_once_there_is_a_target(targets, value, args, warns):
    env = [{"name": "HOSTFIT_LOGS_ROUTE", "value": value}] if value else []
    template = {"spec": {"containers": [{"name": "operator", "args": ["operator", *args], "env": env}]}}
    deployment = msgspec.convert({"metadata": {"name": names.OPERATOR}, "spec": {"template": template}}, WorkloadView)
    target = ClusterTarget(metadata={"name": "east"}, spec={"kubeconfigSecret": {"name": "east"}, "namespaces": ["a"]})
    facts = ClusterFacts(targets=[target] * targets, deployments=[deployment])
    assert any(one.check == "LogsRouteOpen" for one in diagnose(facts)) == warns

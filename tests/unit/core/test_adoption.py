"""Which pods a policy adopts. The end-to-end tests hold the API server's CEL to the same rules."""

import msgspec
import pytest

from hostfit.api.full_pod import FullPodSpec
from hostfit.api.names import SOURCE_LABEL
from hostfit.api.topologypolicy import TopologyPolicySpec
from hostfit.core.adoption import NAMESPACE_LABEL, adopts, selectors_of

POOL = {"nodeSelector": {"matchLabels": {"pool": "a"}}}
IN_POOL = {"nodeSelector": {"pool": "a", "more": "b"}}


def is_adopted(policy=None, adopt=None, namespace="shop", labels=None, is_daemon=False, **spec):
    wanted = TopologyPolicySpec.model_validate({"scheduling": {"adoptPods": adopt or {}}, **(policy or {})})
    pod = msgspec.convert(spec, FullPodSpec)
    return adopts(selectors_of(wanted), {NAMESPACE_LABEL: namespace, "team": namespace}, labels or {}, pod, is_daemon)


def pool(operator, *values):
    return {"nodeSelector": {"matchExpressions": [{"key": "pool", "operator": operator, "values": values or None}]}}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, True),
        ({"schedulerName": "default-scheduler"}, True),
        ({"schedulerName": "another"}, False),
        ({"nodeName": "a"}, False),
        ({"namespace": "kube-system"}, False),
        ({"namespace": "hostfit-system"}, False),
        ({"labels": {SOURCE_LABEL: "x"}}, False),
        ({"adopt": {"namespaceSelector": {"matchLabels": {"team": "shop"}}}}, True),
        ({"adopt": {"namespaceSelector": {"matchLabels": {"team": "other"}}}}, False),
        ({"adopt": {"podSelector": {"matchLabels": {"app": "db"}}}}, False),
    ],
)
def test_an_ordinary_pod(case, expected):
    assert is_adopted(**case) == expected


@pytest.mark.parametrize(
    ("policy", "spec", "expected"),
    [
        (POOL, IN_POOL, True),
        (POOL, {}, False),
        (POOL, {"nodeSelector": {"pool": "b"}}, False),
        (POOL, IN_POOL | {"hostNetwork": True}, False),
        (POOL | {"require": {"minZones": 2}}, IN_POOL, False),
        (pool("NotIn", "b"), IN_POOL, True),
        (pool("NotIn", "b"), {}, False),
        (pool("Exists"), IN_POOL, True),
        (pool("DoesNotExist"), {}, False),
        ({}, {}, False),
        ({"nodeSelector": {}}, {}, False),
        ({}, {"nodeSelector": {"kubernetes.io/os": "linux"}}, True),
    ],
)
def test_a_daemon_sets_pod_is_adopted_only_if_it_stays_on_the_policys_nodes(policy, spec, expected):
    assert is_adopted(policy, is_daemon=True, **spec) == expected

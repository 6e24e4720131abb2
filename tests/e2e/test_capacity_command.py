"""`hostfit capacity`, held to what then really runs."""

import json

import pytest

from tests.e2e.kit import deployment
from tests.e2e.scheduling import fill, ours, pinned, wait_empty, wait_free, wait_outcome

pytestmark = pytest.mark.made_up_hardware


def capacity(kit, *arguments, text=None):
    return json.loads(kit.hostfit("capacity", "-o", "json", *arguments, text=text).stdout)


@pytest.mark.main_path
def test_the_count_is_what_then_runs_and_a_move_gains_what_it_promises(lab, kit):
    wait_empty(lab)
    fill(kit, "node-1", pinned("small", 2), pinned("large", 7))
    fill(kit, "node-2", pinned("middle", 4))
    wait_free(lab, "node-1", "5/7 1/8")
    wait_free(lab, "node-2", "3/7 8/8")
    web = deployment(ours("web", 6), replicas=3)
    answer = capacity(kit, "--cpu", 6, "--memory", "64Mi")
    assert capacity(kit, "-f", "-", text=json.dumps(web))["nodes"] == answer["nodes"]
    assert (answer["fit"], answer["strandedCPUs"]) == (1, 11)
    assert [(node["fit"], node["strandedCPUs"]) for node in answer["nodes"]] == [(0, 6), (1, 5)]
    small = {"namespace": "default", "name": "small", "cpus": 2, "to": "node-2"}
    assert answer["moves"][0] == {"node": "node-1", "gain": 1, "pods": [small]}
    assert "1 more of this pod fits, on 1 of 2 nodes." in kit.hostfit("capacity", "--cpu", 6).stdout
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "reader"}}
    rule = {"apiGroups": ["", "hostfit.io"], "resources": ["nodes", "pods", "topologystatuses"], "verbs": ["list"]}
    binding = role | {"kind": "ClusterRoleBinding", "subjects": [{"kind": "User", "name": "reader"}]}
    for item in role | {"rules": [rule]}, binding | {"roleRef": {"kind": "ClusterRole", "name": "reader"}}:
        kit.later(lab.delete, item["kind"], "reader")
        lab.apply(item)
    assert capacity(kit, "--cpu", 6, "--memory", "64Mi", "--as", "reader") == answer

    lab.apply(web)
    wait_outcome(lab, 3 + 1, 2)
    assert capacity(kit, "deployment/web")["fit"] == 0
    lab.delete("Pod", "small")
    lab.apply(ours("small", 2, node="node-2"))
    wait_outcome(lab, 3 + 2, 1)

    wait_free(lab, "node-1", "1/7 1/8")
    ones = capacity(kit, "--cpu", 1)["fit"]
    lab.apply(deployment(ours("ones", 1), replicas=ones + 1))
    wait_outcome(lab, 5 + ones, 2)
    assert ones >= 4

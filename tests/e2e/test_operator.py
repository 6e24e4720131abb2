"""Which nodes get an agent, and what the resources' status says."""

import time

import pytest

from tests.e2e.kit import BASELINE, condition, device, pod, policy
from tests.lab.install import NAMESPACE
from tests.lab.shell import wait_for
from tests.lab.sysfs import NodeSpec

FUSE = "/dev/fuse"


def test_agents_follow_labels_and_taints_do_not_keep_them_away(lab, kit):
    picky = device("picky", FUSE, nodeSelector={"matchExpressions": [{"key": "example.com/a", "operator": "Exists"}]})
    picky["metadata"] |= {"labels": {"app.kubernetes.io/instance": "flux"}, "annotations": {"example.com/note": "x"}}
    assert condition(kit.ready(picky))["reason"] == "NoNodesSelected"
    lab.delete("tp", BASELINE)
    kit.wait_pods("agent", 0)
    assert lab.list("ts") == []

    kit.later(lab.patch, "Node", "node-2", {"spec": {"taints": None}})
    lab.patch("Node", "node-2", {"spec": {"taints": [{"key": "example.com/gpu", "effect": "NoSchedule"}]}})
    kit.label_node("node-2", "example.com/a", "yes")
    kit.wait_condition("hpd", "picky", reason="Registered")
    assert list(kit.agents()) == ["node-2"]
    (status,) = lab.list("ts")
    assert status["metadata"]["ownerReferences"][0]["uid"] == lab.get("Node", "node-2")["metadata"]["uid"]
    for child in (status, lab.get("DaemonSet", "hostfit-agent", NAMESPACE), kit.agents()["node-2"]):
        inherited = {*child["metadata"]["labels"], *child["metadata"].get("annotations", {})}
        assert not inherited & {"app.kubernetes.io/instance", "example.com/note"}

    kit.label_node("node-2", "example.com/a", None)
    kit.wait_pods("agent", 0)
    assert lab.list("ts") == []


@pytest.mark.made_up_hardware
def test_a_new_node_is_served_and_a_deleted_one_forgotten(lab, kit):
    """A pool that is scaled to zero: the pod waits, and the node that joins needs only its group's label."""
    group = {"example.com/group": "fuse"}
    kit.ready(device("fuse", FUSE, nodeSelector={"matchLabels": group}))
    lab.apply(pod("waiting", {"hostfit.io/fuse": 1}, "exec 3<>/dev/fuse", tolerations=[{"operator": "Exists"}]))
    kit.later(lab.remove_node, "node-3")
    lab.add_node("node-3", NodeSpec(zones=(0,), cores=4), group, [{"key": "example.com/a", "effect": "NoExecute"}])
    assert kit.wait_phase("waiting", "Succeeded")["spec"]["nodeName"] == "node-3"
    assert kit.wait_condition("ts", "node-3")["status"]["summary"]["freeCPU"] == "3/3"
    kit.wait_condition("hpd", "fuse", reason="Registered")

    lab.remove_node("node-3")
    kit.wait_condition("hpd", "fuse", reason="NoNodesSelected")
    wait_for("its status to go", lambda: lab.get("ts", "node-3") is None)


def test_one_resource_disturbs_no_other(lab, kit):
    kit.ready(device("steady", FUSE))

    def versions():
        return [lab.get("hpd", "steady")["metadata"]["resourceVersion"], condition(lab.get("tp", BASELINE))]

    kit.wait_condition("hpd", "steady", "DevicesFound")
    before = kit.agent_lives(), versions()
    kit.ready(device("other", "/dev/null"))
    assert kit.ready(device("other", {"path": "/dev/null", "shares": 3}))["status"]["shares"] == 6
    kit.wait_allocatable("node-1", "hostfit.io/other", 3)
    lab.delete("hpd", "other")
    kit.wait_allocatable("node-1", "hostfit.io/other", 0)
    assert (kit.agent_lives(), versions()) == before


def test_an_absent_device_is_reported_and_is_no_failure(lab, kit):
    absent = kit.ready(device("absent", "/dev/not-here"))
    assert absent["status"]["devices"] == 0
    assert "node-1: /dev/not-here does not exist" in condition(absent, "DevicesFound")["message"]


def test_the_older_of_two_serves_a_resource_name(lab, kit):
    kit.ready(device("zz-older", FUSE, node="node-1", resourceName="example.com/fuse"))
    lab.apply(device("aa-newer", {"path": FUSE, "shares": 5}, resourceName="example.com/fuse"))
    newer = kit.wait_condition("hpd", "aa-newer", "Stalled", reason="ResourceNameConflict")
    assert "zz-older serves example.com/fuse on node-1:" in condition(newer)["message"]
    assert kit.wait_event(newer, "ResourceNameConflict")["type"] == "Warning"
    kit.wait_allocatable("node-2", "example.com/fuse", 5)
    kit.wait_allocatable("node-1", "example.com/fuse", 1)

    lab.delete("hpd", "zz-older")
    kit.wait_condition("hpd", "aa-newer")
    kit.wait_allocatable("node-1", "example.com/fuse", 5)


@pytest.mark.made_up_hardware
def test_a_node_is_disabled_and_enabled_again_when_mended(lab, kit):
    node = lab.node("node-2")
    kit.later(node.reset)
    strict = kit.ready(policy("strict", "node-2", require={"topologyManagerPolicies": ["restricted"], "minZones": 2}))
    assert (strict["status"]["state"], strict["status"]["disabledNodes"]) == ("Installed", 1)
    status = kit.wait_condition("ts", "node-2", status="False", reason="Disabled")
    assert status["spec"]["enabled"] is False
    reason = "topologyManagerPolicy is single-numa-node, and the policy requires restricted"
    assert reason in lab.kubectl("get", "topologystatus", "-o", "wide").stdout
    kit.wait_event(status, "NodeDisabled")
    assert kit.ready(device("fuse", FUSE))["status"]["readyNodes"] == 2

    node.reconfigure(NodeSpec(kubelet={"topologyManagerPolicy": "restricted"}))
    status = kit.wait_condition("ts", "node-2")
    assert status["spec"]["enabled"] is True
    assert "disabledReason" not in status["spec"]
    kit.wait_event(status, "NodeEnabled")


@pytest.mark.main_path
def test_drivers_and_precedence(lab, kit):
    lab.apply(policy("typo", driver="topology-manger", priority=9))
    typo = kit.wait_condition("tp", "typo", "Stalled", reason="DriverNotFound")
    assert "'topology-manger' not found" in condition(typo)["message"]
    assert lab.get("ts", "node-1")["spec"]["policy"] == BASELINE

    lenient = policy("lenient", "node-1", driver="noop", require={"minZones": 99})
    lenient["metadata"]["finalizers"] = ["example.com/hold"]
    kit.ready(lenient)
    wait_for("it to govern", lambda: lab.get("ts", "node-1")["spec"].get("policy") == "lenient")
    assert lab.get("ts", "node-1")["spec"]["enabled"] is True

    lab.patch("tp", "lenient", {"spec": {"driver": "topology-manager"}})
    kit.wait_condition("ts", "node-1", status="False", reason="Disabled")
    lab.delete("tp", "lenient", wait=False)
    wait_for("it to let go", lambda: lab.get("tp", "lenient")["status"]["state"] == "NotInstalled")
    assert kit.wait_condition("ts", "node-1")["spec"]["policy"] == BASELINE


def test_deleted_and_edited_children_are_mended(lab, kit):
    kit.ready(device("fuse", FUSE))
    lives = kit.agent_lives()
    lab.delete("ts", "node-1")
    lab.patch("ts", "node-2", {"spec": {"enabled": False}})
    lab.patch("DaemonSet", "hostfit-agent", {"spec": {"updateStrategy": {"type": "OnDelete"}}}, NAMESPACE)
    assert kit.wait_condition("ts", "node-1")["status"]["resources"][0]["registered"]
    wait_for("the spec", lambda: lab.get("ts", "node-2")["spec"]["enabled"])
    wait_for(
        "the DaemonSet",
        lambda: lab.get("DaemonSet", "hostfit-agent", NAMESPACE)["spec"]["updateStrategy"]["type"] == "RollingUpdate",
    )
    time.sleep(1)
    assert kit.agent_lives() == lives


def test_what_is_added_to_a_child_is_taken_away(lab, kit):
    lab.patch("DaemonSet", "hostfit-agent", {"spec": {"minReadySeconds": 9}}, NAMESPACE)
    lab.patch("ConfigMap", "hostfit-scheduler", {"data": {"extra": "x"}}, NAMESPACE)
    wait_for("the DaemonSet", lambda: "minReadySeconds" not in lab.get("ds", "hostfit-agent", NAMESPACE)["spec"], 10)
    wait_for("the ConfigMap", lambda: "extra" not in lab.get("cm", "hostfit-scheduler", NAMESPACE)["data"], 10)


def test_an_edited_policy_is_not_ready_until_its_nodes_have_the_edit(lab, kit):
    def refused():
        return lab.kubectl("label", "ts/node-1", "a=b", "--dry-run=server", check=False).returncode

    kit.ready(policy("edited", node="node-1"))
    kit.wait_condition("ts", "node-1")
    rule = {
        "apiGroups": ["hostfit.io"],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["topologystatuses"],
    }
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "false"}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": "freeze", "validationActions": ["Deny"]},
    }
    for kind, spec in specs.items():
        kit.later(lab.delete, kind, "freeze")
        lab.apply(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": kind,
                "metadata": {"name": "freeze"},
                "spec": spec,
            }
        )
    wait_for("the freeze", refused)

    lab.apply(policy("edited", node="node-1", scheduling={"strategy": "MostAllocated"}))
    kit.wait_condition("tp", "edited", status="False", timeout=10)
    lab.delete("ValidatingAdmissionPolicyBinding", "freeze")
    kit.wait_condition("tp", "edited")
    assert lab.get("ts", "node-1")["spec"]["scheduling"]["strategy"] == "MostAllocated"


def test_the_accounts_have_no_broad_rights(lab):
    denied = {
        "hostfit-agent": ["get nodes --subresource=proxy", "patch topologystatuses", "patch nodes", "get secrets"],
        "hostfit-operator": ["patch hostpathdevices", "get secrets", "create daemonsets -n kube-system"],
    }
    for account, requests in denied.items():
        for request in requests:
            user = f"--as=system:serviceaccount:{NAMESPACE}:{account}"
            assert lab.kubectl("auth", "can-i", *request.split(), user, check=False).stdout == "no\n", request

"""A pod never runs in two places, whatever dies or is cut off."""

from functools import partial

import pytest

from tests.e2e.burst_kit import (
    guests,
    job,
    labelled,
    limits_of,
    needy,
    offer_gadgets,
    target,
    wait_job,
    wait_nothing_there,
)
from tests.e2e.scheduling import names, ours, pinned, wait_refused
from tests.lab.api import has_condition
from tests.lab.control_plane import LINK_ADDRESSES
from tests.lab.install import NAMESPACE
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware

OPERATOR = f"system:serviceaccount:{NAMESPACE}:hostfit-operator"
SITE = ("example.com/site", "wanted")
SENDER = "system:serviceaccount:hostfit-sources:for-east"


def bar(kit, user, *steps):
    """Has the API server refuse each (pod, operation, resource), which keeps that pod's cycle at that step."""
    name = "has(request.name) && request.name.startsWith('{}') && request.operation == '{}'"
    resource = "request.resource.resource + (has(request.subResource) ? '/' + request.subResource : '') == '{}'"
    barred = " || ".join(
        f"({name.format(pod, operation)} && {resource.format(kind)})" for pod, operation, kind in steps
    )
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": sorted({s[2] for s in steps})}
    expression = (
        f"!(request.userInfo.username == '{user}' && ({barred})) && !(has(request.name) && request.name == 'probe')"
    )
    rules = [rule, rule | {"resources": ["configmaps"]}]
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "bar"}}
    spec = {"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": expression}]}

    def is_in_force():
        return kit.lab.kubectl("create", "configmap", "probe", "--dry-run=server", check=False).returncode != 0

    def lift():
        for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
            kit.lab.delete(kind, "bar")
        wait_for("the bar to lift", lambda: not is_in_force(), 10)

    kit.later(lift)
    kit.lab.apply(
        head | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        head
        | {"kind": "ValidatingAdmissionPolicyBinding", "spec": {"policyName": "bar", "validationActions": ["Deny"]}},
    )
    wait_for("the bar", is_in_force, 10)
    return lift


def picky(name):
    """It takes the one zone of eight CPUs, on a node with the label."""
    return labelled(pinned(name, 8, nodeSelector=dict([SITE])))


def second_way(kit, east):
    kit.later(kit.lab.delete, "Secret", "west", NAMESPACE)
    east.invite("west", "default", address=LINK_ADDRESSES[1])


def started(east):
    return sorted(
        g["metadata"]["annotations"]["hostfit.io/source-pod"] for g in guests(east) if "nodeName" in g["spec"]
    )


def test_of_two_targets_the_first_in_priority_wins_unless_it_is_silent(lab, kit, east, there):
    offer_gadgets(there)
    second_way(kit, east)
    kit.ready(target("east", priority=1), target("west", priority=5))
    assert kit.start(needy("first"))["spec"]["nodeName"] == "hostfit-west"
    wait_for("the loser to go", lambda: len(guests(east)) == 1, 10)

    east.cut(LINK_ADDRESSES[1], silently=True)
    assert kit.start(needy("second"))["spec"]["nodeName"] == "hostfit-east"
    east.mend()
    kit.wait_condition("ct", "west")
    wait_for("one guest for each", lambda: len(guests(east)) == 2, 30)
    assert started(east) == ["first", "second"] and lab.get("Pod", "first")["status"]["phase"] == "Running"


def test_room_that_appears_here_in_mid_cycle_wins(lab, kit, east, there):
    there.label_node("east-1", *SITE)
    kit.ready(target())
    # The operator is stopped between the offer and the answer.
    there.signal("scheduler", "kube-scheduler", "SIGSTOP")
    lab.apply(picky("late"))
    (candidate,) = wait_for("the candidate", lambda: guests(east), 10)
    kit.signal("operator", "operator", "SIGSTOP")
    there.signal("scheduler", "kube-scheduler", "SIGCONT")

    def is_held():
        return guests(east)[0]["status"].get("conditions", [{}])[0].get("reason") == "Held"

    wait_for("the hold", is_held, 10)
    east.apply(ours("rival", 8, node="east-1"))
    wait_refused(east, "rival", "cpu", timeout=8)
    kit.label_node("node-1", *SITE)
    kit.wait_phase("late", "Running")
    kit.signal("operator", "operator", "SIGCONT")
    wait_nothing_there(east)
    there.wait_phase("rival", "Running")
    assert there.events(candidate, "Scheduled") == []


def test_the_operator_is_killed_at_each_step_and_each_pod_runs_once(lab, kit, east, there):
    offer_gadgets(there)
    there.label_node("east-1", *SITE)
    kit.ready(target())
    kit.later(lab.delete, "ConfigMap", "uncopied")
    lab.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "uncopied"}, "data": {"a": "b"}})
    here = [("unlifted", "UPDATE", "pods"), ("unmirrored", "UPDATE", "pods/status")]
    here += [(name, "CREATE", "pods/binding") for name in ("unbound", "local")]
    # Each candidate stays as if the operator had died before it could withdraw it.
    over_there = [(name, "DELETE", "pods") for name in ("uncopied", "unlifted", "unbound", "local")]
    over_there += [
        ("unoffered", "CREATE", "pods"),
        ("uncopied", "CREATE", "configmaps"),
        ("unreleased", "UPDATE", "pods"),
    ]
    lifts = [bar(kit, OPERATOR, *here), bar(there, SENDER, *over_there)]
    steps = ("unoffered", "uncopied", "unlifted", "unbound", "unreleased", "unmirrored")
    jobs = {name: job(needy(name, "sleep 1")) for name in steps} | {"failing": job(needy("failing", "sleep 5; exit 7"))}
    jobs["uncopied"]["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "uncopied"}}]
    lab.apply(*jobs.values(), picky("local"))
    wait_for("each to reach its step", lambda: len(guests(east)) == 7 and len(started(east)) == 2, 20)
    wait_for("the limits to be lifted", lambda: limits_of(lab.get("Pod", "local")) == [None, None], 10)

    kit.signal("operator", "operator", "SIGKILL")
    replicas = kit.stop_operator()
    for lift in lifts:
        lift()
    kit.label_node("node-1", *SITE)
    kit.wait_phase("local", "Running")
    kit.scale_operator(replicas)

    for name in steps:
        assert len(wait_job(lab, name, "Complete")) == 1
    (failing,) = wait_job(lab, "failing", "Failed")
    assert failing["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 7
    assert len(guests(east)) == len(started(east)) == 7 and limits_of(lab.get("Pod", "local")) == [300, 300]
    events = east.list("Event", "default", field_selector="reason=Started")
    ran = {(event["involvedObject"]["name"], event["involvedObject"]["uid"]) for event in events}
    assert {one for one in ran if one[0] in names(guests(east))} == {
        (guest["metadata"]["name"], guest["metadata"]["uid"]) for guest in guests(east)
    }


def test_a_cut_link_runs_nothing_twice_and_leaves_nothing_behind(lab, kit, east, there):
    offer_gadgets(there)
    second_way(kit, east)
    kit.ready(target("east", onUnreachable={"action": "Wait", "after": "1s"}))
    brief = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}
        for key in ("not-ready", "unreachable")
    ]
    kit.start(needy("doomed"), needy("waiting", tolerations=brief))
    kit.ready(target("west", priority=9, onUnreachable={"action": "Fail", "after": "10s"}))
    kit.start(needy("failing"))

    east.cut(LINK_ADDRESSES[1])
    kit.wait_condition("ct", "west", "Reachable", "False")
    assert has_condition(lab.get("ct", "east"), "Ready")
    east.mend()
    kit.wait_condition("ct", "west")
    assert lab.get("Pod", "failing")["status"]["phase"] == "Running"

    for address in LINK_ADDRESSES:
        east.cut(address)
    lab.delete("Pod", "doomed", grace=2, wait=False)
    assert kit.wait_phase("failing", "Failed")["status"]["reason"] == "TargetUnreachable"

    def is_evicting():
        return any(taint["effect"] == "NoExecute" for taint in lab.get("Node", "hostfit-east")["spec"]["taints"])

    # Kubernetes evicts this one, which shows that the outage has outlasted the limit.
    wait_for("the taint", is_evicting, 30)
    lab.apply(needy("control", tolerations=brief, nodeName="hostfit-east", terminationGracePeriodSeconds=30))
    wait_for("the eviction", lambda: not lab.get("Pod", "control"), 30)
    waiting = lab.get("Pod", "waiting")
    assert "deletionTimestamp" not in waiting["metadata"] and kit.events(waiting, "TargetUnreachable")
    assert lab.get("Pod", "doomed") and started(east) == ["doomed", "failing", "waiting"]

    east.mend()
    wait_for("the leftovers to go", lambda: started(east) == ["waiting"] and not lab.get("Pod", "doomed"), 30)
    wait_for("Ready", lambda: has_condition(lab.get("Pod", "waiting"), "Ready"), 20)


@pytest.mark.extra
def test_a_namespace_that_goes_there_unseen_fails_its_pods_and_goes_here_too(lab, kit, east, there):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "brief"}}
    for cluster in (kit, there):
        cluster.later(cluster.lab.delete, "Namespace", "brief")
        cluster.lab.apply(namespace)
        wait_for("its account", partial(cluster.lab.get, "ServiceAccount", "default", "brief"))
    offer_gadgets(there)
    kit.later(east.invite, "east", "default")
    east.invite("east", "brief")
    kit.ready(target(namespaces=["brief"]))
    lab.apply(needy("stranded", namespace="brief"))
    kit.wait_phase("stranded", "Running", namespace="brief")
    east.cut()
    east.delete("Namespace", "brief")
    east.mend()
    assert kit.wait_phase("stranded", "Failed", namespace="brief")["status"]["reason"] == "RemotePodLost"
    lab.delete("ct", "east")
    lab.delete("Namespace", "brief", timeout=30)

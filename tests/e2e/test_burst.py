"""Pods that do not fit here run in a second real cluster."""

import base64
import json
from collections import Counter

import pytest
import yaml

from hostfit.core.scheduling.fit import UNSETTLED
from tests.e2e.burst_kit import (
    GADGET,
    copies,
    guests,
    job,
    keep,
    labelled,
    limits_of,
    needy,
    offer_gadgets,
    target,
    wait_job,
    wait_nothing_there,
    wait_refusal,
)
from tests.e2e.kit import BASELINE, condition, container, pod
from tests.e2e.monitoring_kit import scrape, total
from tests.e2e.scheduling import fill, names, ours, pinned, wait_empty, wait_refused
from tests.lab.api import ApiError, has_condition
from tests.lab.east import COMPONENT
from tests.lab.install import NAMESPACE
from tests.lab.paths import CHECKOUT
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware


@pytest.mark.main_path
def test_only_what_does_not_fit_here_leaves_and_the_job_completes_once(lab, kit, east, there):
    def sent_so_far():
        samples = [sample for item in kit.pods_of("operator") for sample in scrape(lab, item)]
        return total(samples, "hostfit_target_pods_sent_total", target="east") or 0

    wait_empty(lab)
    before = sent_so_far()
    lab.apply(CHECKOUT / "examples/burst.yaml")
    pods = wait_job(lab, "render", "Complete")
    sent = [item for item in pods if item["spec"]["nodeName"] == "hostfit-east"]
    assert (len(pods), len(sent), len(guests(east))) == (6, 2, 2)
    assert sent_so_far() == before + 2
    for item in sent:
        notes, name = item["metadata"]["annotations"], item["metadata"]["name"]
        assert names(guests(east, name)) == {notes["hostfit.io/remote-pod"]}
        assert "needs 5 cpu" in kit.wait_event(item, "SentToTarget")["message"]
        assert kit.hostfit("logs", name).stdout == f"frame {notes['batch.kubernetes.io/job-completion-index']}\n"
        assert "podIP" not in item["status"]
    assert "runs in east" in kit.hostfit("explain", name).stdout
    with pytest.raises(ApiError, match="404"):
        lab.request("GET", f"/api/v1/namespaces/{NAMESPACE}/services/hostfit-operator:http/proxy/logs/default/{name}")

    node = lab.get("Node", "hostfit-east")
    assert has_condition(node, "Ready") and "hostfit.io/agent" not in node["metadata"]["labels"]
    assert lab.get("ts", "hostfit-east") is None
    lab.delete("Job", "render")
    wait_nothing_there(east)


def test_a_pod_whose_device_is_only_there_gets_just_what_it_uses(lab, kit, east, there):
    offer_gadgets(there)
    kit.ready(target())
    keep(kit, "Secret", "login", stringData={"word": "ours"})
    keep(kit, "Secret", "unused", stringData={"word": "private"})
    keep(kit, "ConfigMap", "settings", data={"mode": "fast"})
    unrelated = keep(there, "Secret", "login", stringData={"word": "theirs"})
    keep(there, "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})

    def user(name):
        env = [
            {"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "word"}}},
            {"name": "APP", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['app']"}}},
            {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ]
        script = (
            "ls /dev/gadget; echo $WORD $APP $NAME $(cat /settings/mode); trap 'sleep 2; exit 3' TERM; sleep 999 & wait"
        )
        main = container("main", {GADGET: 1}, script, env=env, volumeMounts=[{"name": "s", "mountPath": "/settings"}])
        spec = {"containers": [main], "volumes": [{"name": "s", "configMap": {"name": "settings"}}]}
        return labelled(
            pod(name, terminationGracePeriodSeconds=20, automountServiceAccountToken=True, **spec), app="web"
        )

    kit.start(user("one"), user("two"))
    wait_for("its log", lambda: kit.hostfit("logs", "one").stdout == "/dev/gadget\nours web one fast\n", 10)
    wait_for("Ready", lambda: has_condition(lab.get("Pod", "one"), "Ready"), 10)
    assert sorted(item["kind"] for item in copies(east)) == ["ConfigMap", "Secret"]
    assert east.get("Secret", "login") == unrelated and east.list("Pod", "default", "app=web") == []
    (guest,) = guests(east, "one")
    assert (guest["spec"]["preemptionPolicy"], limits_of(guest)) == ("Never", [300, 300])
    token = there.exec(guest["metadata"]["name"], "cat /var/run/secrets/kubernetes.io/serviceaccount/token")
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    assert east.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)["status"]["authenticated"]

    lab.patch("Secret", "login", {"stringData": {"word": "new"}})
    wait_for("the copy", lambda: base64.b64decode(copies(east)[1]["data"]["word"]) == b"new", 10)

    # Deleted here, it stays until it has used its grace there.
    lab.patch("Pod", "one", {"metadata": {"finalizers": ["example.com/look"]}})
    lab.delete("Pod", "one", wait=False)
    ended = kit.wait_phase("one", "Failed")
    lab.patch("Pod", "one", {"metadata": {"finalizers": None}})
    assert ended["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 3
    wait_for("it to go", lambda: not (lab.get("Pod", "one") or guests(east, "one")), 20)
    assert len(copies(east)) == 2

    # Without its annotations it is still the same pod.
    before = lab.get("Pod", "two")["metadata"]["annotations"]["hostfit.io/remote-uid"]
    lab.patch("Pod", "two", {"metadata": {"annotations": None}})
    wait_for("them to return", lambda: before in str(lab.get("Pod", "two")["metadata"].get("annotations")), 10)

    east.delete("Pod", guests(east, "two")[0]["metadata"]["name"])
    assert kit.wait_phase("two", "Failed")["status"]["reason"] == "RemotePodLost"
    wait_nothing_there(east)


def test_a_target_without_room_says_why_and_gives_up_nothing(lab, kit, east, there):
    low = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "low"}, "value": -5}
    there.later(east.delete, "PriorityClass", "low")
    east.apply(low)
    for node in east.default_nodes:
        fill(there, node, *(pinned(f"{node}-{n}", 5, priorityClassName="low") for n in range(2)))
    kit.ready(target(namespaces=["default", "kube-public", "absent"]))
    assert "kube-public" in condition(lab.get("ct", "east"), "Authorized")["message"]
    keep(kit, "Namespace", "absent")
    wait_for("its account", lambda: lab.get("ServiceAccount", "default", "absent"))
    away = {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
        {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "NotIn", "values": lab.default_nodes}]}
    ]}}}}  # fmt: skip
    # Each node has five CPUs free, in two zones.
    split, large, elsewhere, mounting = lab.apply(
        labelled(ours("split", 4, **away)),
        labelled(ours("large", 7, **away)),
        needy("elsewhere", namespace="absent"),
        needy("mounting", volumes=[{"name": "host", "hostPath": {"path": "/mnt"}}]),
    )
    wait_refusal(kit, split, "east", "needs 4 cpu (zone 0 has 2, zone 1 has 3)")
    wait_refusal(kit, large, "Insufficient cpu")
    wait_refusal(kit, elsewhere, "absent", "does not exist")
    assert "hostPath volume host" in kit.wait_event(mounting, "StaysHere")["message"]
    (answer,) = json.loads(kit.hostfit("explain", "split", "-o", "json").stdout)["targets"]
    assert answer["asked"] and "needs 4 cpu" in answer["answer"]
    lab.apply(job(ours("many", 8, **away)))
    wait_for("its answer", lambda: "\neast      no" in kit.hostfit("explain", "job/many").stdout, 15)
    lab.delete("Job", "many")
    lab.apply(labelled(ours("small", 3, script="true", **away)))
    kit.wait_phase("small", "Succeeded")
    assert Counter(item["status"]["phase"] for item in east.list("Pod", "default"))["Running"] == 4

    lab.delete("Pod", "large")
    east.delete("Pod", "east-1-0")
    kit.wait_phase("split", "Running", timeout=30)


def test_a_pod_that_waited_for_a_report_leaves_when_the_node_turns_out_full(lab, kit, east, there):
    wait_empty(lab)
    kit.ready(target())
    fill(kit, "node-2", pinned("seven", 7), pinned("eight", 8))
    # What leaves while a pod is in flight puts that pod's zone in doubt.
    kit.freeze_agent("node-1")
    fill(kit, "node-1", pinned("first", 4), pinned("brief", 1))
    lab.delete("Pod", "brief")
    lab.apply(labelled(ours("large", 6)))
    wait_refused(lab, "large", UNSETTLED.summary)
    # The totals still fit, and kube-scheduler tries no pod again because another has arrived.
    fill(kit, "node-1", pinned("second", 4))
    large = kit.wait_phase("large", "Running", timeout=30)
    assert "needs 6 cpu" in large["metadata"]["annotations"]["hostfit.io/left-because"]


def test_a_target_without_hostfit_is_judged_node_by_node(lab, kit, east, there):
    east.delete("tp", BASELINE)
    for node in east.default_nodes:
        there.label_node(node, "example.com/site", "east")
        fill(there, node, pod(node, {"cpu": "9500m"}))
    assert kit.ready(target())["status"]["placement"] == "NodeByNode"

    def sized(name, cpus):
        return labelled(pod(name, {"cpu": cpus}, nodeSelector={"example.com/site": "east"}))

    # Together the nodes have 11 CPUs free, and each 5.5.
    oversized = lab.apply(*(sized(f"large-{n}", 8) for n in range(50)))
    lab.apply(*(sized(f"small-{n}", 4) for n in range(3)))
    wait_refusal(kit, oversized[-1], "none of its 2 nodes has room: too little cpu (2)")
    wait_for("two to run", lambda: len(lab.list("Pod", "default", field_selector="status.phase=Running")) == 2, 30)
    assert len(lab.list("Pod", "default", field_selector="spec.nodeName=hostfit-east")) == len(guests(east)) == 2

    # The pods are stopped there before their node goes.
    lab.delete("ct", "east")
    wait_for("the node to go", lambda: not lab.get("Node", "hostfit-east"), 30)
    assert guests(east) == []
    failed = lab.list("Pod", "default", field_selector="status.phase=Failed")
    assert [item["status"]["reason"] for item in failed] == ["TargetRemoved"] * 2


def test_a_target_follows_its_credentials_and_takes_none_that_act(lab, kit, east, there):
    def may(verb, resource, *scope, user=f"system:serviceaccount:{NAMESPACE}:hostfit-operator", cluster=lab):
        return cluster.kubectl("auth", "can-i", verb, resource, *scope, f"--as={user}", check=False).returncode == 0

    kit.later(lab.kubectl, "apply", "-k", COMPONENT)
    lab.kubectl("delete", "-k", COMPONENT)
    wait_for("the rights to go", lambda: not may("get", "secrets", "-n", "default"))
    lab.apply(target("west"))
    kit.wait_condition("ct", "west", "Stalled", reason="ComponentMissing")
    lab.kubectl("apply", "-k", COMPONENT)
    kit.wait_condition("ct", "west", "Reconciling", reason="SecretMissing")

    kit.later(lab.delete, "Secret", "west", NAMESPACE)
    config = yaml.safe_load(east.invite("west", "default", flags=["--hostfit-only"]))
    kit.wait_condition("ct", "west")
    account = {"user": "system:serviceaccount:hostfit-sources:for-west", "cluster": east}
    assert may("create", "pods", "-n", "default", **account)
    assert not (may("list", "pods", "-A", **account) or may("get", "secrets", "-n", "hostfit-sources", **account))

    for user, type, reason in (
        ({"exec": {"command": "true"}}, "Stalled", "KubeconfigRefused"),
        ({"token": "expired"}, "Reconciling", "CredentialsRefused"),
        (yaml.safe_load(east.kubeconfig.read_text())["users"][0]["user"], "Ready", "Connected"),
    ):
        config["users"][0]["user"] = user
        lab.patch("Secret", "west", {"stringData": {"config": yaml.safe_dump(config)}}, NAMESPACE)
        kit.wait_condition("ct", "west", type, reason=reason, timeout=20)

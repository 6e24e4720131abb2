"""HostPathDevices with `api: DRA`, on the real kubelet, scheduler and runtime."""

import json
import os

import pytest

from tests.e2e.dra_kit import (
    UNTIL_STOPPED,
    claim,
    claim_of,
    claiming,
    create,
    has_extended_resources,
    holder,
    lost,
    needs_dra,
    request,
    restart_container,
    slices,
    wait_published,
)
from tests.e2e.kit import condition, container, device, pod
from tests.lab import kubernetes
from tests.lab.api import ApiError
from tests.lab.install import NAMESPACE
from tests.lab.shell import wait_for
from tests.lab.sysfs import NodeSpec

NODE = "node-1"
A, B = "/dev/radios/a", "/dev/radios/b"
NUMBER = "stat -c %t:%T /dev/radio*"
GATE = "--feature-gates=DRAExtendedResource=true"
RADIOS = {"path": "/dev/radios/*", "containerPath": "/dev/radio"}


@pytest.fixture
def node(kit):
    node = kit.scratch(NODE, "/dev/radios")
    node.sh(f"mkdir /dev/radios; mknod {A} c 1 5; mknod {B} c 1 7")
    return node


def wait_unschedulable(lab, name):
    def refused():
        conditions = lab.get("Pod", name)["status"].get("conditions", ())
        return any(one.get("reason") == "Unschedulable" for one in conditions)

    wait_for(f"{name} to find no node", refused)


@needs_dra
@pytest.mark.main_path
def test_claims_get_devices_share_them_and_follow_hot_plug(lab, kit, node):
    ready = kit.ready(device("radios", RADIOS | {"numaNode": 1}, api="DRA"))
    assert ready["status"]["deviceClassName"] == "radios.hostfit.io" and ready["status"]["devices"] == 2
    assert bool(condition(ready, "ExtendedResourceUnavailable")) != has_extended_resources()
    wait_published(lab, NODE, A, B)

    claim(kit, "b", "radios", path=B)
    pair = pod("pair", containers=[container("one"), container("two")])
    pinned = pod("pinned", {"cpu": 2, "memory": "32Mi"}, schedulerName="hostfit")
    kit.start(claiming(pair, "b"), claiming(pinned, "b"), holder(kit, "DRA", "other", "radios"))
    for name, inside, number in (
        ("pair", "one", "1:7"),
        ("pair", "two", "1:7"),
        ("pinned", "main", "1:7"),
        ("other", "main", "1:5"),
    ):
        assert lab.kubectl("exec", name, "-c", inside, "--", "sh", "-c", NUMBER).stdout == f"{number}\n"
    holders = {A: ["default/other"], B: ["default/pair", "default/pinned"]}
    wait_for(
        "the holders", lambda: {one["path"]: one["holders"] for one in kit.report(NODE, "radios")["devices"]} == holders
    )
    explained = kit.hostfit("explain", "pinned").stdout
    assert f"the device {B} of the claim b is in zone 1, and the pod's CPUs are in zone 0" in explained

    lab.apply(holder(kit, "DRA", "waiting", "radios", schedulerName="hostfit"))
    wait_unschedulable(lab, "waiting")
    node.sh(f"mknod /dev/radios/c c 1 3; rm {A}")
    wait_published(lab, NODE, B, "/dev/radios/c")
    kit.wait_phase("waiting", "Running")
    wait_for("the loss", lambda: lost(kit, NODE, "radios") == {"other": None})

    # The claim stays prepared for its other pod.
    lab.delete("Pod", "pair")
    wait_for("one holder", lambda: kit.report(NODE, "radios")["devices"][0]["holders"] == ["default/pinned"])


@needs_dra
def test_a_container_with_several_requests_gets_each_device_under_its_own_path(lab, kit, node):
    kit.ready(device("radios", RADIOS | {"shares": 200}, node=NODE, api="DRA"))
    assert [item["spec"]["pool"]["resourceSliceCount"] for item in slices(lab, NODE)] == [4] * 4
    either = {"name": "second", "firstAvailable": [{"name": "b"} | request("radios", path=B)["exactly"]]}
    create(kit, claim_of("both", request("radios", "first", path=A), either))
    claim(kit, "apart", "radios", path=B)
    claim(kit, "a", "radios", path=A)
    assert kit.run(claiming(pod("requests", script=NUMBER), "both")) == "1:5\n1:7\n"
    assert sorted(kit.run(claiming(pod("claims", script=NUMBER), "a", "apart")).split()) == ["1:5", "1:7"]

    kit.ready(device("radios", RADIOS, node=NODE, api="DRA"))
    wait_published(lab, NODE, A, B)
    assert len(slices(lab, NODE)) == 1


@needs_dra
@pytest.mark.made_up_hardware
def test_limits_keep_working_where_the_cluster_has_extended_resources_for_dra(lab, kit, node):
    def restart_api_server(*flags):
        lab.stop_api_server()
        lab.start_api_server(*flags)
        lab.restart_controller_manager()  # Its watches would back off for up to a minute.

    def scheduler_has_gate(wanted):
        lab.kubectl("rollout", "status", "deployment/hostfit-scheduler", "-n", NAMESPACE)
        return [GATE in json.dumps(item["spec"]) for item in kit.pods_of("scheduler")] == [wanted] * 2

    if not has_extended_resources():
        if not os.environ.get("DRA_GATES"):
            pytest.skip("before 1.36 this turns gates on and off, which takes two minutes: set DRA_GATES=1")
        kit.later(wait_for, "the usual scheduler", lambda: scheduler_has_gate(False))
        kit.later(restart_api_server)
        kit.later(node.reset)
        restart_api_server(f"{GATE},ResourceHealthStatus=true")
        node.reconfigure(
            NodeSpec(kubelet={"featureGates": {"DRAExtendedResource": True, "ResourceHealthStatus": True}})
        )
    else:
        # On 1.34, kube-scheduler never turns to DRA on a node that has had the resource from a device plugin.
        kit.ready(device("by-limits", RADIOS, node=NODE))
    ready = kit.ready(device("by-limits", RADIOS, node=NODE, api="DRA"))
    assert not condition(ready, "ExtendedResourceUnavailable")
    wait_for("the scheduler", lambda: scheduler_has_gate(not has_extended_resources()))
    kit.start(pod("limits", {"hostfit.io/by-limits": 1}, schedulerName="hostfit"))
    assert "ResourceNotOffered" not in kit.hostfit("doctor", check=False).stdout
    assert "through DRA" in kit.hostfit("top", NODE).stdout

    # A 1.34 kubelet shows no health for a claim from a template.
    claim(kit, "by-limits", "by-limits", template=has_extended_resources())
    kit.start(claiming(pod("claims", script="exec sleep 3600"), "by-limits", template=has_extended_resources()))
    assert kit.exec("limits", NUMBER) != kit.exec("claims", NUMBER)
    node.sh(f"rm {A} {B}")
    wait_for("the pod's status", lambda: '"Unhealthy"' in json.dumps(lab.get("Pod", "claims")["status"]))


@needs_dra
def test_a_pod_with_another_drivers_claim_is_scheduled_and_explained(lab, kit):
    devices = [{"name": "gpu-0", "attributes": {"resource.kubernetes.io/numaNode": {"int": 1}}}]
    pool = {"name": "node-2", "generation": 1, "resourceSliceCount": 1}
    specs = {
        "DeviceClass": {"selectors": [{"cel": {"expression": "device.driver == 'gpu.example.com'"}}]},
        "ResourceSlice": {"driver": "gpu.example.com", "nodeName": "node-2", "pool": pool, "devices": devices},
    }
    for kind, spec in specs.items():
        kit.later(lab.delete, kind, "gpu")
        lab.apply({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": "gpu"}, "spec": spec})
    create(kit, claim_of("gpu", {"name": "it", "exactly": {"deviceClassName": "gpu"}}))
    lab.apply(claiming(pod("user", {"cpu": 2, "memory": "32Mi"}, schedulerName="hostfit"), "gpu"))
    # No such driver runs, so the pod is admitted and never starts.
    note = "the device gpu-0 of the claim gpu is in zone 1, and the pod's CPUs are in zone 0"
    wait_for("the note", lambda: note in kit.hostfit("explain", "user").stdout)
    assert lab.get("Pod", "user")["spec"]["nodeName"] == "node-2"


@needs_dra
@pytest.mark.made_up_hardware
def test_claims_survive_restarts_of_the_agent_and_the_kubelet_and_a_reboot(lab, kit):
    leader = kit.leader("operator")["spec"]["nodeName"]
    name = min(lab.default_nodes, key=lambda one: one == leader)
    node, plug = kit.scratch(name, "/dev/radios"), f"mkdir /dev/radios; mknod {A} c 1 5"
    kit.later(node.reset)
    node.sh(plug)
    kit.ready(device("radios", RADIOS, node=name, api="DRA"))
    kit.start(holder(kit, "DRA", "holder", "radios", UNTIL_STOPPED, restartPolicy="Always"))

    (before,) = slices(lab, name)
    kit.restart(kit.agents()[name])
    kit.wait_condition("hpd", "radios")
    assert slices(lab, name) == [before]
    node.restart_kubelet()
    wait_for("new slices", lambda: [s for s in slices(lab, name) if s["metadata"]["uid"] != before["metadata"]["uid"]])
    restart_container(kit, "holder")
    assert kit.exec("holder", NUMBER) == "1:5\n"

    # Unlike a device plugin's pod, this one waits for the agent.
    node.reboot(before_kubelet=plug.replace("1 5", "1 7"))
    wait_published(lab, name, A)
    # The kubelet tried before the agent ran. An edit has it try again now, and not in a minute.
    wait_for("the agent", lambda: node.sh("ls /run/cdi/hostfit.io-*", check=False).stdout)
    kit.wait_condition("hpd", "radios")
    lab.patch("Pod", "holder", {"metadata": {"labels": {"edited": "yes"}}})
    wait_for("the pod to run again", lambda: kit.exec("holder", NUMBER) == "1:7\n", 90, ignore=[Exception])
    wait_for("its holder", lambda: kit.report(name, "radios")["devices"][0]["holders"] == ["default/holder"])
    lab.delete("Pod", "holder", grace=1)
    assert node.sh("ls /run/cdi /var/lib/hostfit/claims | grep -c json || true").stdout == "0\n"


@needs_dra
@pytest.mark.extra
@pytest.mark.made_up_hardware
def test_a_pod_whose_device_goes_before_it_starts_has_lost_it(lab, kit, node):
    kit.ready(device("radios", A, node=NODE, api="DRA"))
    kit.later(node.start_kubelet)
    node.stop_kubelet()
    lab.apply(holder(kit, "DRA", "late", "radios"))
    wait_for("its node", lambda: lab.get("Pod", "late")["spec"].get("nodeName"))
    node.sh(f"rm {A}")
    node.start_kubelet()
    wait_for("the loss", lambda: lost(kit, NODE, "radios") == {"late": None}, 120)
    node.sh(f"mknod {A} c 1 5")
    wait_for("the loss to end", lambda: lost(kit, NODE, "radios") == {})
    kit.wait_phase("late", "Running", timeout=120)


@needs_dra
@pytest.mark.extra
@pytest.mark.made_up_hardware
def test_a_claim_that_is_allocated_anew_while_the_kubelet_is_down_gets_its_new_device(lab, kit, node):
    kit.ready(device("radios", RADIOS, node=NODE, api="DRA"))
    claim(kit, "radio", "radios")
    kit.start(claiming(pod("first", script="exec sleep 3600"), "radio"))
    gone, left, number = (A, B, "1:7\n") if kit.exec("first", NUMBER) == "1:5\n" else (B, A, "1:5\n")
    kit.later(node.start_kubelet)
    node.stop_kubelet()
    node.sh(f"rm {gone}")
    wait_published(lab, NODE, left)
    lab.delete("Pod", "first", grace=0)
    wait_for("the claim to be free", lambda: "allocation" not in lab.get("ResourceClaim", "radio")["status"])
    lab.apply(claiming(pod("second", script="exec sleep 3600"), "radio"))
    wait_for("its node", lambda: lab.get("Pod", "second")["spec"].get("nodeName"))
    node.start_kubelet()
    kit.wait_phase("second", "Running", timeout=120)
    assert kit.exec("second", NUMBER) == number


@needs_dra
def test_changing_the_api_gives_no_held_device_twice(lab, kit, node):
    kit.ready(device("radios", RADIOS, node=NODE))
    kit.start(holder(kit, "DevicePlugin", "first", "radios", UNTIL_STOPPED, restartPolicy="Always"))
    first = kit.exec("first", NUMBER)

    kit.ready(device("radios", RADIOS, node=NODE, api="DRA"))
    wait_published(lab, NODE, B if first == "1:5\n" else A)
    kit.wait_allocatable(NODE, "hostfit.io/radios", 0)
    second = holder(
        kit, "DevicePlugin" if has_extended_resources() else "DRA", "second", "radios", schedulerName="hostfit"
    )
    second["spec"]["restartPolicy"], second["spec"]["containers"][0]["command"][2] = "Always", UNTIL_STOPPED
    kit.start(second)
    assert kit.exec("second", NUMBER) != first
    restart_container(kit, "first")
    assert kit.exec("first", NUMBER) == first

    ready = kit.ready(device("radios", RADIOS, node=NODE))
    assert not condition(ready, "ExtendedResourceUnavailable")
    wait_for("no slices and no class", lambda: not (slices(lab, NODE) or lab.list("DeviceClass")))
    kit.wait_allocatable(NODE, "hostfit.io/radios", 1)
    restart_container(kit, "second")
    lab.apply(holder(kit, "DevicePlugin", "third", "radios"))
    wait_unschedulable(lab, "third")
    lab.delete("Pod", "second", grace=1)
    kit.wait_phase("third", "Running")
    assert kit.exec("third", NUMBER) != first


@needs_dra
def test_a_pod_can_end_after_the_last_resource_has_gone(lab, kit, node):
    kit.ready(device("radios", RADIOS, node=NODE, api="DRA"))
    kit.start(holder(kit, "DRA", "holder", "radios"))
    lab.delete("hpd", "radios")
    lab.delete("tp", "baseline")
    wait_for("only that node's status", lambda: [item["metadata"]["name"] for item in lab.list("ts")] == [NODE])
    wait_for("no slices and no class", lambda: not (slices(lab, NODE) or lab.list("DeviceClass")))
    lab.delete("Pod", "holder", grace=1)
    wait_for("the agent to go", lambda: not (lab.list("ts") or kit.pods_of("agent")))
    left = (
        "find /run/cdi /var/lib/hostfit /var/lib/kubelet/plugins_registry -name '*hostfit*[.-]*' -o -path '*/claims/*'"
    )
    assert node.sh(left).stdout == ""


@needs_dra
def test_the_guards_hold_for_claims_and_an_agent_writes_only_its_own_slices(lab, kit, node):
    claim(kit, "older", "radios")
    kit.ready(device("radios", RADIOS, api="DRA", namespaces=["home"], protect=True))
    either = {"name": "it", "firstAvailable": [{"name": "one"} | request("radios")["exactly"]]}
    for refused in (claim_of("c", request("radios")), claim_of("c", either, template=True)):
        with pytest.raises(ApiError, match=r"may not claim devices of the DeviceClass radios\.hostfit\.io"):
            lab.apply(refused, dry_run=True)
    lab.apply(claim_of("c", request("another")), claim_of("empty"), dry_run=True)
    with pytest.raises(ApiError, match="claim a device of the DeviceClass"):
        lab.apply(pod("direct", volumes=[{"name": "v", "hostPath": {"path": A}}]), dry_run=True)
    (late,) = lab.apply(claiming(pod("late"), "older"))
    assert "not in spec.namespaces" in kit.wait_event(late, "FailedPrepareDynamicResources")["message"]

    agent = kit.agents()[NODE]["metadata"]
    bound = ["--bound-object-kind=Pod", f"--bound-object-name={agent['name']}"]
    token = lab.kubectl("create", "token", "hostfit-agent", "-n", NAMESPACE, *bound).stdout.strip()
    user = {"users": [{"name": "agent", "user": {"token": token}}]}
    config = json.loads(lab.kubectl("config", "view", "--raw", "--minify", "-o", "json").stdout) | user
    config["contexts"][0]["context"]["user"] = "agent"
    kit.later((path := lab.kubeconfig.with_name("agent.kubeconfig")).unlink)
    path.write_text(json.dumps(config))

    def as_agent(*arguments, **options):
        return lab.kubectl(f"--kubeconfig={path}", *arguments, "--dry-run=server", check=False, **options).stderr

    def creates(driver="hostfit.io", pool=f"{NODE}/x", **where):
        spec = {"driver": driver, "pool": {"name": pool, "resourceSliceCount": 1}, **(where or {"nodeName": NODE})}
        item = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "x"}, "spec": spec}
        return as_agent("create", "-f", "-", stdin=json.dumps(item))

    assert creates() == ""
    (theirs,) = slices(lab, "node-2")
    refusals = (
        creates(nodeName="node-2"),
        creates(allNodes=True),
        creates("gpu.example.com"),
        creates(pool="node-2/radios"),
    )
    assert all(
        "hostfit-own-slices" in one
        for one in (*refusals, as_agent("delete", "resourceslice", theirs["metadata"]["name"]))
    )


def test_a_cluster_without_dra_stalls_only_that_resource(lab, kit):
    if kubernetes.minor() >= 34:
        pytest.skip("this Kubernetes has DRA")
    lab.apply(device("radios", "/dev/fuse", api="DRA"))
    kit.wait_condition("hpd", "radios", "Stalled", reason="DRAUnavailable")
    kit.ready(device("tun", "/dev/net/tun"))
    assert kit.run(pod("plain", {"hostfit.io/tun": 1}, "ls /dev/net", schedulerName="hostfit")) == "tun\n"

"""Builders and waits for the tests of the scheduler."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.e2e.kit import pod
from tests.lab.install import NAMESPACE
from tests.lab.namespace_lab import DEFAULT_NODES
from tests.lab.shell import wait_for

NIC = "example.com/nic"


def pinned(name, cpus, **options):
    return pod(name, {"cpu": cpus, "memory": "64Mi"}, **options)


def ours(name, cpus, **options):
    return pinned(name, cpus, schedulerName="hostfit", **options)


def burst(size, first=0):
    """One of these fits in each of the lab's four zones, though the nodes' totals would take six."""
    return [ours(f"burst-{number}", 5) for number in range(first, first + size)]


def names(items):
    return {item["metadata"]["name"] for item in items}


def why_pending(item):
    conditions = item["status"].get("conditions", [])
    return next((c.get("message", "") for c in conditions if (c["type"], c["status"]) == ("PodScheduled", "False")), "")


def wait_refused(lab, name, *texts, timeout=20):
    def reached():
        item = lab.get("Pod", name)
        assert all(text in why_pending(item) for text in texts), item["status"]
        return item

    return wait_for(f"{name} to wait with {texts}", reached, timeout)


def wait_outcome(lab, running, waiting, timeout=40):
    """Until so many pods run and the scheduler has turned all others down. Returns both lists."""

    def reached():
        pods = lab.list("Pod", "default")
        phases = Counter(item["status"]["phase"] for item in pods)
        refused = [item for item in pods if why_pending(item)]
        outcome = (phases["Running"], len(refused))
        assert phases["Failed"] or outcome == (running, waiting), (phases, set(map(why_pending, refused)))
        return pods, refused

    pods, refused = wait_for(f"{running} pods to run and {waiting} to wait", reached, timeout)
    assert [item["status"] for item in pods if item["status"]["phase"] == "Failed"] == []
    return [item for item in pods if item["status"]["phase"] == "Running"], refused


def survivors(lab, running, waiting):
    """A victim counts as running or failed until it has gone."""

    def have_gone():
        return not any("deletionTimestamp" in item["metadata"] for item in lab.list("Pod", "default"))

    wait_for("the victims to go", have_gone, 30)
    return names(wait_outcome(lab, running, waiting)[0])


def priority_classes(kit):
    never = {"preemptionPolicy": "Never"}
    for name, value, more in (("low", 1, {}), ("middle", 2, {}), ("high", 3, {}), ("patient", 3, never)):
        kit.later(kit.lab.delete, "PriorityClass", name)
        header = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}}
        kit.lab.apply(header | {"value": value, **more})


def wait_free(lab, node, free_cpu):
    """Until the node is Ready and reports this FREE-CPU column."""

    def reached():
        status = (lab.get("ts", node) or {}).get("status", {})
        assert status.get("summary", {}).get("freeCPU") == free_cpu, status.get("summary")
        return any((c["type"], c["status"]) == ("Ready", "True") for c in status.get("conditions", []))

    wait_for(f"{node} to report {free_cpu}", reached, 30)


def wait_empty(lab):
    """An earlier test's pods are gone from the API a moment before they are gone from the reports."""
    for node in DEFAULT_NODES:
        wait_free(lab, node, "7/7 8/8")


def wait_nics(kit, node, free_by_zone):
    def reported():
        zones = kit.lab.get("ts", node)["status"]["zones"]
        found = [sum(item.get("free", 0) for item in zone.get("devices", []) if item["name"] == NIC) for zone in zones]
        assert found == free_by_zone
        return True

    kit.wait_allocatable(node, NIC, sum(free_by_zone))
    wait_for(f"{node} to report its devices", reported, 30)


def fill(kit, node, *pods):
    """Starts the pods one by one, so that each takes the lowest zone that it fits."""

    def is_admitted(name):
        return "containerStatuses" in kit.lab.get("Pod", name)["status"]

    for item in pods:
        kit.lab.apply(item | {"spec": item["spec"] | {"nodeName": node}})
        wait_for("its admission", partial(is_admitted, item["metadata"]["name"]), 20)


def on_both_nodes(function, *arguments):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, DEFAULT_NODES, *arguments))


def extender_metric(kit, series):
    scheduler = kit.leader("scheduler")["metadata"]["name"]
    text = kit.lab.request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods/{scheduler}:8080/proxy/metrics")
    return next(float(line.split()[-1]) for line in text.splitlines() if line.startswith(f"{series} "))

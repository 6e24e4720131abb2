"""In a large cluster the real kube-scheduler offers a sample, and the extender still finds the one right node."""

import time

import pytest

from hostfit.api.names import NOMINATED_CONDITION
from tests.bench.fleet import GIB, Machine, Resident
from tests.bench.loading import PODS, empty_cluster, load
from tests.bench.schedulers import HOSTFIT, create, delete_all, scheduling
from tests.e2e.scheduling import why_pending
from tests.lab.shell import wait_for

pytestmark = pytest.mark.long

NODES = 400


def machine(number, threads):
    made = Machine(number, {"single-numa-node": 1}, threads)
    made.residents = []
    return made


def test_the_one_node_that_fits_is_found_and_so_is_the_one_victim():
    """Most nodes' totals take the pod, and only the last two have zones that are large enough."""
    large, occupied = machine(NODES, 48), machine(NODES + 1, 48)
    occupied.residents = [
        Resident(f"victim-{zone}", "", zone, tuple(occupied.free_cpus(zone)[:16]), GIB)
        for zone in range(occupied.zones)
    ]
    spec = {"containers": [{"name": "main", "resources": {"limits": {"cpu": "33", "memory": "1Gi"}}}]}
    with empty_cluster("sampling") as cluster:
        load(
            cluster,
            [*(machine(number, 32 if number % 7 else 8) for number in range(NODES)), large, occupied],
            schedulable=True,
        )
        cluster.apply(
            {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
        )
        with scheduling(cluster, HOSTFIT) as bound:
            # Some of the samples have the node, and each one begins where the last one ended.
            for number in range(8):
                create(cluster, f"lone-{number}", spec | {"priorityClassName": "high"})
                item = next(bound)
                assert item["spec"]["nodeName"] == large.name
                delete_all(cluster)
                if was_nominated := NOMINATED_CONDITION in [one["type"] for one in item["status"]["conditions"]]:
                    break
            assert was_nominated

            def evicted():
                return [one for one in cluster.request("GET", PODS)["items"] if "deletionTimestamp" in one["metadata"]]

            assert not evicted()
            cluster.patch("Node", large.name, {"spec": {"unschedulable": True}})
            create(cluster, "patient", spec)

            def is_left_alone():
                before = cluster.get("Pod", "patient")
                time.sleep(3.5)  # Longer than kube-scheduler's backoff.
                return why_pending(before) and cluster.get("Pod", "patient") == before

            wait_for("kube-scheduler to stop trying a pod that fits nowhere", is_left_alone, 15)
            delete_all(cluster)
            create(cluster, "urgent", spec | {"priorityClassName": "high"})
            (victim,) = wait_for("a victim", evicted, 30)

            occupied.residents = [one for one in occupied.residents if one.name != victim["metadata"]["name"]]
            cluster.delete("Pod", victim["metadata"]["name"], grace=0)
            cluster.patch("ts", occupied.name, {"status": occupied.report()["status"]})
            assert next(bound)["spec"]["nodeName"] == occupied.name and not evicted()

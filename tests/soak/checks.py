"""What must hold during the soak, and after it."""

import os
from collections import Counter

from kubernetes.utils import parse_quantity

from tests.bench.machine import process_of, resident_mib
from tests.e2e.claims_kit import wait_nothing_left
from tests.e2e.dra_kit import wait_published
from tests.e2e.scheduling import wait_empty
from tests.lab import loops
from tests.lab.shell import wait_for
from tests.soak.faults import CONTAINERS
from tests.soak.resources import (
    FILES,
    FILES_MIB,
    FOLDERS,
    RADIOS,
    REFLINKS,
    REFLINKS_MIB,
    SCRATCH,
    SCRATCH_MIB,
    has_dra,
)


def is_overbooked(lab):
    """By the PersistentVolumes alone: one whole disk in two of them, or more promised than a filesystem has."""
    holders, promised = Counter(), Counter()
    for item in lab.list("pv"):
        node, spec = item["metadata"]["annotations"]["hostfit.io/node"], item["spec"]
        path = (spec.get("local") or spec["csi"]["volumeAttributes"])["path"]
        # A released one may already be wiped and given away.
        if item["status"]["phase"] != "Released":
            holders[disk_of(lab, node, path)] += 1
            of_files = {"files": FILES_MIB, "csi": REFLINKS_MIB}.get(spec["storageClassName"])
            if most := of_files or SCRATCH_MIB * path.startswith(SCRATCH):
                promised[node, most] += parse_quantity(spec["capacity"]["storage"])
    return max(holders.values(), default=0) > 1 or any(size > most * 2**20 for (_, most), size in promised.items())


def disk_of(lab, node, path):
    """A loop device is one disk under every name, on every node."""
    link = lab.node(node).seen_from_machine(path)
    return os.readlink(link) if os.path.islink(link) else (node, path)


def memory(kit):
    """MiB by (container, process ID), of our own processes."""
    pods = [(name, item) for name, part in CONTAINERS.items() if name != "kube-scheduler" for item in kit.pods_of(part)]
    processes = [(name, process_of(item, name)) for name, item in pods]
    return {(name, process): resident_mib(process) for name, process in processes}


def wait_converged(kit):
    """With every pod and claim gone, all is free again and Ready."""
    lab = kit.lab
    wait_for("the pods to go", lambda: not lab.list("Pod", "default"))
    for node in lab.default_nodes:
        wait_nothing_left(kit, node)
        for path in (SCRATCH, FILES, REFLINKS):
            assert lab.node(node).run("ls", path).stdout == "", f"a folder is left in {path} on {node}"
        assert not loops.of_volumes(lab.node(node).host), f"a loop device is left on {node}"
        for resource in FOLDERS:
            wait_all_free(kit, node, resource)
        if has_dra():
            wait_published(lab, node, *(f"{RADIOS}/{number}" for number in range(3)))
            wait_for("no prepared claim", lambda node=node: kit.report(node, "radio").get("freeShares") == 3)
    wait_empty(lab)
    for kind in ("hpd", "tp"):
        for item in lab.list(kind):
            kit.wait_condition(kind, item["metadata"]["name"])


def wait_all_free(kit, node, resource):
    number = len(kit.lab.node(node).run("ls", FOLDERS[resource]).stdout.split())
    kit.wait_allocatable(node, resource, number)
    wait_for("free devices", lambda: kit.report(node, resource.partition("/")[2]).get("freeShares") == number)

"""The `volumes` suite: how soon claims are bound, how many a node takes, and what a File volume costs."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from hostfit.api.claims import SELECTED_NODE
from tests.bench.cluster import lab_kit
from tests.bench.table import AtMost, Row, ShareOfPeer
from tests.e2e.claims_kit import claim, offer, remove_volumes, user, volumes
from tests.e2e.storage_kit import pool, storage
from tests.lab.shell import step, wait_for

NODE = "node-1"
SINGLES, AT_ONCE, MANY = 11, 100, 1000
ROUNDS, MEBIBYTES = 7, 1024
POLL_SECONDS = 0.01
DD = {
    "write": "dd if=/dev/zero of={}/data bs=1M count={} conv=fsync",
    "direct write": "dd if=/dev/zero of={}/data bs=1M count={} oflag=direct conv=fsync",
    "direct read": "dd if={}/data of=/dev/null bs=1M count={} iflag=direct",
}


def measure(_peers):
    with lab_kit() as kit:
        kit.scratch(NODE, "/mnt/directory", "/mnt/file").run("mkdir", "/mnt/directory", "/mnt/file")
        kit.later(remove_volumes, kit.lab)
        kinds = {"directory": "Directory", "file": "File"}
        options = {"requireMountPoint": False, "capacity": "8Gi"}
        offer(kit, NODE, *(pool(name, type, f"/mnt/{name}", **options) for name, type in kinds.items()))
        for name, type in kinds.items():
            with step(f"Claiming {type} volumes"):
                single = 1000 * median(_until_bound(kit, name, f"single-{n}") for n in range(SINGLES))
                _clear(kit)
                yield Row(f"A claim's creation to Bound, {type}", "ms", AtMost(1000), single)
                yield Row(f"{AT_ONCE} claims and pods at once, {type}", "s", AtMost(30), _at_once(kit, name))
        with step("Writing and reading"):
            yield from _speeds(kit)
        with step(f"Claiming {MANY} File volumes"):
            yield from _many(kit)


def _create(lab, items):
    def post(item):
        plural = "pods" if item["kind"] == "Pod" else "persistentvolumeclaims"
        lab.request("POST", f"/api/v1/namespaces/default/{plural}", item)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(post, items))


def _count_bound(lab):
    return sum(item["status"]["phase"] == "Bound" for item in lab.list("pvc", "default"))


def _until_bound(kit, storage_class, name):
    lab, started = kit.lab, time.perf_counter()
    for item in (claim(name, "16Mi", storage_class), user(name, name)):
        _create(lab, [item])
    wait_for(f"{name} to be bound", lambda: lab.get("pvc", name)["status"]["phase"] == "Bound", interval=POLL_SECONDS)
    seconds = time.perf_counter() - started
    kit.wait_phase(name, "Running")
    return seconds


def _at_once(kit, storage_class):
    names, started = [f"burst-{n}" for n in range(AT_ONCE)], time.perf_counter()
    _create(kit.lab, [item for name in names for item in (claim(name, "16Mi", storage_class), user(name, name))])
    wait_for("every claim to be bound", lambda: _count_bound(kit.lab) == AT_ONCE, 300, interval=0.5)
    seconds = time.perf_counter() - started
    _clear(kit)
    return seconds


def _clear(kit):
    for plural in ("pods", "persistentvolumeclaims"):
        kit.lab.request("DELETE", f"/api/v1/namespaces/default/{plural}", query={"gracePeriodSeconds": "1"})
    wait_for("the volumes to go", lambda: not volumes(kit, NODE) and not kit.lab.list("pv"), 900, interval=2)


def _speeds(kit):
    """The peer is a Directory volume on the same disk, which is the bare filesystem."""
    lab, node = kit.lab, kit.lab.node(NODE)
    lab.apply(*(claim(name, f"{2 * MEBIBYTES}Mi", name) for name in ("file", "directory")))
    uid = kit.start(user("dd", "file", "directory"))["metadata"]["uid"]
    mounts = f"/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~local-volume"
    paths = [f"{mounts}/{lab.get('pvc', name)['spec']['volumeName']}" for name in ("file", "directory")]
    speeds = {(what, path): [] for what in DD for path in paths}
    for _ in range(ROUNDS):
        for what, path in speeds:
            node.sh("sync" if "read" in what else f"rm -f {path}/data; sync")
            started = time.perf_counter()
            node.sh(DD[what].format(path, MEBIBYTES))
            speeds[what, path].append(MEBIBYTES / (time.perf_counter() - started))
    for what in DD:
        ours, bare = (median(speeds[what, path]) for path in paths)
        yield Row(f"Sequential {what} in a File volume", "MiB/s", ShareOfPeer(0.8), ours, bare)
    _clear(kit)


def _many(kit):
    """A node runs only 110 pods, so these claims select it themselves."""
    lab, claims = kit.lab, [claim(f"many-{n}", "1Mi", "file") for n in range(MANY)]
    for item in claims:
        item["metadata"]["annotations"] = {SELECTED_NODE: NODE}
    started = time.perf_counter()
    _create(lab, claims)
    wait_for("every claim to be bound", lambda: _count_bound(lab) == MANY, 1200, interval=5)
    yield Row(f"{MANY:,} File volumes on one node, bound", "s", None, time.perf_counter() - started)
    size = len(json.dumps(lab.get("ts", NODE), separators=(",", ":"))) / 1024
    yield Row("The node's TopologyStatus then", "KiB", AtMost(1024), size)
    yield Row("One more claim's creation to Bound", "ms", None, 1000 * _one_more(kit))
    assert not any(volume.get("problem") for volume in storage(kit, NODE)["volumes"])
    started = time.perf_counter()
    _clear(kit)
    yield Row("All of them deleted", "s", None, time.perf_counter() - started)


def _one_more(kit):
    started = time.perf_counter()
    _create(kit.lab, [claim("last", "16Mi", "file"), user("last", "last")])
    wait_for("the last claim", lambda: kit.lab.get("pvc", "last")["status"]["phase"] == "Bound", interval=POLL_SECONDS)
    return time.perf_counter() - started

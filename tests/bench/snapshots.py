"""The `snapshots` suite: how soon the snapshot of a full, mounted volume is ready."""

import time
from statistics import median

from tests.bench.cluster import lab_kit
from tests.bench.table import AtMost, Row
from tests.e2e.claims_kit import claim, remove_volumes, user
from tests.e2e.csi_kit import Snapshots, csi_class, csi_component, stop_users
from tests.e2e.kit import policy
from tests.e2e.storage_kit import mount_xfs, pool
from tests.lab.shell import step, wait_for

NODE, ROUNDS, POLL_SECONDS = "node-1", 7, 0.01
SIZES = {"large": "1024Mi", "small": "102Mi"}
FILL = "dd if=/dev/urandom of=/{0}/data bs=1M 2>&-; sync; echo full; exec sleep 3600"


def measure(_peers):
    with lab_kit() as kit, csi_component(kit):
        try:
            large, small = _medians(kit)
        finally:
            stop_users(kit.lab)
            kit.clear()
    yield Row("Snapshot of a full 1 GiB volume, until it is ready", "s", AtMost(2), large)
    yield Row("The same, of a tenth of the size", "s", None, small)
    yield Row("The first, as a multiple of the second", "times", AtMost(2), large / small)


def _medians(kit):
    lab = kit.lab
    kit.later(remove_volumes, lab)
    mount_xfs(kit, NODE, "/mnt/ssd", "4G")
    lab.apply(csi_class("sized"))
    kit.ready(policy("disks", NODE, storagePools=[pool("sized", "File", "/mnt/ssd")]))
    snapshots, seconds = Snapshots(kit), {name: [] for name in SIZES}
    with step("Filling the volumes"):
        for name, size in SIZES.items():
            lab.apply(claim(name, size, "sized"))
            kit.start(user(name, name, script=FILL.format(name)))
            wait_for("a full volume", lambda name=name: "full" in lab.logs(name), 180)
    with step(f"Taking {ROUNDS} snapshots of each"):
        # The first round may wait for the scheduler to notice the snapshot CRDs.
        for number in range(ROUNDS + 1):
            for name, taken in seconds.items():
                started, snapshot = time.perf_counter(), f"{name}-{number}"
                snapshots.take(snapshot, name)
                snapshots.wait_ready(snapshot, interval=POLL_SECONDS)
                taken.append(time.perf_counter() - started)
                snapshots.delete(snapshot)
                snapshots.wait_gone(snapshot)
    return [median(taken[1:]) for taken in seconds.values()]

"""What operators do to a cluster that is in use. None of it may cost a pod its admission, or anybody their data.

Each operation is a generator, and the workload takes a step at each `yield`. It ends with the usual resources in place.
"""

import time
from functools import partial

from tests.e2e.claims_kit import volume_of
from tests.e2e.kit import device
from tests.e2e.scheduling import burst, ours, wait_empty, wait_outcome
from tests.e2e.storage_kit import detach_volumes, pool
from tests.lab.api import has_condition
from tests.lab.install import NAMESPACE
from tests.lab.shell import WaitTimeout, wait_for
from tests.soak.resources import (
    ALIASES,
    COPY,
    DISKS,
    FILES,
    FOLDERS,
    RADIOS,
    RAW,
    SCRATCH,
    SCRATCH_AGAIN,
    entry,
    offer,
    pools,
    radios,
)


def a_while(work):
    yield from range(work.rng.randint(1, 6))


def until(description, reached, seconds=120):
    deadline = time.monotonic() + seconds
    while not reached():
        if time.monotonic() > deadline:
            raise WaitTimeout(f"Waited {seconds} s for {description}.")
        yield


def on_each_node(work, script):
    return [work.lab.node(node).sh(script).stdout for node in work.lab.default_nodes]


def edit_device(work):
    resource = work.rng.choice(list(FOLDERS))
    edits = [
        offer(resource, entry(f"{FOLDERS[resource]}/0")),
        offer(resource, entry(f"{FOLDERS[resource]}/absent")),
        offer(resource, entry(f"{FOLDERS[resource]}/[12]"), entry(f"{FOLDERS[resource]}/0", numaNode=1)),
        offer(resource, node=work.rng.choice(work.lab.default_nodes)),
        offer(resource, env={"EDITED": "yes"}),
    ]
    for edited in (*work.rng.sample(edits, 2), offer(resource)):
        with work.rush(resource):
            work.lab.apply(edited)
        yield from a_while(work)


def recreate_device(work):
    resource = work.rng.choice(list(FOLDERS))
    with work.rush(resource):
        work.lab.delete("hpd", offer(resource)["metadata"]["name"])
    yield from range(work.rng.choice([0, 1, 6]))
    with work.rush(resource):
        work.lab.apply(offer(resource))


def rename_device(work):
    resource = work.rng.choice(list(FOLDERS))
    usual, renamed = offer(resource), offer(resource, name="renamed")
    for old, new in ((usual, renamed), (renamed, usual)):
        steps = [partial(work.lab.apply, new), partial(work.lab.delete, "hpd", old["metadata"]["name"])]
        with work.rush(resource):
            for step in work.rng.sample(steps, 2):
                step()
        yield from a_while(work)


def alias_devices(work):
    """Other names for devices that are held: beside the usual ones, and then in their place."""
    resource = work.rng.choice(list(FOLDERS))
    folder, link = FOLDERS[resource], work.rng.choice(["ln", "ln -s"])
    names = [f"{ALIASES}/{name}" for name in ("b", "a")]
    work.add_holders(resource, 4, seconds=8)
    yield from range(3)
    on_each_node(work, f"{link} {folder}/0 {names[0]}; {link} {folder}/1 {names[1]}")
    for entries in ([*map(entry, names), entry(f"{folder}/*")], map(entry, names), []):
        with work.rush(resource):
            work.lab.apply(offer(resource, *entries))
        yield from a_while(work)
    # A name that the agent still offers is hardware, and removing it no planned step.
    name = offer(resource)["metadata"]["name"]
    yield from until("the usual entries", lambda: is_current(work.lab.get("hpd", name)))
    on_each_node(work, f"rm {' '.join(names)}")


def change_api(work):
    """There and back, each time with holders that outlast the change and pods of the other API that wait for it."""
    for old, new in (("DRA", "DevicePlugin"), ("DevicePlugin", "DRA")) if work.has_dra else ():
        for _ in range(3):
            work.add_radio_holder(old, seconds=8)
        yield from range(3)
        for _ in range(4):
            work.add_radio_holder(new)
        work.lab.apply(radios(new))
        yield from until(f"the API {new}", lambda: is_current(work.lab.get("hpd", "radio")))
        yield from a_while(work)


def edit_claimed_device(work):
    edits = [[entry(f"{RADIOS}/0")], [entry(f"{RADIOS}/[12]"), entry(f"{RADIOS}/0", numaNode=1)], None]
    for entries in (*work.rng.sample(edits, 2), []) if work.has_dra else ():
        work.add_radio_holder("DRA", seconds=5)
        yield
        work.lab.delete("hpd", "radio") if entries is None else work.lab.apply(radios("DRA", *entries))
        work.add_radio_holder("DRA")
        yield from a_while(work)


def is_current(item):
    return item["status"]["observedGeneration"] == item["metadata"]["generation"] and has_condition(item, "Ready")


def roll(work, kind, component):
    def done():
        pods = work.kit.pods_of(component)
        return len(pods) == 2 and all(has_condition(p, "Ready") and p["metadata"]["uid"] not in old for p in pods)

    pods = work.kit.pods_of(component)
    old = {item["metadata"]["uid"] for item in pods}
    with work.rush(work.rng.choice(list(FOLDERS))):
        if kind == "DaemonSet" and work.rng.random() < 0.5:
            for item in pods:
                work.lab.delete("Pod", item["metadata"]["name"], NAMESPACE, wait=False)
        else:
            work.lab.kubectl("rollout", "restart", f"{kind}/hostfit-{component}", f"--namespace={NAMESPACE}")
    for _ in until(f"new {component} pods", done):
        work.add_holders(work.rng.choice(list(FOLDERS)), 1)
        yield


def edit_pool(work):
    edits = [
        pool("scratch", "Directory", SCRATCH, capacity="300Mi"),
        pool("renamed", "Directory", SCRATCH),
        pool("scratch", "Directory", "/mnt/absent"),
        pool("scratch", "MountPoint", SCRATCH),
    ]
    for edited in (*work.rng.sample(edits, 2), None):
        work.lab.apply(pools(scratch=edited))
        yield from a_while(work)


def recreate_policy(work):
    with work.rush(work.rng.choice(list(FOLDERS))):
        work.lab.delete("tp", "soak")
    yield from range(work.rng.choice([0, 6]))
    work.lab.apply(pools(name="renamed"))
    yield from a_while(work)
    work.lab.apply(pools())
    work.lab.delete("tp", "renamed")


def name_a_filesystem_twice(work):
    # The usual path is first, since a volume under the other could not be deleted once that leaves the pool.
    twice = pool("scratch", "Directory", SCRATCH, SCRATCH_AGAIN)
    work.lab.apply(pools(pool("again", "Directory", SCRATCH_AGAIN), scratch=twice))
    for _ in range(3):
        work.add_claim("scratch")
        yield from a_while(work)
    work.lab.apply(pools())


def name_a_disk_twice(work):
    """By a second link, on its own node or, as with a SAN, on the other. The link stays, as a volume may use it."""
    owner, other = (work.lab.node(work.rng.choice(work.lab.default_nodes)) for _ in range(2))
    disk = owner.run("readlink", f"{DISKS}0").stdout.strip()
    other.run("ln", "-sfn", disk, f"{DISKS}of-{owner.name}")
    for _ in range(3):
        work.add_claim("raw")
        yield from a_while(work)


def offer_a_pools_disks(work):
    work.lab.apply(device("raw", {"path": f"{DISKS}1", "containerPath": "/dev/raw"}))
    for _ in range(3):
        work.add_reader(RAW)
        work.add_claim("raw")
        yield from a_while(work)
    work.lab.delete("hpd", "raw")


def copy_disk(work):
    """Deleting a volume leaves its copy alone, though a pool has that too."""

    def signed():
        return [
            name for name in work.idle_volumes() if name in work.signed_volumes() and not work.volumes[name].is_block
        ]

    for _ in until("a signed volume", signed):
        work.add_claim("scratch")
        yield from range(3)
    name = work.rng.choice(signed())
    volume = volume_of(work.lab, name)["metadata"]["name"]
    listing = f"find {COPY} -name signature -exec md5sum {{}} + | sort"
    # Volumes come and go under cp.
    before = on_each_node(work, f"cp -a {SCRATCH}/. {COPY}/ || true; {listing}")
    assert volume in "".join(before), before
    work.lab.apply(pools(pool("copy", "Directory", COPY)))
    yield from range(4)
    work.discard(name)
    yield from until(f"{volume} to go", lambda: not work.lab.get("pv", volume))
    yield from range(3)
    work.counts["copies harmed"] += on_each_node(work, listing) != before
    work.lab.apply(pools())
    yield from range(3)
    on_each_node(work, f"find {COPY} -mindepth 1 -delete")


def restore_snapshot(work):
    """A snapshot outlives its source, and is deleted once a restored volume has shown the source's signature."""

    def signed():
        return [name for name in work.signed_volumes() if work.volumes[name].storage_class == "csi"]

    def is_ready():
        return work.snapshots.content(snapshot).get("status", {}).get("readyToUse")

    for _ in until("a signed CSI volume", signed):
        work.add_claim("csi")
        yield from range(3)
    name, snapshot = work.rng.choice(signed()), f"snapshot-{work.counts['pods']}"
    # The churn must not delete the source before the snapshot is taken, which the snapshot controller would prevent.
    volume = work.volumes.pop(name)
    work.snapshots.take(snapshot, name)
    yield from until(snapshot, is_ready)
    work.discard(name)
    size = work.snapshots.wait_ready(snapshot)["restoreSize"] // 2**20 + work.rng.randrange(3)
    restored = work.add_restored(snapshot, volume, size)
    yield from until(
        f"a reader of {restored}", lambda: restored in work.signed_volumes() or restored not in work.volumes
    )
    work.counts["snapshots read back"] += restored in work.volumes
    work.snapshots.delete(snapshot)
    yield from until(f"{snapshot} to go", lambda: not work.snapshots.content(snapshot))


def fill_disk(work):
    """Growth and clones are under way when it fills, and more are asked for."""
    node = work.lab.node(work.rng.choice(work.lab.default_nodes))
    for storage_class, path in (("scratch", SCRATCH), ("files", FILES)):
        work.grow()
        work.add_clone()
        free = int(node.run("df", "--output=avail", "-B1", path).stdout.split()[1])
        node.run("fallocate", "--length", free - work.rng.choice([0, 2**20]), f"{path}/filler", check=False)
        for step in (partial(work.add_claim, storage_class), work.grow, work.add_clone):
            step()
            yield from range(work.rng.randint(1, 3))
        node.run("rm", "-f", f"{path}/filler")


def withdraw_disk(work):
    """It is cordoned and then removed from its pool, while its volumes are used, grown, cloned and deleted."""
    for files in (pool("files", "File", FILES, cordoned=[{"path": FILES}]), pool("files", "File", "/mnt/absent"), None):
        work.lab.apply(pools(files=files))
        work.grow()
        work.add_clone()
        yield from a_while(work)


def lose_loop_devices(work):
    """What a reboot does to File volumes. The lab's own reboot would also empty the soak's disks, which are tmpfs."""
    work.delete_pods()
    node = work.lab.node(work.rng.choice(work.lab.default_nodes))
    detach_volumes(node)
    for name in work.signed_volumes():
        work.use(name)
    yield


def preempt(work):
    """With a 5-CPU pod in each zone, one victim makes room for six CPUs. The churn pauses, for an exact count."""
    lab = work.lab
    work.delete_pods()
    wait_empty(lab)
    lab.apply(*burst(4))
    wait_outcome(lab, 4, 0)
    lab.apply(ours("urgent", 6, priorityClassName=work.URGENT))
    wait_for("the urgent pod", lambda: lab.get("Pod", "urgent")["status"]["phase"] != "Pending")
    work.counts["pods evicted needlessly"] += max(0, 4 - len(lab.list("Pod", "default")))
    work.delete_pods()
    yield


# These replace processes, whose memory is then no longer comparable.
REPLACING = {
    "agents rolled": partial(roll, kind="DaemonSet", component="agent"),
    "disks pods rolled": partial(roll, kind="DaemonSet", component="disks"),
    "operator rolled": partial(roll, kind="Deployment", component="operator"),
    "scheduler rolled": partial(roll, kind="Deployment", component="scheduler"),
    "policy re-created": recreate_policy,
}
OTHERS = {
    "device edited": edit_device,
    "device re-created": recreate_device,
    "device renamed": rename_device,
    "devices aliased": alias_devices,
    "API changed": change_api,
    "claimed device edited": edit_claimed_device,
    "pool edited": edit_pool,
    "filesystem named twice": name_a_filesystem_twice,
    "disk named twice": name_a_disk_twice,
    "pool's disk offered as a device": offer_a_pools_disks,
    "disk copied": copy_disk,
    "snapshot restored": restore_snapshot,
    "disk filled": fill_disk,
    "disk withdrawn": withdraw_disk,
    "loop devices lost": lose_loop_devices,
    "preempted": preempt,
}

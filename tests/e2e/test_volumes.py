"""Claims of `hostfit.io/local`, from the pod to the disk and back."""

import pytest

from tests.e2e.claims_kit import (
    claim,
    clone,
    discard,
    no_volumes_after,  # noqa: F401
    offer,
    offer_scratch,
    orders,
    storage_class,
    user,
    volume_of,
    volumes,
    wait_nothing_left,
)
from tests.e2e.kit import container, pod, policy
from tests.e2e.scheduling import names, wait_outcome, wait_refused
from tests.e2e.storage_kit import attach_loop, lvm, make_volume_group, mount_ext4, mount_tmpfs, pool, wait_disk
from tests.lab.paths import CHECKOUT
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware


@pytest.mark.main_path
def test_a_stateful_set_keeps_its_data_through_restarts_and_without_its_pool(lab, kit):
    mount_ext4(kit, "node-2", "/mnt/ssd1", "256M")
    kit.ready(policy("default"))  # As the quickstart leaves it.
    lab.apply(CHECKOUT / "examples/storage.yaml")
    assert kit.wait_phase("db-0", "Running")["spec"]["nodeName"] == "node-2"
    assert kit.exec("db-0", "echo kept > /data/file; stat -c %g /data") == "2000\n"
    path = volume_of(lab, "data-db-0")["spec"]["local"]["path"]
    assert lab.node("node-2").run("cat", f"{path}/file").stdout == "kept\n"

    for component in ("operator", "scheduler"):
        kit.restart_all(component)
    lab.delete("tp", "storage")
    kit.wait_pods("disks", 0)
    lab.delete("Pod", "db-0")
    wait_for("the next pod", lambda: lab.get("Pod", "db-0"))
    kit.wait_phase("db-0", "Running")
    assert kit.exec("db-0", "cat /data/file") == "kept\n"


def test_a_burst_never_overfills_a_disk_and_a_deleted_volume_admits_one_more(lab, kit):
    offer_scratch(kit)
    lab.apply(*(item for n in range(5) for item in (claim(f"c{n}", "3Gi"), user(f"c{n}", f"c{n}"))))
    running, waiting = wait_outcome(lab, 3, 2)
    for name in names(waiting):
        wait_refused(lab, name, "needs 3Gi (/mnt/scratch has 1Gi)", "the node has no storage pool scratch")
    assert len(lab.list("pv")) == len(volumes(kit)) == 3

    gone = running[0]["metadata"]["name"]
    path = volume_of(lab, gone)["spec"]["local"]["path"]
    discard(lab, gone)
    wait_for("the folder to go", lambda: lab.node("node-1").run("test", "-e", path, check=False).returncode, 30)
    assert gone not in names(wait_outcome(lab, 3, 1)[0])
    assert kit.run(pod("no-claims", script="echo ran", node="node-2", schedulerName="hostfit")) == "ran\n"


@pytest.mark.parametrize("scheduler", ["hostfit", "default-scheduler"])
def test_claims_in_two_pools_are_served_together_or_not_at_all(lab, kit, scheduler):
    paths = [mount_tmpfs(kit, "node-2", f"/mnt/{name}", "1G") for name in ("fast", "slow")]
    offer(kit, "node-2", pool("fast", "Directory", paths[0]), pool("slow", "Directory", paths[1]))
    # The stock scheduler would choose the node without the pools each time.
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-1"]}]}
    affinity = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 9, "preference": term}]}
    }
    options = {"schedulerName": scheduler, "affinity": affinity}
    _, too_large, _ = lab.apply(claim("a", "1Gi", "fast"), claim("b", "2Gi", "slow"), user("half", "a", "b", **options))
    if scheduler == "hostfit":
        wait_refused(lab, "half", "the storage pool slow has no room")
    else:
        kit.wait_event(too_large, "ProvisioningFailed")
    assert (lab.list("pv"), volumes(kit, "node-2"), orders(lab, "node-2")) == ([], [], [])

    lab.apply(claim("c", "1Gi", "fast"), claim("d", "1Gi", "slow"), user("whole", "c", "d", **options))
    assert kit.wait_phase("whole", "Running")["spec"]["nodeName"] == "node-2"


def test_ephemeral_volumes_go_with_their_pod_and_retained_ones_stay(lab, kit):
    offer_scratch(kit)
    lab.apply(storage_class("kept", "scratch", reclaimPolicy="Retain"), claim("kept", "4Gi", "kept"))
    both = user("both", "kept", "brief", script="echo x > /kept/x; echo y > /brief/y")
    both["spec"]["volumes"][1] = {
        "name": "brief",
        "ephemeral": {"volumeClaimTemplate": {"spec": claim("", "5Gi")["spec"]}},
    }
    kit.run(both)
    wait_disk(kit, "node-1", "/mnt/scratch", free=2**30)
    kept = volume_of(lab, "kept")
    discard(lab, "both", "kept")
    wait_disk(kit, "node-1", "/mnt/scratch", free=6 * 2**30)
    assert lab.node("node-1").run("cat", f"{kept['spec']['local']['path']}/x").stdout == "x\n"
    lab.patch("pv", kept["metadata"]["name"], {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
    wait_nothing_left(kit)


@pytest.mark.main_path
def test_whole_disks_go_by_best_fit_and_are_wiped_for_their_next_user(lab, kit):
    for name, size in (("large", "64M"), ("small", "32M")):
        attach_loop(kit, "node-1", size, link=f"/dev/disk/by-id/test-{name}")
    mount_ext4(kit, "node-1", "/mnt/whole")
    offer(kit, "node-1", pool("raw", "Device", "/dev/disk/by-id/test-*"), pool("whole", "MountPoint", "/mnt/whole"))

    def use(script):
        item = user("user", "files", "mount", script=script)
        item["spec"]["volumes"].append({"name": "block", "persistentVolumeClaim": {"claimName": "block"}})
        item["spec"]["containers"][0]["volumeDevices"] = [{"name": "block", "devicePath": "/dev/block"}]
        lab.apply(claim("block", "8Mi", "raw", volumeMode="Block"), claim("files", "40Mi", "raw"))
        lab.apply(claim("mount", "1Mi", "whole"))
        return kit.run(item)

    use("echo secret | tee /files/x /mount/x | dd of=/dev/block bs=1M seek=20 conv=fsync")
    spec = volume_of(lab, "block")["spec"]
    assert (spec["local"]["path"], spec["capacity"]["storage"]) == ("/dev/disk/by-id/test-small", "32Mi")
    discard(lab, "user", "block", "files", "mount")
    wait_nothing_left(kit)
    assert use(r"tr -d '\0' < /dev/block; ls /files/x /mount/x 2>/dev/null; echo clean") == "clean\n"
    discard(lab, "user", "block", "files", "mount")
    wait_nothing_left(kit)


@pytest.mark.main_path
def test_a_claim_gets_a_logical_volume_of_whole_extents(lab, kit):
    make_volume_group(kit, "node-1", "data", "400M")
    offer(kit, "node-1", pool("thick", "LVM", "data"))
    lab.apply(storage_class("xfs", "thick", {"fsType": "xfs"}), claim("xfs", "100Mi", "xfs"), user("xfs", "xfs"))
    assert volume_of(lab, "xfs")["spec"]["capacity"]["storage"] == "300Mi"
    lab.apply(claim("lv", "10Mi", "thick"), user("lv", "lv"))
    volume = volume_of(lab, "lv")
    listed = lvm(kit, "node-1", "lvs", "--noheadings", "-o", "lv_path,lv_size", "-S", "lv_size<100m").split()
    assert listed == [volume["spec"]["local"]["path"], "12.00m"] and volume["spec"]["capacity"]["storage"] == "12Mi"
    discard(lab, "lv", "xfs")
    wait_nothing_left(kit)
    assert lvm(kit, "node-1", "lvs", "--noheadings", "data") == ""


def test_a_claim_that_cannot_be_served_is_told_why(lab, kit):
    offer_scratch(kit)
    lab.apply(storage_class("eager", "scratch", volumeBindingMode="Immediate"), storage_class("nowhere"))
    causes = {
        "Immediate": claim("a", "1Gi", "eager"),
        "ReadWriteMany": claim("b", "1Gi", accessModes=["ReadWriteMany"]),
        "its source nobody does not exist": clone("c", "1Gi", "nobody"),
        "no data source but": claim("f", "1Gi", dataSourceRef={"apiGroup": "a.b", "kind": "Backup", "name": "x"}),
        "the TopologyPolicy that governs it, here ": claim("d", "1Gi", "nowhere"),
        "volumeMode: Block": claim("e", "1Gi", volumeMode="Block"),
    }
    stored = lab.apply(*causes.values())
    for cause, item in zip(causes, stored, strict=True):
        assert cause in kit.wait_event(item, "ProvisioningFailed")["message"]
    lab.apply(
        pod("shared", schedulerName="hostfit", containers=[container()], volumes=user("", "b")["spec"]["volumes"])
    )
    wait_refused(lab, "shared", "cannot be ReadWriteMany")

"""csi.hostfit.io with the real kubelet. `make test-csi` adds the snapshot controller and csi-sanity."""

import json
import os
import subprocess
import time

import grpc
import pytest
import yaml

from hostfit.rpc import csi_pb2 as csi
from hostfit.rpc.csi_pb2_grpc import NodeStub
from tests.e2e.burst_kit import popen_kubectl
from tests.e2e.claims_kit import (
    ask_for,
    claim,
    discard,
    listed,
    no_volumes_after,  # noqa: F401
    user,
    volume_of,
    volumes,
    wait_capacity,
    wait_nothing_left,
)
from tests.e2e.csi_kit import CONTROLLER, DRIVER, Snapshots, csi_class, csi_component, install_crds, restore, stop_users
from tests.e2e.database_kit import CHECK, WRITER, checked_rows, python_pod, stateful_set
from tests.e2e.kit import BASELINE, Kit, policy
from tests.e2e.storage_kit import MI, mount_btrfs, mount_tmpfs, mount_xfs, pool, storage
from tests.lab.install import NAMESPACE
from tests.lab.paths import CHECKOUT
from tests.lab.shell import run, wait_for
from tests.manual import tokens

pytestmark = pytest.mark.made_up_hardware

NODE, SMALL = "node-2", "node-1"
SOCKET = f"/var/lib/kubelet/plugins_registry/{DRIVER}.sock"
FREEZE = """
import sys, time
from hostfit.host.block.freezing import frozen
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.fs.root import HostRoot
blocks = BlockDevices(HostRoot("/host"))
with frozen(blocks, blocks.at(sys.argv[1])):
    print("frozen", flush=True)
    time.sleep(99)
"""


@pytest.fixture(scope="module", autouse=True)
def with_csi(lab):
    with csi_component(Kit(lab)):
        yield


@pytest.fixture
def disks(lab, kit, request):
    """One node has reflinks and room, and the other has neither."""
    getattr(request, "param", mount_xfs)(kit, NODE, "/mnt/ssd", "3G")
    mount_tmpfs(kit, SMALL, "/mnt/ssd", "20M")
    lab.apply(csi_class("ext4", "sized", mountOptions=["noatime"]), csi_class("xfs", "sized", {"fsType": "xfs"}))
    kit.ready(policy("disks", storagePools=[pool("sized", "File", "/mnt/ssd")]))
    for node in (NODE, SMALL):
        wait_for("the driver", lambda node=node: DRIVER in str(lab.get("CSINode", node)["spec"]), 20)
    yield
    stop_users(lab)


def raw_user(name, claim_name, script):
    item = user(name, claim_name, script=script)
    main = item["spec"]["containers"][0]
    main["volumeMounts"], main["volumeDevices"] = [], [{"name": claim_name, "devicePath": "/dev/raw"}]
    return item


def disks_pod(kit):
    return next(one for one in kit.pods_of("disks") if one["spec"]["nodeName"] == NODE)


def test_volumes_are_mounted_grown_and_kept_through_a_kill_without_the_snapshot_crds(lab, kit, disks):
    def offered():
        found = lab.list("CSIStorageCapacity", NAMESPACE)
        return {
            (one["storageClassName"], *one["nodeTopology"]["matchLabels"].values()): one["capacity"] for one in found
        }

    wait_for("the capacities", lambda: len(offered()) == 4 and offered()["ext4", SMALL] == "20Mi", 10)
    lab.apply(
        claim("data", "300Mi", "xfs"), claim("plain", "32Mi", "ext4"), claim("raw", "24Mi", "ext4", volumeMode="Block")
    )
    as_user = {"securityContext": {"runAsUser": 1000, "fsGroup": 2000}, "schedulerName": "default-scheduler"}
    writer = user("writer", "data", "plain", script="echo kept | tee /data/f >/plain/f; exec sleep 999", **as_user)
    started = kit.start(raw_user("raw", "raw", "echo raw | dd of=/dev/raw conv=fsync; exec sleep 999"), writer)
    # The default scheduler never tried the small node.
    assert started["spec"]["nodeName"] == NODE and not kit.events(lab.get("pvc", "plain"), "ProvisioningFailed")
    assert kit.exec("writer", "stat -c %g /data/f; grep /plain /proc/mounts | grep -o noatime").split() == [
        "2000",
        "noatime",
    ]
    reader = user("reader", "plain", script="cat /plain/f; ! touch /plain/new 2>/dev/null")
    reader["spec"]["volumes"][0]["persistentVolumeClaim"]["readOnly"] = True
    assert kit.run(reader) == "kept\n"

    ask_for(lab, "data", "340Mi")
    ask_for(lab, "raw", "28Mi")
    wait_capacity(lab, "data", "340Mi", "writer")
    wait_capacity(lab, "raw", "28Mi")
    assert kit.exec("raw", "blockdev --getsize64 /dev/raw; head -n 1 /dev/raw").split() == [str(28 * MI), "raw"]

    def kubelets_figures():
        summary = json.loads(lab.kubectl("get", "--raw", f"/api/v1/nodes/{NODE}/proxy/stats/summary").stdout)
        found = {one["name"]: one for item in summary["pods"] for one in item.get("volume", [])}
        return found.get("data", {}).get("capacityBytes", 0) > 260 * MI and found["data"]["inodesUsed"] > 1

    wait_for("the kubelet's statistics", kubelets_figures, 30)

    # The whole container is killed while it has the filesystem frozen.
    device, victim = volume_of(lab, "data")["spec"]["csi"]["volumeAttributes"]["path"], disks_pod(kit)
    freezing = popen_kubectl(
        kit, "exec", "-n", NAMESPACE, victim["metadata"]["name"], "--", "python", "-c", FREEZE, device
    )
    assert freezing.stdout.readline() == b"frozen\n"
    writing = popen_kubectl(kit, "exec", "writer", "--", "sh", "-c", "echo began; touch /data/g")
    assert writing.stdout.readline() == b"began\n"
    with pytest.raises(subprocess.TimeoutExpired):
        writing.wait(0.5)
    kit.signal("disks", "disks", "SIGKILL", only=victim)
    assert writing.wait(8) == 0
    assert kit.exec("writer", "cat /data/f /plain/f") == "kept\nkept\n"

    discard(lab, "writer", "reader", "raw", "data", "plain")
    wait_nothing_left(kit, NODE)
    assert "pvc-" not in lab.node(NODE).run("cat", "/proc/mounts").stdout
    lab.delete("sc", "xfs")
    wait_for("its capacities to go", lambda: len(offered()) == 2, 10)
    install_crds(lab)


def test_pods_can_end_after_all_policies_were_deleted(lab, kit, disks):
    def disks_condition():
        conditions = lab.get("topologystatus", NODE)["status"]["conditions"]
        return next(one["reason"] for one in conditions if one["type"] == "DisksReady")

    lab.apply(claim("data", "32Mi", "ext4"), claim("raw", "24Mi", "ext4", volumeMode="Block"))
    stay = "trap exit TERM; sleep 999 & wait"
    kit.start(raw_user("raw", "raw", stay), user("writer", "data", script=f"echo kept >/data/f; {stay}"))
    lab.kubectl("delete", "topologypolicies", "--all")
    wait_for("the other node to be left", lambda: not lab.get("topologystatus", SMALL), 20)
    wait_for("the node to have no pools", lambda: disks_condition() == "NoPools", 20)
    wait_for("doctor's warning", lambda: "PoolRemovedInUse" in kit.hostfit("doctor", check=False).stdout, 30)
    lab.delete("Pod", "writer")
    lab.delete("Pod", "raw")
    wait_for("the node to be left", lambda: not (lab.get("topologystatus", NODE) or kit.pods_of("disks")), 60)
    assert "kubernetes.io/csi" not in lab.node(NODE).run("cat", "/proc/mounts").stdout
    kit.ready(policy(BASELINE, priority=-1000), policy("disks", storagePools=[pool("sized", "File", "/mnt/ssd")]))
    assert kit.run(user("reader", "data", script="cat /data/f")) == "kept\n"


def test_each_call_is_idempotent_and_has_the_specifications_error_codes(lab, kit, disks):
    lab.apply(claim("blank", "32Mi", "ext4", volumeMode="Block"))
    kit.run(raw_user("once", "blank", "true"))
    lab.delete("Pod", "once")
    name, node = volume_of(lab, "blank")["metadata"]["name"], kit.scratch(NODE, "/mnt/csi")
    in_use = node.seen_from_machine(f"/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices/{name}")
    wait_for("the kubelet to unstage it", lambda: not in_use.exists(), 20)
    kit.later(node.sh, "umount /mnt/csi/* 2>&- || true")
    device, staging = f"/dev/hostfit/{name}", "/mnt/csi/staged"
    node.run("mkdir", "-p", staging)
    channel = grpc.insecure_channel(f"unix:{node.seen_from_machine(SOCKET)}", [("grpc.default_authority", "localhost")])
    kit.later(channel.close)

    def call(method, volume_id=name, **fields):
        try:
            return getattr(NodeStub(channel), method)(getattr(csi, f"{method}Request")(volume_id=volume_id, **fields))
        except grpc.RpcError as error:
            return error.code().name

    def outcome(method, **fields):
        return answer if isinstance(answer := call(method, **fields), str) else "OK"

    def way(fs_type="ext4", mode="SINGLE_NODE_SINGLE_WRITER"):
        return {
            "staging_target_path": staging,
            "volume_capability": {"mount": {"fs_type": fs_type}, "access_mode": {"mode": mode}},
        }

    node.run("mkswap", device)
    before = node.run("cksum", device).stdout
    assert outcome("NodeStageVolume", **way()) == "FAILED_PRECONDITION" and node.run("cksum", device).stdout == before
    node.run("wipefs", "--all", device)
    first, second = {"target_path": "/mnt/csi/first"}, {"target_path": "/mnt/csi/second"}
    steps = [
        ("NodeStageVolume", way() | {"volume_id": ""}, "INVALID_ARGUMENT"),
        ("NodeStageVolume", {"staging_target_path": staging}, "INVALID_ARGUMENT"),
        ("NodeStageVolume", way() | {"volume_id": "../loop0"}, "NOT_FOUND"),
        ("NodeStageVolume", way() | {"volume_context": {"path": "/dev/loop0"}}, "NOT_FOUND"),
        ("NodeStageVolume", way("vfat"), "FAILED_PRECONDITION"),
        ("NodeStageVolume", way(mode="MULTI_NODE_MULTI_WRITER"), "FAILED_PRECONDITION"),
        ("NodePublishVolume", way() | first, "FAILED_PRECONDITION"),
        *[("NodeStageVolume", way(), "OK")] * 2,
        ("NodeStageVolume", way("xfs"), "ALREADY_EXISTS"),
        *[("NodePublishVolume", way() | first, "OK")] * 2,
        ("NodePublishVolume", way() | first | {"readonly": True}, "ALREADY_EXISTS"),
        ("NodePublishVolume", way() | second, "FAILED_PRECONDITION"),
        *[("NodePublishVolume", way(mode="SINGLE_NODE_MULTI_WRITER") | second | {"readonly": True}, "OK")] * 2,
        ("NodeGetVolumeStats", {"volume_path": "/mnt"}, "NOT_FOUND"),
        ("NodeExpandVolume", {"volume_path": staging, "capacity_range": {"required_bytes": 33 * MI}}, "OUT_OF_RANGE"),
        ("NodeExpandVolume", {"volume_path": staging, "capacity_range": {"required_bytes": 32 * MI}}, "OK"),
    ]
    assert [(method, fields, outcome(method, **fields)) for method, fields, _ in steps] == steps
    node.sh("echo kept >/mnt/csi/first/f; if touch /mnt/csi/second/g; then exit 1; fi")
    assert not call("NodeGetVolumeStats", volume_path="/mnt/csi/second").volume_condition.abnormal
    # The filesystem stops, as it does after an error of its disk.
    node.run("python3", "-c", f"import fcntl, os; fcntl.ioctl(os.open('{staging}', 0), 0x8004587D, bytes(4))")
    assert call("NodeGetVolumeStats", volume_path="/mnt/csi/first").volume_condition.abnormal
    undoing = [("NodeUnpublishVolume", first), ("NodeUnpublishVolume", second)]
    undoing += [("NodeUnstageVolume", {"staging_target_path": staging})]
    assert {outcome(method, **fields) for method, fields in undoing * 2} == {"OK"}
    assert outcome("NodeStageVolume", **way("")) == "OK"
    assert node.sh(f"ls /mnt/csi; cat {staging}/f").stdout.split() == ["staged", "kept"]


def documented(kind):
    blocks = [
        one.content
        for one in tokens(CHECKOUT / "docs/guides/snapshots.md")
        if one.type == "fence" and one.info == "yaml"
    ]
    (found,) = [item for block in blocks for item in yaml.safe_load_all(block) if item["kind"] == kind]
    return found


@pytest.mark.parametrize("disks", [mount_xfs, pytest.param(mount_btrfs, marks=pytest.mark.extra)], indirect=True)
def test_a_database_is_restored_as_the_guide_says_after_its_claim_was_deleted(lab, kit, disks):
    snapshots, storage_class = Snapshots(kit), documented("StorageClass")
    name = storage_class["metadata"]["name"]
    lab.apply(storage_class, stateful_set("db", python_pod(kit, "db", "data", WRITER), "32Mi", name))
    rows = checked_rows(kit, "db-0")
    free = storage(kit, NODE)["disks"][0]["size"]
    began = time.time_ns()
    if CONTROLLER:
        lab.apply(documented("VolumeSnapshotClass"), documented("VolumeSnapshot"))
    else:
        snapshots.take("db-0-monday", documented("VolumeSnapshot")["spec"]["source"]["persistentVolumeClaimName"])
    status = snapshots.wait_ready("db-0-monday")
    assert status["restoreSize"] == 32 * MI and began < status["creationTime"] < time.time_ns()
    later = checked_rows(kit, "db-0", checked_rows(kit, "db-0", rows))
    kit.exec("db-0", "touch /data/after")
    assert listed(kit)["db-0-monday"]["health"] == "Snapshot"

    lab.kubectl("scale", "statefulset/db", "--replicas=0")
    lab.delete("pvc", "data-db-0")
    wait_for("only the snapshot to stay", lambda: volumes(kit, NODE) == [status["snapshotHandle"].split("@")[0]], 30)
    restored = documented("PersistentVolumeClaim")
    restored["spec"]["resources"]["requests"]["storage"] = "48Mi"
    lab.apply(restored, restore("small", "16Mi", "db-0-monday", name))
    asked = kit.hostfit("explain", "-f", "-", text=yaml.safe_dump(user("asked", "data-db-0")), check=False).stdout
    assert f"the VolumeSnapshot db-0-monday can only be made on its node, {NODE}" in asked
    assert "has 32Mi" in kit.wait_event(lab.get("pvc", "small"), "ProvisioningFailed")["message"]
    lab.delete("pvc", "small")
    facts = "import os, shutil; print(shutil.disk_usage('/data').total, int(os.path.exists('/data/after')))"
    found, total, is_later = map(int, kit.run(python_pod(kit, "check", "data-db-0", CHECK + facts)).split())
    assert rows <= found < later and total > 32 * MI and not is_later
    lab.kubectl("scale", "statefulset/db", "--replicas=1")
    checked_rows(kit, "db-0", found)

    snapshots.delete("db-0-monday")
    snapshots.wait_gone("db-0-monday")
    assert len(volumes(kit, NODE)) == 1 and storage(kit, NODE)["disks"][0]["size"] == free
    checked_rows(kit, "db-0", found)


def test_a_snapshot_is_refused_retained_imported_and_restored(lab, kit, disks):
    snapshots = Snapshots(kit)
    lab.apply(claim("big", "1100Mi", "xfs"), claim("flat", "8Mi", "ext4"), restore("copy", "1100Mi", "again", "ext4"))
    lab.apply(user("flat", "flat", node=SMALL), user("early", "copy", script="cat /copy/f"))
    kit.start(user("big", "big", script="echo kept >/big/f; exec sleep 999"))
    kit.wait_phase("flat", "Running")
    snapshots.take("flat", "flat")
    snapshots.take("kept", "big", "Retain")
    handle = snapshots.wait_ready("kept")["snapshotHandle"]
    snapshots.take("third", "big")
    snapshots.wait_error("flat", "has no reflinks")
    snapshots.wait_error("third", "too little room")
    assert "SnapshotNotReady" in kit.hostfit("doctor", check=False).stdout
    for name in ("flat", "third", "kept"):
        snapshots.delete(name)
        snapshots.wait_gone(name)
    assert len(volumes(kit, SMALL)) == 1 and handle in kit.hostfit("doctor", check=False).stdout
    discard(lab, "big", "flat")

    # Its pod has waited all the while. The snapshot has XFS, whatever the class says.
    snapshots.adopt("again", handle)
    kit.wait_phase("early", "Succeeded")
    assert lab.logs("early") == "kept\n"
    snapshots.delete("again")
    discard(lab, "early", "copy")
    wait_nothing_left(kit, NODE)


@pytest.mark.skipif(not os.environ.get("CSI_SANITY"), reason="needs CSI_SANITY, the path of that program")
def test_csi_sanity(lab, kit, disks, tmp_path):
    # These call CreateVolume, although the driver says that it has no Controller service.
    needing_a_controller = [
        "NodeStageVolume should fail when no volume capability is provided",
        "NodeGetVolumeStats should fail when volume does not exist on the specified path",
        "NodeExpandVolume should fail when no volume path is provided",
        "NodeExpandVolume should work if node-expand is called after node-publish",
        "NodeUnpublishVolume should remove target path",
        "already mounted at a different target path",
    ]
    options = [f"--csi.endpoint={lab.node(NODE).seen_from_machine(SOCKET)}", "--ginkgo.no-color", "--ginkgo.v"]
    options += [f"--csi.mountdir={tmp_path}/target", f"--csi.stagingdir={tmp_path}/staging"]
    options += ["--ginkgo.focus=(Identity|Node) Service", f"--ginkgo.skip={'|'.join(needing_a_controller)}"]
    output = run(os.environ["CSI_SANITY"], *options).stdout
    print(output)
    assert "0 Failed" in output and " 0 Passed" not in output

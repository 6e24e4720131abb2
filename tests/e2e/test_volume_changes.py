"""Growing and cloning claims, and replacing a disk or a node."""

import json

import pytest

from hostfit.kube.status import timestamp
from tests.e2e.claims_kit import (
    ask_for,
    claim,
    clone,
    discard,
    listed,
    no_volumes_after,  # noqa: F401
    offer,
    offer_scratch,
    storage_class,
    user,
    volume_of,
    wait_capacity,
    wait_nothing_left,
)
from tests.e2e.database_kit import stateful_set
from tests.e2e.doctor_kit import wait_findings
from tests.e2e.kit import policy
from tests.e2e.monitoring_kit import scrape, total
from tests.e2e.scheduling import wait_refused
from tests.e2e.storage_kit import MI, mount_tmpfs, pool, storage, wait_disk
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware


def resize_error(lab, name):
    conditions = lab.get("pvc", name)["status"].get("conditions", [])
    return next((one["message"] for one in conditions if one["type"] == "ControllerResizeError"), "")


@pytest.mark.main_path
def test_a_raw_file_volume_grows_under_its_pod_as_far_as_the_disk_allows(lab, kit):
    offer(kit, "node-1", pool("sized", "File", mount_tmpfs(kit, "node-1", "/mnt/a", "200M"), capacity="100Mi"))
    raw = user("raw", "raw")
    main = raw["spec"]["containers"][0]
    main["volumeMounts"], main["volumeDevices"] = [], [{"name": "raw", "devicePath": "/dev/raw"}]
    lab.apply(claim("raw", "10Mi", "sized", volumeMode="Block"))
    kit.start(raw)
    kit.exec("raw", "echo kept | dd of=/dev/raw conv=fsync")

    stored = ask_for(lab, "raw", "130Mi")
    assert "/mnt/a is short of 30Mi. Ask for 100Mi or less" in wait_for("the refusal", lambda: resize_error(lab, "raw"))
    assert "short of 30Mi" in kit.wait_event(stored, "VolumeResizeFailed")["message"]
    assert listed(kit)["raw"]["health"] == "NotGrown"
    # Before 1.32 Kubernetes does not let a request go down, so there the disk gets the room instead.
    if lab.get("pvc", "raw")["status"].get("allocatedResourceStatuses"):
        ask_for(lab, "raw", f"{(size := 70)}Mi")
    else:
        offer(kit, "node-1", pool("sized", "File", "/mnt/a", capacity=f"{(size := 130) + 30}Mi"))
    wait_capacity(lab, "raw", f"{size}Mi")
    assert kit.exec("raw", "head -n 1 /dev/raw; blockdev --getsize64 /dev/raw").split() == ["kept", str(size * MI)]
    lab.apply(claim("late", "31Mi", "sized"), user("late", "late"))
    wait_refused(lab, "late", "needs 31Mi (/mnt/a has 30Mi)")
    discard(lab, "raw", "late")
    wait_nothing_left(kit)


def test_growth_and_new_claims_together_never_overfill_a_disk(lab, kit):
    offer_scratch(kit)
    lab.apply(*(claim(name, "1Gi") for name in "abc"), user("old", *"abc"))
    for name in "abc":
        wait_capacity(lab, name, "1Gi")
    for name in "abc":
        lab.apply(claim(f"new-{name}", "2Gi"), user(f"new-{name}", f"new-{name}"))
        ask_for(lab, name, "3Gi")
    wait_disk(kit, "node-1", "/mnt/scratch", free=2**30)

    def settled():
        sizes = [item["status"].get("capacity", {}).get("storage") for item in lab.list("pvc")]
        assert sum(int(size[0]) for size in sizes if size) == 9, sizes
        return all(
            size == "3Gi" or "short of 1Gi" in resize_error(lab, n) for n, size in zip("abc", sizes, strict=False)
        )

    wait_for("each claim's answer", settled)
    assert not [event for item in lab.list("pvc") for event in kit.events(item) if "cannot be made" in event["message"]]


def test_a_directory_past_its_claim_is_named_until_the_claim_is_raised(lab, kit):
    offer_scratch(kit)
    stored, *_ = lab.apply(claim("greedy", "4Mi"), claim("modest", "4Mi"))
    kit.start(user("both", "greedy", "modest", script="head -c 9000000 /dev/zero > /greedy/data; exec sleep 600"))
    assert "more than its 4Mi" in kit.wait_event(stored, "VolumeOverrun", 40)["message"]
    entries = listed(kit)
    assert (entries["greedy"]["health"], entries["modest"]["health"]) == ("Overrun", "Healthy")
    assert "default/greedy 8.5Mi/4Mi OVERRUN" in kit.hostfit("top", "node-1").stdout
    metrics = scrape(lab, kit.pods_of("disks")[0])
    assert total(metrics, "hostfit_volume_used_bytes", claim="default/greedy") == entries["greedy"]["used"] >= 9000000
    wait_findings(kit, VolumeOverrun="pvc/default/greedy")
    ask_for(lab, "greedy", "16Mi")
    wait_capacity(lab, "greedy", "16Mi")
    assert listed(kit)["greedy"]["health"] == "Healthy"


@pytest.mark.extra
def test_a_waiting_clone_gets_the_data_of_a_source_whose_claim_was_made_again(lab, kit):
    offer_scratch(kit)
    lab.apply(claim("data", "1Mi"))
    kit.run(user("writer", "data", script="echo kept > /data/file"))
    (copy,) = lab.apply(clone("copy", "1Mi", "data"))
    lab.delete("Pod", "writer")
    lab.delete("pvc", "data")
    # A claim of the same second counts as one that was applied with the clone.
    wait_for("the next second", lambda: timestamp() > copy["metadata"]["creationTimestamp"])
    lab.apply(claim("data", "1Mi"))
    assert kit.run(user("fresh", "data", script="ls /data")) == ""
    assert kit.run(user("reader", "copy", script="cat /copy/file")) == "kept\n"
    wait_for("the old volume to go", lambda: len(lab.list("pv")) == 2)


def test_a_disk_is_emptied_with_a_clone_as_the_guide_says(lab, kit):
    def with_disks(*paths, **fields):
        kit.ready(policy("disks", storagePools=[pool("fast", "Directory", *paths, **fields)]))

    for node, path in (("node-1", "/mnt/old"), ("node-1", "/mnt/new"), ("node-2", "/mnt/new")):
        mount_tmpfs(kit, node, path, "1G")
    with_disks("/mnt/old")
    database = stateful_set("db", user("db", "data"), "100Mi", "fast")
    lab.apply(storage_class("fast"), database, claim("spare", "1Mi", "fast"), user("spare", "spare", script="true"))
    kit.wait_phase("db-0", "Running")
    kit.exec("db-0", "echo kept > /data/file")
    kit.wait_phase("spare", "Succeeded")

    with_disks("/mnt/old", "/mnt/new", cordoned=[{"node": "node-1", "path": "/mnt/old/"}])
    wait_disk(kit, "node-1", "/mnt/old", reason="Cordoned")
    assert listed(kit)["data-db-0"]["health"] == "DiskCordoned"
    stored, _ = lab.apply(clone("moved", "100Mi", "data-db-0", "fast"), user("mover", "moved", script="true"))
    assert "a pod is using data-db-0" in kit.wait_event(stored, "WaitingForSource")["message"]
    assert lab.get("pvc", "moved")["status"]["phase"] == "Pending"
    lab.apply(clone("another", "100Mi", "data-db-0", "fast"))
    elsewhere = user("elsewhere", "another", node="node-2")
    answer = kit.hostfit("explain", "-f", "-", text=json.dumps(elsewhere), check=False).stdout
    assert "can only be made on its node, node-1" in answer

    lab.apply(clone("huge", "2Gi", "data-db-0", "fast"), user("huge", "huge"))
    wait_for("the doctor", lambda: "its source is on node-1, where" in kit.hostfit("doctor", check=False).stdout)
    discard(lab, "huge")

    # The waiting clone outlasts its scheduler.
    kit.restart_all("scheduler")
    lab.kubectl("scale", "statefulset/db", "--replicas=0")
    kit.wait_phase("mover", "Succeeded")
    with_disks("/mnt/new")
    wait_disk(kit, "node-1", "/mnt/old", reason="Removed")
    kit.restart_all("disks")
    assert listed(kit)["spare"]["health"] == "DiskRemoved"
    discard(lab, "mover", "data-db-0", "spare", "another")
    wait_for("the old claim to go", lambda: not lab.get("pvc", "data-db-0"))
    lab.apply(clone("data-db-0", "100Mi", "moved", "fast"))
    # The guide deletes it last. Too early is safe as well.
    copy = volume_of(lab, "moved")
    lab.delete("pvc", "moved")
    assert "is to be a clone of it" in kit.wait_event(copy, "VolumeFailedDelete")["message"]
    lab.kubectl("scale", "statefulset/db", "--replicas=1")
    kit.wait_phase("db-0", "Running")
    assert kit.exec("db-0", "cat /data/file") == "kept\n"
    assert volume_of(lab, "data-db-0")["spec"]["local"]["path"].startswith("/mnt/new/")
    wait_for("the old disk to leave the report", lambda: len(storage(kit, "node-1")["disks"]) == 1)
    assert lab.node("node-1").run("ls", "-A", "/mnt/old").stdout == ""


def test_a_node_is_released_only_once_it_is_gone_and_keeps_its_data(lab, kit):
    offer_scratch(kit)
    lab.apply(stateful_set("db", user("db", "data"), "100Mi", "scratch"))
    kit.wait_phase("db-0", "Running")
    kit.exec("db-0", "echo kept > /data/file")
    old, node = volume_of(lab, "data-db-0"), lab.node("node-1")
    offer_scratch(kit, "node-2")
    refused = kit.hostfit("release-node", "node-1", "--yes", check=False)
    assert refused.returncode == 1 and "may be alive" in refused.stderr and "data-db-0" in refused.stdout

    node.stop_kubelet()
    try:
        lab.delete("Node", "node-1")
        assert "was Ready there" in kit.hostfit("release-node", "node-1", "--yes", check=False).stderr
        # Kubernetes does this to the pods of a silent node, after most of a minute.
        for item in lab.list("Pod", field_selector="spec.nodeName=node-1"):
            unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
            lab.patch("Pod", item["metadata"]["name"], unready, item["metadata"]["namespace"], subresource="status")
        assert listed(kit)["data-db-0"]["health"] == "NodeLost"
        assert "without --yes" in kit.hostfit("release-node", "node-1", text="", check=False).stderr
        assert volume_of(lab, "data-db-0")["metadata"]["uid"] == old["metadata"]["uid"]
        assert "Released 1 claim" in kit.hostfit("release-node", "node-1", "--yes").stdout
        assert kit.wait_phase("db-0", "Running")["spec"]["nodeName"] == "node-2"
        assert kit.exec("db-0", "ls /data") == ""
    finally:
        node.start_kubelet()
    wait_for("the orphan", lambda: old["metadata"]["name"] in kit.hostfit("volumes", "node-1").stdout, 60)
    assert listed(kit, "node-1")["data-db-0"]["health"] == "Orphaned"
    assert node.run("cat", f"{old['spec']['local']['path']}/file").stdout == "kept\n"

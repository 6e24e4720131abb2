"""The real provisioner takes, restores and deletes snapshots, through crashes and lost replies."""

import asyncio
import random
import uuid

import pytest

from hostfit.api import kinds
from hostfit.api.names import CSI_DRIVER
from hostfit.api.snapshots import BEING_CREATED
from hostfit.extender.volumes import snapshotter
from tests.fakes.api_server import ApiServer, Fault
from tests.fakes.store import timestamp
from tests.unit.extender.volumes.cluster_kit import Extender, volume_name
from tests.unit.extender.volumes.snapshot_kit import SnapshotCluster


async def test_the_first_release_sees_no_order_of_a_csi_volume_or_a_snapshot(api, cluster):
    cluster.take("one")
    await cluster.settle()
    cluster.delete("one")
    api.delete(kinds.CLAIM, "default/data")
    await cluster.settle()
    specs = [change.new["spec"] for change in api.history if change.kind is kinds.TOPOLOGY_STATUS]
    assert {one["action"] for spec in specs for one in spec.get("moreVolumeOrders", ())} == {
        "Create",
        "Snapshot",
        "Delete",
    }
    assert not any(spec.get("volumeOrders") for spec in specs) and not cluster.disks.volumes


async def test_snapshots_never_overfill_a_disk_and_one_that_waits_gets_the_next_room(api, cluster):
    for name in "abc":
        cluster.take(name)
    await cluster.settle()
    assert [cluster.status(name).get("readyToUse") for name in "abc"] == [True, True, False]
    assert "too little room" in cluster.status("c")["error"]["message"] and not cluster.disks.overflows
    assert sorted(one["capacity"] for one in api.all(kinds.STORAGE_CAPACITY)) == ["1", "10"]
    assert BEING_CREATED not in api.get(kinds.SNAPSHOT_CONTENT, "a")["metadata"]["annotations"]
    quiet = api.version
    await cluster.settle(100)
    assert api.version == quiet
    cluster.delete("a")
    await cluster.settle()
    assert cluster.status("c")["readyToUse"] and "error" not in cluster.status("c")


async def test_a_failing_node_is_asked_ever_more_rarely(api, cluster, monkeypatch):
    monkeypatch.setattr(snapshotter, "timestamp", timestamp)
    cluster.take("one")
    for _ in range(1000):
        await asyncio.sleep(1)
        cluster.disks.read()
        for order in cluster.disks.due_orders():
            cluster.disks.fail(order)
        cluster.disks.report()
    assert 5 <= len(cluster.disks.failed) <= 9 and "I/O error" in cluster.status("one")["error"]["message"]


async def test_data_that_another_content_names_stays_until_that_goes_too(cluster):
    cluster.take("one")
    await cluster.settle()
    cluster.take("twin", "Retain", snapshotHandle=cluster.status("one")["snapshotHandle"])
    cluster.delete("one")
    await cluster.settle()
    assert cluster.status("twin")["readyToUse"] and "twin names it too" in cluster.events()
    cluster.delete("twin")
    await cluster.settle()
    assert not cluster.snapshots() and not cluster.api.all(kinds.SNAPSHOT_CONTENT)


@pytest.mark.parametrize("handle", ["nonsense", "{volume}@m@x", "snap-../..@m@x", f"snap-{uuid.UUID(int=1)}@m@x"])
async def test_a_made_up_handle_is_never_ready_and_deletes_nothing(cluster, handle):
    cluster.take("one", snapshotHandle=handle.format(volume=volume_name(cluster.claim("data"))))
    await cluster.settle()
    assert cluster.status("one")["readyToUse"] is False
    cluster.delete("one")
    await cluster.settle()
    assert len(cluster.disks.volumes) == 1 and not cluster.api.all(kinds.SNAPSHOT_CONTENT)


async def test_another_namespace_cannot_restore_a_snapshot_by_naming_its_content(api, cluster):
    cluster.take("one")
    await cluster.settle()
    status = {"boundVolumeSnapshotContentName": "one"}
    api.create(kinds.SNAPSHOT, {"metadata": {"name": "one", "namespace": "other"}, "status": status})
    await cluster.settle(1)
    cluster.restore("taken", "one", namespace="other")
    cluster.restore("own", "one")
    await cluster.settle()
    assert "volumeName" in cluster.claim("own")["spec"] and len(cluster.disks.volumes) == 3
    assert "is not bound to its VolumeSnapshotContent" in cluster.events()


async def test_a_second_persistent_volume_with_only_the_handle_keeps_the_data(api, cluster):
    (own,) = api.all(kinds.VOLUME)
    source = {"driver": CSI_DRIVER, "volumeHandle": own["metadata"]["name"]}
    spec = {"csi": source, "capacity": {"storage": "3"}, "nodeAffinity": own["spec"]["nodeAffinity"]}
    api.create(kinds.VOLUME, {"metadata": {"name": "rescue"}, "spec": spec})
    api.delete(kinds.CLAIM, "default/data")
    await cluster.settle()
    assert len(cluster.disks.volumes) == 1 and "rescue names its data too" in cluster.events()


async def test_a_content_that_goes_unprotected_while_it_is_being_taken_leaves_nothing(api, cluster):
    cluster.take("one")
    await asyncio.sleep(1)
    cluster.disks.read()
    api.delete(kinds.SNAPSHOT_CONTENT, "one")
    await asyncio.sleep(1)
    for _ in range(2):
        cluster.disks.carry_out(*cluster.disks.orders)
    await cluster.settle()
    assert not (cluster.snapshots() or cluster.orders("m"))


async def test_a_snapshot_that_is_being_deleted_is_never_ready_for_another_content(cluster):
    cluster.take("one")
    await cluster.settle()
    cluster.delete("one")
    await asyncio.sleep(1)
    cluster.take("late", snapshotHandle=cluster.status("one")["snapshotHandle"])
    await asyncio.sleep(9)
    await cluster.settle()
    assert not cluster.status("late")["readyToUse"] and not cluster.snapshots()


async def crash_at_random(api, seed):
    rng, cluster, processes = random.Random(seed), SnapshotCluster(api), []
    policies, was_ready, has_faults = {}, {}, True

    def restart():
        async def successor():
            await asyncio.sleep(1)
            await Extender(api, csi_namespace="ns").run()

        for process in processes[-1:]:
            process.cancel()
        processes.append(asyncio.create_task(successor()))

    def fault_for(request):
        if not has_faults or request.verb in ("list", "watch"):
            return Fault()
        if rng.random() < 0.1:
            restart()
        return Fault(delay=rng.choice([0, 0.5]), lose_reply=rng.random() < 0.2)

    def check(change):
        for content in api.all(kinds.SNAPSHOT_CONTENT):
            if content["status"].get("readyToUse"):
                name = content["status"]["snapshotHandle"].partition("@")[0]
                # The very same entry must stay, or the snapshot was taken a second time.
                first = was_ready.setdefault(content["metadata"]["name"], (name, cluster.disks.volumes.get(name)))[1]
                may_go = "deletionTimestamp" in content["metadata"] and content["spec"]["deletionPolicy"] == "Delete"
                if not may_go and (first is None or "cloning" in first or cluster.disks.volumes.get(name) is not first):
                    lost.add(name)

    def work():
        for order in cluster.disks.due_orders()[:1]:
            cluster.disks.carry_out(order)
            if rng.random() < 0.1:
                cluster.disks.fail(order)

    def take():
        name = f"snapshot-{len(policies)}"
        policies[name] = rng.choice(["Delete"] * 5 + ["Retain"])
        cluster.take(name, policies[name])

    def delete():
        for content in rng.sample(contents := api.all(kinds.SNAPSHOT_CONTENT), min(1, len(contents))):
            cluster.delete(content["metadata"]["name"])

    lost = set()
    restart()
    await cluster.settle()
    api.fault_for = fault_for
    api.listeners.append(check)
    steps = [cluster.disks.read, work, cluster.disks.report, cluster.step, cluster.disks.restart, take, delete]
    try:
        for step in rng.choices(steps, [8, 8, 8, 2, 1, 1, 1], k=150):
            step()
            await asyncio.sleep(rng.choice([0, 0.3, 1]))
        has_faults = False
        for content in api.all(kinds.SNAPSHOT_CONTENT):
            cluster.delete(content["metadata"]["name"])
        await cluster.settle(25)
    finally:
        processes[-1].cancel()
        await asyncio.gather(*processes, return_exceptions=True)
    retained = {name for content, (name, _) in was_ready.items() if policies[content] == "Retain"}
    assert (lost, cluster.snapshots()) == (set(), retained), f"seed {seed}"
    assert not (cluster.orders("m") or api.all(kinds.SNAPSHOT_CONTENT)), f"seed {seed}"
    return len(was_ready)


async def test_no_crash_leaks_doubles_or_loses_a_snapshot(network):
    assert sum([await crash_at_random(network.add(ApiServer()), seed) for seed in range(60)]) > 60


async def test_retain_takes_back_a_deletion_that_the_node_has_not_seen(api, cluster):
    cluster.take("one")
    await cluster.settle()
    cluster.delete("one")
    await asyncio.sleep(30)
    api.patch(kinds.SNAPSHOT_CONTENT, "one", {"spec": {"deletionPolicy": "Retain"}})
    await asyncio.sleep(30)
    await cluster.settle()
    assert (len(cluster.snapshots()), api.all(kinds.SNAPSHOT_CONTENT)) == (1, [])


@pytest.mark.parametrize("was_ordered", [False, True])
async def test_a_snapshot_that_was_never_taken_can_go_without_its_disk(api, cluster, was_ordered):
    def lose_disk():
        cluster.disks.disks, cluster.disks.volumes = "y", {}
        cluster.disks.carry_out = lambda order: cluster.disks.results.update({order["id"]: "the disk x is gone"})

    if not was_ordered:
        lose_disk()
        await cluster.settle()
    cluster.take("nightly")
    await asyncio.sleep(2)
    cluster.delete("nightly")
    await asyncio.sleep(2)
    lose_disk()
    await cluster.settle()
    if was_ordered:
        assert "the disk x is gone" in cluster.events()
        api.patch(kinds.SNAPSHOT_CONTENT, "nightly", {"spec": {"deletionPolicy": "Retain"}})
        await cluster.settle()
    assert (api.all(kinds.SNAPSHOT_CONTENT), cluster.orders("m")) == ([], [])

"""Which claims can be cloned, where to, and what is published when."""

import pytest
from msgspec.structs import replace

from hostfit.api.claims import PRE_RESIZE_CAPACITY, ClaimStatus, StorageAmount
from hostfit.api.disks import Action, CloneSource, Volume
from hostfit.api.pools import PoolType
from hostfit.core.provisioning.lifecycle import next_steps
from hostfit.core.provisioning.persistent_volume import persistent_volume
from hostfit.core.provisioning.reserve import reserve
from tests.unit.core.storage.kit import claim, disk, register_of, report, storage_class, volume

REFERENCE = {"namespace": "default", "name": "a", "uid": "a"}
LOCAL = {"path": "/dev/y/pvc-a", "fsType": "ext4"}
ORIGINAL = Volume(name="pvc-a", disk="y", path=LOCAL["path"], size=4, claim="default/a")
HALF = Volume(name="pvc-b", disk="y", path="/dev/y/pvc-b", size=4, claim="default/b", cloning="Copying")


def source(phase="Bound", **spec):
    return replace(claim("a", 3, volumeName="pvc-a"), status=ClaimStatus(StorageAmount(4))), volume(
        "pvc-a", 4, "n", "y", phase, **{"claimRef": REFERENCE, "local": LOCAL} | spec
    )


def clone(size=3, name="a", **spec):
    return claim("b", size, "n", dataSource={"kind": "PersistentVolumeClaim", "name": name}, **spec)


def node(*volumes, name="n", type=PoolType.LVM, free=6, **fields):
    spaces = disk("x", 10, 5, type), disk("y", 10, free, type)
    return report(name, *spaces, volumes={one.name: one for one in volumes or [ORIGINAL]}, **fields)


def reserved(wanted, *items, on="n"):
    return reserve(on, None, [wanted], register_of(*items, wanted), 0)


ORDER = reserved(clone(), node(), *source())[0].model_copy(update={"id": "1"})


def test_a_clone_is_as_large_as_its_source_and_on_its_disk_if_that_has_room():
    assert (ORDER.action, ORDER.disk, ORDER.size) == (Action.CLONE, "y", 4)
    assert ORDER.source == CloneSource(volume="pvc-a", disk="y", size=4)
    assert reserved(clone(), node(free=3), *source())[0].disk == "x"
    assert "can only be made on its node, n" in str(reserved(clone(), node(), node(name="m"), *source(), on="m"))


@pytest.mark.parametrize(
    ("wanted", "items", "cause"),
    [
        (clone(name="b"), source(), "is the claim itself"),
        (clone(), (), "its source a does not exist"),
        (clone(), source()[:1], "has no volume yet"),
        (clone(), source(claimRef=REFERENCE | {"uid": "another tenant's"}), "has no volume yet"),
        (clone(2), source(), "has 3, and a clone must ask for at least as much"),
        (clone(volumeMode="Block"), source(), "has volumeMode: Filesystem"),
        (clone(), source(local=LOCAL | {"fsType": "xfs"}), "has the filesystem xfs"),
        (clone(), (*source(), node(type=PoolType.DIRECTORY)), "is a block device"),
        (clone(), (*source(), node(HALF.model_copy(update={"name": "other"}))), "it is not on its disk"),
        (clone(dataSourceRef={"kind": "PersistentVolumeClaim", "name": "a", "namespace": "z"}), (), "namespace z"),
    ],
)
def test_a_clone_that_cannot_be_says_why(wanted, items, cause):
    assert cause in str(reserved(wanted, node(), *items))


def steps_with(facts, *items, now=0):
    return next_steps("n", facts.disks, register_of(facts, *items), now)


@pytest.mark.parametrize("results", [{}, {"1": None}])
def test_half_a_clone_is_neither_published_nor_timed_out(results):
    steps = steps_with(node(ORIGINAL, HALF, orders=(ORDER,), results=results), clone(), *source(), now=9999)
    assert (steps.orders, steps.to_publish, steps.to_hand_back) == ([ORDER], [], [])


def released(at):
    gone = source("Released")[1]
    return replace(gone, status=replace(gone.status, last_phase_transition_time=at))


def asked(at):
    return replace(clone(), metadata=replace(clone().metadata, creation_timestamp=at))


def deletes_its_source(facts, *items):
    return Action.DELETE in [one.action for one in steps_with(facts, *items).orders]


@pytest.mark.parametrize("results", [{}, {"1": "No space left on device"}, {"1": None}])
def test_a_deleted_source_stays_until_its_clone_has_a_persistent_volume(results):
    facts = node(ORIGINAL, HALF.model_copy(update={"cloning": None}), orders=(ORDER,), results=results)
    assert not deletes_its_source(facts, clone(), released("2"), claim("a", 3, uid="made again"))
    assert deletes_its_source(facts, clone(), released("2"), volume("pvc-b", 4, "n", "y"))


def test_a_deleted_source_serves_only_a_clone_that_was_asked_for_before():
    assert not deletes_its_source(node(), asked("1"), released("2"))
    assert reserved(asked("1"), node(), released("2"))[0].source.volume == "pvc-a"
    assert deletes_its_source(node(), asked("3"), released("2"))
    assert "does not exist" in str(reserved(asked("3"), node(), released("2")))


def test_a_clone_avoids_the_disk_that_has_just_failed_it():
    assert reserve("n", None, [clone()], register_of(node(), *source(), clone()), 0, {"y"})[0].disk == "x"


@pytest.mark.parametrize(("others", "wipes"), [((), True), ((volume("theirs", 4, "m", "wwid:1"),), None)])
def test_a_device_with_half_a_clone_is_wiped_unless_another_node_has_it(others, wipes):
    device = disk("wwid:1", 4, 0, PoolType.DEVICE, hardware=("wwid:1",))
    facts = report("n", device, orders=(ORDER.model_copy(update={"disk": device.id}),))
    (undo,) = steps_with(facts, report("m", device), *others).orders
    assert (undo.action, undo.published, undo.source) == (Action.UNDO, wipes, None)


def test_a_clone_stops_when_its_source_goes_to_another_namespace_and_rests_no_disk_for_others():
    moved = source(claimRef=REFERENCE | {"namespace": "other"})[1]
    assert (
        "another namespace" in steps_with(node(ORIGINAL, HALF, orders=(ORDER,)), clone(), moved).to_hand_back[0].cause
    )
    failed = steps_with(node(ORIGINAL, HALF, orders=(ORDER,), results={"1": "unreadable"}), clone(), *source())
    assert failed.to_hand_back[0][2:] == ((), ("y",))


def test_half_a_clone_whose_order_was_lost_is_taken_up_again_or_undone():
    facts = node(ORIGINAL, HALF)
    assert steps_with(facts, clone(), *source()).orders == []
    (again,) = reserved(clone(), facts, *source())
    assert (again.action, again.published) == (Action.CLONE, None)
    assert "does not exist" in str(reserved(clone(), facts))
    assert [(one.action, one.volume) for one in steps_with(facts).orders] == [(Action.UNDO, "pvc-b")]
    assert steps_with(replace(facts, disks=replace(facts.disks, is_current=False))).orders == []


@pytest.mark.parametrize(("size", "mark"), [(4, None), (8, "4")])
def test_a_larger_clone_has_its_filesystem_grown_and_xfs_ignores_its_uuid(size, mark):
    its_class, made = storage_class(parameters={"fsType": "xfs"}), HALF.model_copy(update={"size": size})
    manifest = persistent_volume(clone(), its_class, made, "n", "n", ORDER.source)
    assert manifest["metadata"]["annotations"].get(PRE_RESIZE_CAPACITY) == mark
    assert manifest["spec"]["mountOptions"] == ("nouuid",)

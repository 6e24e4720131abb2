"""What only the whole cluster shows: disks that several nodes reach, and data that several PersistentVolumes name."""

import itertools
import random

import pytest
from msgspec.structs import replace

from hostfit.api.claims import StorageAnnotations
from hostfit.api.disks import Action, DiskUse, Volume, VolumeOrder
from hostfit.api.pools import PoolType
from hostfit.core.provisioning.deletion import failed_deletions
from hostfit.core.provisioning.lifecycle import next_steps
from hostfit.core.provisioning.persistent_volume import why_unserved
from hostfit.core.provisioning.reserve import reserve
from hostfit.core.scheduling.fit import Obstacle
from hostfit.core.scheduling.score_cache import ScoreCache
from hostfit.core.storage.owners import shared_disks
from tests.unit.core.scheduling.kit import facts
from tests.unit.core.storage.kit import POOL, claim, disk, register_of, report, storage_class, volume
from tests.unit.disks.kit import name

SAN, MI = "wwid:naa.1", 2**20
PATH = f"/mnt/a/{name(1)}/volume"


def on(*values, key="kubernetes.io/hostname"):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}


def by_hand(*arguments, **spec):
    one = volume(*arguments, **spec)
    return replace(one, metadata=replace(one.metadata, annotations=StorageAnnotations()))


def fitting(register, one, *nodes):
    register.set_claim(None, one)
    found = ScoreCache(register.accounts).for_pod(facts("pod", "100m", claims=(one.metadata.key,)), nodes, register)
    return [node for node, answer in found.items() if not isinstance(answer, Obstacle)]


def steps_of(register, node="n"):
    return next_steps(node, register.accounts.disks(node), register, 0)


def standing(action, name, disk, **fields):
    return VolumeOrder(
        id=name, action=action, volume=f"pvc-{name}", disk=disk, size=1, claim=f"default/{name}", time=0, **fields
    )


@pytest.mark.parametrize(
    ("ids", "hardware", "is_shared"),
    [
        pytest.param((SAN, SAN), [(SAN,), (SAN,)], True, id="one device"),
        pytest.param((SAN, "vg"), [(SAN,), (f"{SAN}|vg",)], True, id="a device and a group on it"),
        pytest.param(("fs:/a", "fs:/b"), [(f"{SAN}|fs",), (f"{SAN}|fs|b",)], True, id="nested folders"),
        pytest.param((SAN, SAN), [None, (SAN,)], True, id="a report without hardware"),
        pytest.param(("vg", "vg"), [(f"{SAN}|vg",), ("wwid:naa.2|vg",)], False, id="clones"),
        pytest.param(("loop:/a", "loop:/a"), [("file:1",), ("file:2",)], False, id="a file on each node"),
        pytest.param(("vg", "vg"), [None, None], False, id="only a UUID"),
        pytest.param(("tmpfs:/a", "tmpfs:/a"), [None, None], False, id="no identity"),
        pytest.param((SAN, SAN), [(), ()], False, id="declared local"),
    ],
)
def test_a_shared_disk_is_one_nodes_while_it_has_a_volume_there(ids, hardware, is_shared):
    reports = [report(node, disk(id, 10, hardware=names)) for node, id, names in zip("nm", ids, hardware, strict=True)]
    assert bool(shared_disks({one.name: one.disks for one in reports})) == is_shared
    held = volume("pvc-a", 1, "n", ids[0])
    for items in itertools.permutations([*reports, held]):
        register = register_of(*items)
        assert fitting(register, claim("b", 1), "n", "m") == ["n"] + ["m"] * (not is_shared)
        register.set_volume(held, None)
        assert fitting(register, claim("b", 1), "n", "m") == ["n", "m"]


def test_who_yields_does_not_depend_on_how_it_came_about():
    def yielding(register):
        return {node: set(account.taken_disks or ()) for node, account in register.accounts.nodes.items()}

    parts, seen = [SAN, f"{SAN}|@1", f"{SAN}|@2", "wwid:naa.2"], 0
    for seed in range(50):
        chance, register, reports, volumes = random.Random(seed), register_of(), {}, {}
        for _ in range(30):
            node, part = chance.choice("klmn"), chance.choice(parts)
            if chance.random() < 0.5:
                spaces = [disk(one, 9, hardware=(one,)) for one in chance.sample(parts, 2)]
                orders = (standing("Create", node, part),) * chance.randrange(2)
                reports[node] = report(node, *spaces, orders=orders)
                register.accounts.set_report(node, reports[node])
            elif node in volumes:
                register.set_volume(volumes.pop(node), None)
            else:
                volumes[node] = volume(f"on-{node}", 1, node, part)
                register.set_volume(None, volumes[node])
            assert yielding(register) == yielding(register_of(*volumes.values(), *reports.values())), seed
            seen += any(yielding(register).values())
    assert seen > 500


def test_the_loop_device_of_a_node_that_is_gone_holds_up_no_other():
    loop = "loop:/disk.img"
    volumes = volume("pvc-a", 1, "gone", loop), volume("pvc-b", 1, "n", loop, "Released")
    register = register_of(report("n", disk(loop, 10, hardware=("file:1",))), *volumes)
    assert fitting(register, claim("c", 1), "n") and steps_of(register).orders


def test_a_device_that_moved_to_another_node_stays_its_volumes():
    register = register_of(report("m", disk(SAN, 10, hardware=(SAN,))), volume("pvc-a", 1, "gone", SAN))
    assert fitting(register, claim("b", 1), "m") == []


@pytest.mark.parametrize(("used", "is_same"), [(SAN, True), (f"{SAN}|@512", True), ("wwid:naa.2", False)])
def test_a_device_of_another_node_is_neither_made_a_volume_nor_wiped(used, is_same):
    reports = (
        report("n", disk(SAN, 9, hardware=(SAN,))),
        report("m", uses=(DiskUse(hardware=[used], resource_name="r"),)),
    )
    register = register_of(*reports, volume("pvc-a", 1, "n", SAN, "Released"))
    assert bool(fitting(register, claim("b", 1), "n")) == bool(steps_of(register).orders) == (not is_same)
    register.accounts.set_report("m", report("m"))
    assert fitting(register, claim("c", 1), "n") and steps_of(register).orders


def test_of_two_nodes_that_reserved_one_disk_at_once_only_one_publishes():
    def made(node):
        space = disk(SAN, 1, 0, PoolType.DEVICE, hardware=(SAN,))
        volumes = {f"pvc-{node}": Volume(name=f"pvc-{node}", disk=SAN, path="/", size=1, claim="")}
        return report(node, space, orders=(standing("Create", node, SAN),), results={node: None}, volumes=volumes)

    register = register_of(made("n"), made("m"), claim("n", 1, "n"), claim("m", 1, "m"))
    outcomes = [(len(steps.to_publish), len(steps.to_hand_back)) for steps in (steps_of(register, n) for n in "mn")]
    assert outcomes == [(1, 0), (0, 1)]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (by_hand("rescue", 1, "", "", local={"path": f"/{PATH}/sub/"}, **on("n")), "rescue names its data too"),
        (by_hand("rescue", 1, "", "", "Available", hostPath={"path": PATH}), "rescue names its data too"),
        (by_hand("rescue", 1, "", "", local={"path": PATH}, **on("m")), None),
        (volume("copy", 1, "n", SAN, local={"path": "/dev/sdb"}), "copy of n is on the same disk"),
        (volume("twin", 1, "m", SAN), "twin of m is on the same disk"),
        (volume("twin", 1, "m", SAN, "Released"), None),
    ],
)
def test_data_that_another_persistent_volume_names_is_kept(other, cause):
    reports = [report(node, disk(SAN, 1, hardware=(SAN,))) for node in "nm"]
    register = register_of(*reports, volume("pvc-a", 1, "n", SAN, "Released", local={"path": PATH}, **on("n")), other)
    assert [(order.action, order.path) for order in steps_of(register).orders] == [(Action.DELETE, PATH)] * (not cause)
    assert [text.endswith(cause) for _, text in failed_deletions(register)] == [True] * bool(cause)


def test_an_order_that_outlived_its_persistent_volume_yields_to_a_new_one():
    node = report("n", disk("x", 1), orders=(standing("Delete", "a", "x", path=PATH),))
    assert steps_of(register_of(node)).orders
    assert not steps_of(register_of(node, by_hand("rescue", 1, "", "", local={"path": PATH}))).orders


def test_an_edited_node_annotation_sends_no_order_to_that_node():
    register = register_of(report("n", disk("x", 1)), volume("pvc-a", 1, "n", "x", "Released", **on("m")))
    register.set_labels("n", {})
    assert not steps_of(register).orders and "node affinity" in failed_deletions(register)[0][1]


def test_an_order_of_a_later_release_stands_as_it_is_and_its_answer_deletes_nothing():
    later = standing("Migrate", "a", "x", destination="s")
    node = report("n", disk("x", 1), orders=(later,), results={"a": None})
    steps = steps_of(register_of(node, volume("pvc-a", 1, "n", "x", "Released")))
    assert (steps.orders, steps.wiped) == ([later], []) and later.to_json()["destination"] == "s"


@pytest.mark.parametrize(
    ("affinity", "expected"),
    [(on("m"), ["m"]), (on("host-n"), ["n"]), (on("a", key="rack"), ["n"]), (on("absent"), []), ({}, ["n", "m"])],
)
def test_a_free_volume_made_by_hand_opens_only_the_full_nodes_that_reach_it(affinity, expected):
    free = by_hand("free", 5, "", "", "Available", storageClassName="local", **affinity)
    register = register_of(*(report(node, disk("x", 1)) for node in "nm"), free)
    register.set_labels("n", {"kubernetes.io/hostname": "host-n", "rack": "a"})
    register.set_labels("m", {})
    assert fitting(register, claim("a", 5), "n", "m") == expected


@pytest.mark.parametrize(
    ("type", "mode", "size"), [("LVM", "Filesystem", 300), ("LVM", "Block", 100), ("Directory", "Filesystem", 100)]
)
def test_only_what_xfs_is_made_on_is_rounded_up_for_it(type, mode, size):
    xfs, small = storage_class(parameters={"pool": POOL, "fsType": "xfs"}), claim("a", "100Mi", volumeMode=mode)
    register = register_of(xfs, report("n", disk("x", 400 * MI, type=PoolType(type))))
    assert [order.size for order in reserve("n", None, [small], register, 0)] == [size * MI]


@pytest.mark.parametrize("size", ["1e1002", "1e999999999", "8Ei"])
def test_an_absurd_claim_is_refused_by_name(size):
    register = register_of(report("n", disk("x", 9)))
    assert "less than 8Ei" in str(reserve("n", None, [claim("a", size)], register, 0))


def test_a_claim_of_an_absent_pool_is_told_which_policy_governs():
    assert "here default." in why_unserved(register_of().need(claim("a", 1)), [], ["default"]).message

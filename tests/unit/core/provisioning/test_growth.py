"""Each step of a claim's growth."""

import msgspec
import pytest
from msgspec.structs import replace

from hostfit.api.claims import ClaimStatus
from hostfit.api.disks import Action, Volume, VolumeOrder
from hostfit.api.pools import PoolType
from hostfit.core.provisioning.growth import growths
from hostfit.core.provisioning.lifecycle import next_steps
from tests.unit.core.storage.kit import claim, disk, register_of, report, volume

ORDER = VolumeOrder(id="1", action=Action.GROW, volume="a", disk="x", size=6, claim="default/a", time=0)
WORKING, REFUSED, KUBELETS = "ControllerResizeInProgress", "ControllerResizeInfeasible", "NodeResizePending"


def bound(name="a", asked=6, has=2, capacity=2, path="/dev/x/a", mode="Filesystem", uid=None, **status):
    status = msgspec.convert({"capacity": {"storage": has}, **status}, ClaimStatus)
    reference = {"namespace": "default", "name": name, "uid": uid or name}
    return (
        replace(claim(name, asked, volumeName=name), status=status),
        volume(name, capacity, "n", "x", claimRef=reference, local={"path": path}, volumeMode=mode),
    )


def node(*, size=2, used=None, free=8, names="a", space=None, **fields):
    volumes = {name: Volume(name=name, disk="x", path="", size=size, used=used, claim="") for name in names}
    return report("n", space or disk("x", 10, free), volumes=volumes, **fields)


def steps(*items):
    return growths("n", register_of(*items), 0)


@pytest.mark.parametrize(
    ("facts", "objects", "expected"),
    [
        pytest.param(node(), bound(), (2, 6, WORKING, 6, None), id="ordered"),
        pytest.param(node(space=disk("x", 10, 8, unit=4)), bound(), (2, 6, WORKING, 8, None), id="whole extents"),
        pytest.param(node(size=6, orders=(ORDER,)), bound(), (2, 6, WORKING, None, None), id="not answered yet"),
        pytest.param(node(size=6, orders=(ORDER,), results={"1": None}), bound(), (2, 6, WORKING, None, 6), id="grown"),
        pytest.param(node(size=8), bound(capacity=8), (2, 8, KUBELETS, None, None), id="a filesystem to grow"),
        pytest.param(node(size=6), bound(capacity=6, mode="Block"), (6, None, "", None, None), id="a raw device"),
        pytest.param(node(size=6), bound(capacity=6, path="/mnt/a"), (6, None, "", None, None), id="a directory"),
        pytest.param(node(used=6, free=0), bound(), (2, 6, WORKING, 6, None), id="up to what it holds"),
        pytest.param(node(), bound(capacity=6), (2, 6, WORKING, 6, None), id="a capacity that was edited"),
        pytest.param(node(free=0, size=4), bound(capacity=4), (2, 4, KUBELETS, None, None), id="short, halfway"),
        pytest.param(
            node(space=disk("x", 10, 8, problem="it is cordoned", is_cordoned=True)),
            bound(),
            (2, 6, WORKING, 6, None),
            id="cordoned",
        ),
    ],
)
def test_the_next_step(facts, objects, expected):
    (step,) = steps(facts, *objects)
    assert (*step.progress[:3], step.order and step.order.size, step.capacity) == expected


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        (node(free=1), "/x is short of 3. Ask for 3 or less"),
        (node(used=9, space=disk("x", 5, 0)), "/x is short of 1. Ask for 5 or less"),
        (node(free=0), "/x is short of 4. Make room"),
        (node(space=disk("x", 2, 0, PoolType.DEVICE)), "it has the whole of /x"),
        (node(space=disk("x", 10, 0, problem="it is read-only")), "/x: it is read-only"),
        (node(names=""), "the volume is not on its disk"),
        (node(orders=(ORDER,), results={"1": "I/O error"}), "n cannot grow it: I/O error"),
    ],
)
def test_growth_that_cannot_be_says_why(facts, cause):
    (step,) = steps(facts, *bound())
    assert (step.order, step.progress.phase) == (None, REFUSED)
    assert cause in step.progress.conditions["ControllerResizeError"]


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param(bound(asked=2), id="nothing is asked"),
        pytest.param(bound(uid="another"), id="a claim that merely names the volume"),
        pytest.param(bound(conditions=[{"type": "Resizing"}]), id="a server that drops the newer fields"),
    ],
)
def test_nothing_is_written(objects):
    assert steps(node(orders=(ORDER,) if objects[0].status.conditions else ()), *objects) == []


def test_the_kubelets_phase_is_not_set_back():
    (first,) = steps(node(size=6), *bound(capacity=6))
    conditions = [{"type": type, "message": message} for type, message in first.progress.conditions.items()]
    started = {"allocatedResources": {"storage": 6}, "allocatedResourceStatuses": {"storage": "NodeResizeInProgress"}}
    assert steps(node(size=6), *bound(capacity=6, conditions=conditions, **started)) == []


def test_growth_takes_space_from_other_growth_and_from_new_claims():
    first, second = steps(node(names="ab", free=6), *bound("a"), *bound("b"))
    assert first.order.size == 6 and "short of 2" in second.progress.conditions["ControllerResizeError"]
    assert register_of(node(orders=(ORDER,))).accounts.outlook("n").spaces[0].free == 4


@pytest.mark.parametrize(
    ("size", "results", "objects", "stays"),
    [
        pytest.param(2, {}, (), True, id="unanswered, though its claim is gone"),
        pytest.param(2, {"1": "full"}, bound(), True, id="retried"),
        pytest.param(2, {"1": "full"}, bound(asked=3), False, id="lowered"),
        pytest.param(6, {"1": None}, bound(), True, id="not yet in the PersistentVolume"),
        pytest.param(6, {"1": None}, bound(capacity=6), False, id="done"),
    ],
)
def test_how_long_an_order_stays(size, results, objects, stays):
    facts = node(size=size, orders=(ORDER,), results=results)
    assert next_steps("n", facts.disks, register_of(facts, *objects), 0).orders == [ORDER] * stays


def test_an_order_that_nobody_answers_is_named_and_does_not_delay_the_deletion():
    facts, (its_claim, its_volume) = node(orders=(ORDER,)), bound()
    (step,) = growths("n", register_of(facts, its_claim, its_volume), 60)
    assert "has not answered" in step.progress.conditions["Resizing"]
    released = replace(its_volume, status=replace(its_volume.status, phase="Released"))
    assert [one.action for one in next_steps("n", facts.disks, register_of(facts, released), 0).orders] == [
        "Grow",
        "Delete",
    ]
    gone = node(names="", orders=(ORDER,))
    assert next_steps("n", gone.disks, register_of(gone), 0).orders == []

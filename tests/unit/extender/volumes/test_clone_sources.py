"""A clone gets the data that its source had, whatever happens to that claim while the clone waits."""

import asyncio

import pytest

from hostfit.api import kinds
from tests.fakes.store import timestamp
from tests.unit.extender.volumes.cluster_kit import volume_name


async def create(cluster, name, **options):
    claim = cluster.create_claim(name, 3, **options)
    cluster.api.patch(kinds.CLAIM, f"default/{name}", {"metadata": {"creationTimestamp": timestamp()}})
    await cluster.settle(2)
    return volume_name(claim)


async def delete_source(cluster, policy="Delete"):
    volume = volume_name(cluster.claim("data"))
    cluster.api.patch(kinds.VOLUME, volume, {"spec": {"persistentVolumeReclaimPolicy": policy}})
    cluster.api.delete(kinds.CLAIM, "default/data")
    cluster.api.patch(kinds.VOLUME, volume, {"status": {"phase": "Released", "lastPhaseTransitionTime": timestamp()}})
    await cluster.settle()
    return volume


async def source_of_clone(cluster):
    cluster.select("copy", "m")
    await cluster.settle()
    assert cluster.claim("copy")["spec"].get("volumeName")
    reports = (change.new for change in cluster.api.history if change.kind is kinds.TOPOLOGY_STATUS)
    orders = (order for report in reports for order in report["spec"].get("moreVolumeOrders", ()))
    (source,) = {order["source"]["volume"] for order in orders if order["action"] == "Clone"}
    return source


@pytest.mark.parametrize("policy", ["Delete", "Retain"])
@pytest.mark.parametrize("is_made_again", [False, True])
async def test_a_clone_is_of_the_volume_that_its_source_had_when_it_was_asked_for(cluster, policy, is_made_again):
    await create(cluster, "copy", source="data")
    old = await delete_source(cluster, policy)
    if is_made_again:
        await create(cluster, "data")
        cluster.select("data", "m")
        await cluster.settle()
    assert await source_of_clone(cluster) == old
    await cluster.settle()
    assert (old in cluster.disks.volumes) == (policy == "Retain")


async def test_a_later_clone_is_of_the_new_claim(cluster):
    await delete_source(cluster, "Retain")
    new = await create(cluster, "data")
    cluster.select("data", "m")
    await create(cluster, "copy", source="data")
    assert await source_of_clone(cluster) == new


async def test_a_clone_that_is_applied_with_its_source_is_of_that_claim(api, cluster):
    """As after `kubectl delete` and `kubectl apply` of one file, within a second."""
    old, now = volume_name(cluster.claim("data")), timestamp()
    api.delete(kinds.CLAIM, "default/data")
    api.patch(kinds.VOLUME, old, {"status": {"phase": "Released", "lastPhaseTransitionTime": now}})
    new = volume_name(cluster.create_claim("data", 3))
    cluster.create_claim("copy", 3, source="data")
    for name in ("data", "copy"):
        api.patch(kinds.CLAIM, f"default/{name}", {"metadata": {"creationTimestamp": now}})
    cluster.select("data", "m")
    await cluster.settle()
    assert await source_of_clone(cluster) == new


@pytest.mark.parametrize("is_being_copied", [False, True])
async def test_a_source_stays_while_the_clones_class_is_replaced(api, cluster, is_being_copied):
    await create(cluster, "copy", source="data")
    old = await delete_source(cluster)
    if is_being_copied:
        cluster.select("copy", "m")
        await cluster.settle(1)
        await asyncio.sleep(1)
        assert any(volume.get("cloning") for volume in cluster.disks.volumes.values())
    storage_class = api.get(kinds.STORAGE_CLASS, "local")
    api.delete(kinds.STORAGE_CLASS, "local")
    await cluster.settle(15)
    api.create(kinds.STORAGE_CLASS, storage_class | {"metadata": {"name": "local"}})
    assert await source_of_clone(cluster) == old

"""A bind never overcommits a NUMA zone, whatever races with it and whatever happens to its request."""

import asyncio
import time

import pytest

from hostfit.api import kinds, names
from hostfit.extender.binder import Binder, Refused
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.wire import BindArgs
from hostfit.kube.client import REQUEST_SECONDS
from hostfit.kube.errors import ApiError
from tests.fakes.api_server import Fault
from tests.fakes.clock import seconds_until, settle
from tests.fakes.network import client_of
from tests.unit.core.admission.kit import container
from tests.unit.extender.manifests_kit import pod_manifest, topology_status, zone


class Scheduler:
    """Calls bind as kube-scheduler does. Here a pod's UID is its name."""

    def __init__(self, api, start):
        self.api = api
        watches = ExtenderInformers(client_of(api))
        self.binder = Binder(watches)
        for informer in watches.informers:
            start(informer.run())

    async def bind(self, name, node="n"):
        await self.binder.bind(BindArgs(pod_name=name, pod_namespace="default", node=node, pod_uid=name))

    async def has_capacity_for(self, name):
        """Whether the pod can be bound to n, which it then is."""
        try:
            await self.bind(name)
        except Refused as refusal:
            assert "cpu" in str(refusal).lower()
            return False
        return True

    def node_of(self, name):
        return self.api.get(kinds.POD, f"default/{name}")["spec"].get("nodeName")


@pytest.fixture
async def scheduler(api, start):
    """The nodes m and n each have capacity for one of the pods a and b."""
    for node in "mn":
        api.create(kinds.TOPOLOGY_STATUS, topology_status(node))
    for name in "ab":
        api.create(kinds.POD, pod_manifest(name, 5, uid=name))
    scheduler = Scheduler(api, start)
    await settle()
    return scheduler


async def fail_bind(scheduler, name, fault):
    scheduler.api.inject(fault, times=1, subresource="binding")
    with pytest.raises(ApiError):
        await scheduler.bind(name)


async def test_a_bound_pod_has_its_node_and_its_predicted_zone(api, scheduler):
    await scheduler.bind("a")
    assert scheduler.node_of("a") == "n"
    assert api.get(kinds.POD, "default/a")["metadata"]["annotations"] == {names.PREDICTED_ZONES: "main=0"}


async def test_one_of_two_binds_that_race_for_a_zone_wins(api, scheduler):
    api.inject(Fault(delay=1), subresource="binding")
    assert await asyncio.gather(*map(scheduler.has_capacity_for, "ab")) == [True, False]
    assert len(api.received(subresource="binding")) == 1


async def test_a_slow_bind_does_not_hold_up_another_that_fits(api, scheduler, start):
    api.create(kinds.POD, pod_manifest("small", 3, uid="small"))
    api.inject(Fault(delay=10), name="a", subresource="binding")
    start(scheduler.bind("a"))
    await settle()
    await scheduler.bind("small")
    assert (scheduler.node_of("a"), scheduler.node_of("small")) == (None, "n")


async def test_a_pod_is_not_bound_by_two_calls_at_once(api, scheduler, start):
    api.inject(Fault(delay=1), subresource="binding")
    first = start(scheduler.bind("a"))
    await settle()
    with pytest.raises(Refused, match="another call"):
        await scheduler.bind("a", "m")
    await first
    assert scheduler.node_of("a") == "n"


async def test_a_bound_pod_counts_before_the_watch_shows_it_and_until_the_node_reports_it(api, scheduler):
    api.pause_watches(kinds.POD)
    await scheduler.bind("a")
    assert not await scheduler.has_capacity_for("b")

    api.resume_watches(kinds.POD)
    await asyncio.sleep(2 * REQUEST_SECONDS)
    assert not await scheduler.has_capacity_for("b")


async def test_a_bind_that_the_api_server_refuses_frees_the_zone_at_once(scheduler):
    await fail_bind(scheduler, "a", Fault(status=403))
    assert await scheduler.has_capacity_for("b")


async def test_a_bind_whose_reply_is_lost_keeps_the_zone(api, scheduler):
    api.pause_watches(kinds.POD)
    await fail_bind(scheduler, "a", Fault(lose_reply=True))
    assert scheduler.node_of("a") == "n"
    assert not await scheduler.has_capacity_for("b")
    with pytest.raises(Refused, match="may still go through"):
        await scheduler.bind("a", "m")

    # The retry conflicts with the first write, which must not be taken for a failure of both.
    with pytest.raises(ApiError, match="409"):
        await scheduler.bind("a")
    assert not await scheduler.has_capacity_for("b")

    api.resume_watches(kinds.POD)
    await asyncio.sleep(2 * REQUEST_SECONDS)
    assert not await scheduler.has_capacity_for("b")


async def test_a_bind_that_lands_after_its_timeout_still_finds_its_zone(scheduler):
    await fail_bind(scheduler, "a", Fault(delay=1.5 * REQUEST_SECONDS))
    assert scheduler.node_of("a") is None
    assert not await scheduler.has_capacity_for("b")
    await asyncio.sleep(REQUEST_SECONDS)
    assert scheduler.node_of("a") == "n"


@pytest.mark.parametrize("status", [0, 500])
async def test_a_bind_that_never_lands_frees_the_zone_after_a_timeout(scheduler, status):
    await fail_bind(scheduler, "a", Fault(status=status))
    await asyncio.sleep(REQUEST_SECONDS - 1)
    assert not await scheduler.has_capacity_for("b")
    await asyncio.sleep(2)
    assert await scheduler.has_capacity_for("b")


async def test_a_doubtful_reservation_does_not_expire_while_a_watch_is_broken(api, scheduler):
    api.pause_watches(kinds.POD)
    await fail_bind(scheduler, "a", Fault(lose_reply=True))
    outage = api.inject(Fault(status=0), verb="watch", kind=kinds.POD)
    api.break_watches()
    await asyncio.sleep(REQUEST_SECONDS + 1)
    with pytest.raises(Refused, match="watch of pods is broken"):
        await scheduler.bind("b")

    # The watch is open again, and has yet to deliver the bound pod.
    outage.times = 0
    await asyncio.sleep(6)
    assert not await scheduler.has_capacity_for("b")


async def test_nothing_is_bound_before_the_caches_are_in_sync(api, start):
    api.create(kinds.TOPOLOGY_STATUS, topology_status("n"))
    api.create(kinds.POD, pod_manifest("a", 5, uid="a"))
    api.inject(Fault(delay=10), verb="list", kind=kinds.POD)
    scheduler = Scheduler(api, start)
    await settle()
    with pytest.raises(Refused, match="not in sync"):
        await scheduler.bind("a")


async def test_a_restarted_extender_counts_the_pods_that_its_predecessor_bound(api, scheduler, start):
    await scheduler.bind("a")
    successor = Scheduler(api, start)
    await settle()
    assert not await successor.has_capacity_for("b")


async def test_a_pod_that_the_watch_has_yet_to_show_is_read_from_the_api_server(api, scheduler):
    api.pause_watches(kinds.POD)
    api.create(kinds.POD, pod_manifest("new", 5, uid="new"))
    await scheduler.bind("new")
    assert scheduler.node_of("new") == "n"


@pytest.mark.parametrize(("is_seen", "error"), [(True, Refused), (False, ApiError)])
async def test_a_new_pod_of_the_same_name_is_not_bound_in_place_of_the_old(api, scheduler, is_seen, error):
    if not is_seen:
        api.pause_watches(kinds.POD)
    api.delete(kinds.POD, "default/a")
    api.create(kinds.POD, pod_manifest("a", 8, uid="another"))
    await settle()
    with pytest.raises(error):
        await scheduler.bind("a")
    assert scheduler.node_of("a") is None
    assert await scheduler.has_capacity_for("b")


@pytest.fixture
async def unsettled(api, scheduler):
    """Two small pods are on their way to n, and one is deleted, so the CPUs of the other are unknown."""
    for name in ("gone", "small"):
        api.create(kinds.POD, pod_manifest(name, 1, uid=name))
        await scheduler.bind(name)
    api.delete(kinds.POD, "default/gone")
    await settle()


@pytest.mark.usefixtures("unsettled")
async def test_a_bind_waits_for_the_report_of_an_unsettled_node(api, scheduler, start):
    binding = start(scheduler.bind("a"))
    await asyncio.sleep(1)
    assert not binding.done()

    small = {"namespace": "default", "name": "small", "uid": "small", "cpus": "0"}
    api.patch(kinds.TOPOLOGY_STATUS, "n", {"status": {"zones": [zone(0, free=7)], "pods": [small]}})
    await settle()
    assert scheduler.node_of("a") == "n"


@pytest.mark.usefixtures("unsettled")
async def test_a_bind_gives_up_on_a_node_that_does_not_report(scheduler):
    started = time.monotonic()
    with pytest.raises(Refused, match="waiting for the node to report"):
        await scheduler.bind("a")
    assert time.monotonic() - started == pytest.approx(2)


@pytest.fixture
async def candidate(api, scheduler):
    """The bind call for another cluster's candidate pod, once the extender has reserved n for it."""
    api.create(kinds.POD, pod_manifest("candidate", 5, uid="candidate", annotations={names.HOLD: "true"}))
    binding = asyncio.create_task(scheduler.bind("candidate"))
    await settle()
    [held] = api.get(kinds.POD, "default/candidate")["status"]["conditions"]
    assert (held["reason"], held["message"]) == (names.HELD, "n")
    yield binding
    binding.cancel()


async def test_a_candidate_keeps_its_zone_and_is_bound_only_once_it_is_released(api, scheduler, candidate):
    await asyncio.sleep(5)
    assert scheduler.node_of("candidate") is None
    assert not await scheduler.has_capacity_for("a")

    api.patch(kinds.POD, "default/candidate", {"metadata": {"annotations": {names.HOLD: None}}})
    await candidate
    assert scheduler.node_of("candidate") == "n"


@pytest.mark.parametrize(("is_deleted", "seconds"), [(True, 0), (False, 10)])
async def test_a_candidate_that_is_not_released_gives_up_its_zone(api, scheduler, candidate, is_deleted, seconds):
    if is_deleted:
        api.delete(kinds.POD, "default/candidate")
    assert await seconds_until(candidate.done) == pytest.approx(seconds, abs=0.1)
    assert isinstance(candidate.exception(), Refused)
    assert await scheduler.has_capacity_for("a")


@pytest.mark.parametrize("holder_leaves", [True, False])
async def test_a_pod_that_a_deletion_would_harm_is_bound_only_once_its_node_is_quiet(api, scheduler, holder_leaves):
    """With the holder gone, the first init container fits zone 0, and ties the second one to it."""
    tied = pod_manifest("tied", 1, uid="tied")
    tied["spec"]["initContainers"] = [container("first", 2), container("second", 5)]
    holder = pod_manifest("holder", 3, uid="holder")
    api.create(kinds.POD, tied)
    api.create(kinds.POD, holder | {"spec": holder["spec"] | {"nodeName": "n"}})
    included = [{"namespace": "default", "name": "holder", "uid": "holder", "cpus": "0-2"}]
    api.patch(kinds.TOPOLOGY_STATUS, "n", {"status": {"zones": [zone(0, 0), zone(1)], "pods": included}})
    await settle()
    binding = asyncio.create_task(scheduler.bind("tied"))
    await asyncio.sleep(0.1)
    if holder_leaves:
        api.delete(kinds.POD, "default/holder")
    await asyncio.gather(binding, return_exceptions=True)
    assert scheduler.node_of("tied") == (None if holder_leaves else "n")

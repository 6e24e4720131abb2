"""What the extender does for a pod that fits none of the nodes that it was offered."""

import asyncio

import msgspec
import pytest

from hostfit.api import kinds, names
from hostfit.api.builtin import Pod
from hostfit.core.scheduling.fit import YIELDING
from hostfit.core.scheduling.score_cache import ENOUGH_FOR_ANY, ScoreCache
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.requeue import Requeuer
from hostfit.extender.search import MOST_TRIES, STALE_SECONDS, Search
from hostfit.extender.verbs import NOT_OFFERED, Verbs
from hostfit.extender.wire import Args, MetaPod, MetaVictims, PreemptionArgs
from hostfit.extender.zone_preemption import SPARED_SECONDS
from tests.fakes.api_server import Fault
from tests.fakes.clock import settle
from tests.fakes.network import client_of
from tests.unit.extender.manifests_kit import ZONE_CPUS, pod_manifest, topology_status, zone

SAMPLE = [f"full-{number}" for number in range(100)]


class Cluster:
    """Plays kube-scheduler, the kubelets and the agents. A pod's UID is its name."""

    def __init__(self, api, start):
        self.api, self._start, self._tasks, self._zones = api, start, [], {}

    async def start_extender(self):
        for task in self._tasks:
            task.cancel()
        informers = ExtenderInformers(client_of(self.api))
        answers = ScoreCache(informers.accounts)
        requeuer = Requeuer(informers, answers)
        search = Search(informers, answers, requeuer)
        self.verbs = Verbs(informers, answers, requeuer, search)
        self._tasks = [self._start(part.run()) for part in (*informers.informers, requeuer.queue, search.queue)]
        await settle()

    def add_node(self, node, *zones, labels=None, taints=()):
        """Each zone maps the names of its pods to their CPUs and priority."""
        status = {"allocatable": {"cpu": "99", "memory": "99Gi", "pods": "110"}}
        metadata = {"name": node, "labels": labels or {}}
        self.api.create(kinds.NODE, {"metadata": metadata, "spec": {"taints": taints}, "status": status})
        self.api.create(kinds.TOPOLOGY_STATUS, topology_status(node))
        self._zones[node] = zones
        for name, (cpus, priority) in (item for pods in zones for item in pods.items()):
            self.add_pod(name, cpus, priority, nodeName=node)
        self._report(node)

    def add_full_nodes(self):
        for node in SAMPLE:
            self.add_node(node, {f"on-{node}": (8, 9)})

    def add_pod(self, name, cpus, priority=0, **spec):
        manifest = pod_manifest(name, cpus, uid=name, labels={"app": name})
        self.api.create(kinds.POD, manifest | {"spec": manifest["spec"] | {"priority": priority, **spec}})

    async def end(self, name):
        node = self.api.delete(kinds.POD, f"default/{name}")["spec"]["nodeName"]
        for pods in self._zones[node]:
            pods.pop(name, None)
        self._report(node)
        await asyncio.sleep(1)

    def _report(self, node):
        zones, included = [], []
        for id, pods in enumerate(self._zones[node]):
            first = id * ZONE_CPUS
            for name, (cpus, _) in pods.items():
                included.append(
                    {"namespace": "default", "name": name, "uid": name, "cpus": f"{first}-{first + cpus - 1}"}
                )
                first += cpus
            zones.append(zone(id, (id + 1) * ZONE_CPUS - first))
        self.api.patch(kinds.TOPOLOGY_STATUS, node, {"status": {"zones": zones, "pods": included}})

    def pod(self, name):
        return self.api.get(kinds.POD, f"default/{name}")

    def filter(self, name, nodes):
        return self.verbs.filter(Args(msgspec.convert(self.pod(name), Pod), node_names=list(nodes)))

    async def cycle(self, name, nodes, passes=(), victims=None):
        """Returns the nodes that fit, or else those on which kube-scheduler may evict its own `victims`.

        A nominated node is offered first, if it is among `nodes` or `passes`.
        """
        await settle()
        nominated = self.nominated(name)
        for offered in [[nominated]] * (nominated in (*nodes, *passes)) + [nodes]:
            if passed := self.filter(name, offered).node_names:
                return passed
        proposed = {node: MetaVictims([MetaPod(uid)]) for node, uid in (victims or {}).items()}
        call = PreemptionArgs(msgspec.convert(self.pod(name), Pod), node_name_to_meta_victims=proposed)
        kept = list(self.verbs.preempt(call).node_name_to_meta_victims) if proposed else []
        self.api.patch(kinds.POD, f"default/{name}", {"status": {"nominatedNodeName": kept[0] if kept else None}})
        await asyncio.sleep(2)
        return kept

    def nominated(self, name):
        return self.pod(name)["status"].get("nominatedNodeName")

    async def was_woken(self, name):
        """Since it was last asked."""
        await asyncio.sleep(1)
        woken = names.RETRY_ANNOTATION in self.pod(name)["metadata"].get("annotations", {})
        self.api.patch(kinds.POD, f"default/{name}", {"metadata": {"annotations": None}})
        return woken

    @property
    def evicted(self):
        return sorted(
            pod["metadata"]["name"] for pod in self.api.all(kinds.POD) if "deletionTimestamp" in pod["metadata"]
        )

    def events(self, reason):
        return {
            one["involvedObject"]["name"]: one["message"]
            for one in self.api.all(kinds.EVENT)
            if one["reason"] == reason
        }


@pytest.fixture
async def cluster(api, start):
    """For `urgent`, evicting a and b is best, then c, and then d."""
    cluster = Cluster(api, start)
    cluster.add_node("m", {"a": (4, 1), "b": (4, 1)}, {"top": (5, 9)})
    cluster.add_node("n", {"c": (5, 2)}, {"d": (5, 3)})
    cluster.add_pod("urgent", 6, 9)
    await cluster.start_extender()
    return cluster


async def test_the_freed_zone_is_kept_for_the_preemptor_and_nobody_else_is_evicted_meanwhile(cluster):
    await cluster.cycle("urgent", "mn")
    assert cluster.evicted == ["a", "b"] and cluster.nominated("urgent") == "m"
    assert "default/urgent (priority 9)" in cluster.events("Preempted")["b"]
    assert "default/a (priority 1), default/b" in cluster.events("Preempting")["urgent"]
    assert cluster.pod("a")["status"]["conditions"][0]["reason"] == "PreemptionByScheduler"

    cluster.add_pod("replacement", 4, 1)
    await cluster.end("a")
    assert await cluster.cycle("urgent", "mn", victims={"n": "c"}) == []
    assert cluster.filter("replacement", "m").failed_nodes == {"m": YIELDING.summary}
    await cluster.end("b")
    assert await cluster.was_woken("urgent") and not cluster.filter("replacement", "m").node_names
    assert await cluster.cycle("urgent", "mn") == ["m"] and cluster.evicted == []


@pytest.mark.parametrize("left", ["ab", "b", ""])
async def test_an_extender_that_takes_over_evicts_the_same_victims_and_keeps_their_zone(api, cluster, left):
    def hang(change):
        if (
            change.kind is kinds.POD
            and change.new["metadata"]["name"] == ("urgent" if left == "ab" else "a")
            and (change.new["status"].get("conditions") and not faults)
        ):
            faults.append(api.inject(Fault(status=0), subresource="eviction"))

    faults = []
    api.listeners.append(hang if left else lambda _: None)
    await cluster.cycle("urgent", "mn")
    assert cluster.evicted == sorted({"a", "b"} - set(left))
    # These would be the better victims by now.
    cluster.add_node("o", {"e": (5, 0)})
    cluster.add_pod("replacement", 4, 1)
    api.patch(kinds.POD, "default/urgent", {"status": {"nominatedNodeName": None}})
    await cluster.start_extender()
    for fault in faults:
        fault.times = 0
    assert cluster.filter("replacement", "m").failed_nodes == {"m": YIELDING.summary}
    await cluster.cycle("urgent", "mno")
    assert cluster.evicted == ["a", "b"] and cluster.events("Preempted").keys() == {"a", "b"}


async def test_two_preemptors_count_on_different_zones(cluster):
    cluster.add_pod("second", 6, 9)
    cluster.api.pause_watches(kinds.TOPOLOGY_STATUS)
    await asyncio.gather(cluster.cycle("urgent", "mn"), cluster.cycle("second", "mn"))
    assert cluster.evicted == ["a", "b", "c"] and cluster.nominated("second") == "n"


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"preemptionPolicy": "Never"}},
        {"spec": {"priority": 1}},
        {"metadata": {"labels": {names.SOURCE_LABEL: "x"}}},
    ],
)
async def test_a_pod_that_may_not_preempt_evicts_nobody(api, cluster, change):
    api.patch(kinds.POD, "default/urgent", change)
    await cluster.cycle("urgent", "mn")
    assert cluster.evicted == [] and api.received(verb="patch") == []


async def test_a_pod_is_woken_when_zone_preemption_is_turned_on(api, cluster):
    api.patch(kinds.TOPOLOGY_STATUS, "n", {"spec": {"scheduling": {"zonePreemption": False}}})
    await cluster.cycle("urgent", "n")
    assert cluster.evicted == [] and not await cluster.was_woken("urgent")
    api.patch(kinds.TOPOLOGY_STATUS, "n", {"spec": {"scheduling": None}})
    assert await cluster.was_woken("urgent")


async def test_a_pod_waits_for_a_budget_and_is_woken_when_that_allows_a_disruption(api, cluster):
    spec = {"selector": {"matchLabels": {"app": "b"}}}
    api.create(kinds.DISRUPTION_BUDGET, {"metadata": {"name": "b", "namespace": "default"}, "spec": spec})
    await cluster.cycle("urgent", "m")
    assert cluster.evicted == []
    api.patch(kinds.DISRUPTION_BUDGET, "default/b", {"status": {"disruptionsAllowed": 1}})
    assert await cluster.was_woken("urgent")


@pytest.mark.parametrize("status", [403, 429, 500])
async def test_nobody_is_evicted_in_vain_if_one_victim_may_not_go(api, cluster, status):
    api.inject(Fault(status=status), name="b", subresource="eviction")
    await cluster.cycle("urgent", "mn")
    assert cluster.evicted == ["c"] and "default/b" in cluster.events("PreemptionRefused")["urgent"]


async def test_a_victim_that_was_refused_is_asked_for_again(api, cluster):
    api.inject(Fault(status=429), times=1, name="b", subresource="eviction")
    await cluster.cycle("urgent", "m")
    await asyncio.sleep(SPARED_SECONDS)
    assert cluster.evicted == [] and await cluster.was_woken("urgent")
    await cluster.cycle("urgent", "m")
    assert cluster.evicted == ["a", "b"]


async def test_a_preemptor_that_is_deleted_frees_its_node(api, cluster):
    cluster.add_pod("small", 1)
    await cluster.cycle("urgent", "mn")
    assert not cluster.filter("small", "m").node_names
    api.delete(kinds.POD, "default/urgent")
    assert await cluster.was_woken("small") and cluster.filter("small", "m").node_names


async def test_a_victim_that_never_ends_does_not_hold_the_preemptor_for_ever(cluster):
    await cluster.cycle("urgent", "mn")
    await asyncio.sleep(290)
    await cluster.cycle("urgent", "mn")
    assert cluster.evicted == ["a", "b"]
    await asyncio.sleep(15)
    assert await cluster.was_woken("urgent")
    await cluster.cycle("urgent", "mn")
    assert cluster.evicted == ["a", "b", "c"]


@pytest.mark.parametrize(("priority", "evicted", "by_stock"), [(0, [], ["o"]), (5, ["a", "b"], [])])
async def test_the_better_of_our_victims_and_kube_schedulers_own_are_evicted(cluster, priority, evicted, by_stock):
    cluster.add_node("o", {"e": (8, priority)})
    assert await cluster.cycle("urgent", "mn", victims={"o": "e"}) == []
    assert await cluster.was_woken("urgent") == bool(by_stock)
    assert await cluster.cycle("urgent", "mn", victims={"o": "e"}) == by_stock
    assert cluster.evicted == evicted


async def test_a_node_outside_the_sample_is_nominated_instead_of_evicting_anybody(api, cluster):
    cluster.add_full_nodes()
    cluster.add_node("tainted", {}, labels={"pool": "a"}, taints=[{"key": "k", "effect": "NoSchedule"}])
    cluster.add_node("unselected", {})
    cluster.add_node("wanted", {}, labels={"pool": "a"})
    api.patch(kinds.POD, "default/urgent", {"spec": {"nodeSelector": {"pool": "a"}}})
    assert await cluster.cycle("urgent", [*SAMPLE, "m"], victims={"n": "c"}) == []
    assert await cluster.was_woken("urgent") and cluster.nominated("urgent") == "wanted"
    assert await cluster.cycle("urgent", SAMPLE, passes=["wanted"]) == ["wanted"] and cluster.evicted == []


async def test_a_pod_is_woken_when_a_node_outside_its_sample_frees_a_zone(cluster):
    cluster.add_full_nodes()
    cluster.add_pod("plain", 6)
    await cluster.cycle("plain", SAMPLE)
    assert not await cluster.was_woken("plain")
    await cluster.end("c")
    assert await cluster.was_woken("plain")
    await cluster.cycle("plain", SAMPLE)
    assert cluster.nominated("plain") == "n"


async def test_victims_outside_the_sample_go_only_once_kube_scheduler_has_passed_their_node(cluster):
    cluster.add_full_nodes()
    await cluster.cycle("urgent", SAMPLE)
    assert (cluster.evicted, cluster.nominated("urgent")) == ([], "m")
    await cluster.cycle("urgent", SAMPLE)
    assert (cluster.evicted, cluster.nominated("urgent")) == ([], "n")
    await cluster.cycle("urgent", SAMPLE, passes="n")
    assert cluster.evicted == ["c"]


async def test_nodes_that_kube_scheduler_refuses_are_tried_once_each_and_only_so_many(cluster):
    cluster.add_full_nodes()
    cluster.add_pod("plain", 6)
    for number in range(2 * MOST_TRIES):
        cluster.add_node(f"free-{number}", {})
    tried = []
    for _ in range(MOST_TRIES + 1):
        await cluster.cycle("plain", SAMPLE)
        tried.append(cluster.nominated("plain"))
    assert len(set(tried)) == len(tried) and tried[-1] is None
    assert cluster.pod("plain")["status"]["conditions"] == []


async def test_a_nomination_that_kube_scheduler_never_tries_is_withdrawn(cluster):
    cluster.add_full_nodes()
    cluster.add_node("free", {})
    await cluster.cycle("urgent", SAMPLE)
    assert cluster.nominated("urgent") == "free"
    await asyncio.sleep(STALE_SECONDS)
    assert cluster.nominated("urgent") is None


async def test_filter_stops_once_enough_nodes_fit_unless_the_pod_has_preferences(cluster):
    nodes = [f"free-{number}" for number in range(100)]
    for node in nodes:
        cluster.add_node(node, {})
    cluster.add_pod("spread", 1, topologySpreadConstraints=[{"whenUnsatisfiable": "ScheduleAnyway"}])
    await settle()
    replies = [cluster.filter("urgent", [*nodes, "m"]) for _ in range(50)]
    assert all(ENOUGH_FOR_ANY <= len(reply.node_names) < 2 * ENOUGH_FOR_ANY for reply in replies)
    assert {node for reply in replies for node in reply.node_names} == set(nodes)
    assert sorted(cluster.filter("spread", nodes).node_names) == sorted(nodes)
    assert cluster.filter("urgent", nodes[:99]).node_names == nodes[:99]


async def test_the_reasons_of_a_pod_that_fits_no_offered_node_do_not_depend_on_the_sample(cluster):
    cluster.add_full_nodes()
    cluster.add_node("free", {})
    await settle()
    first, second = (cluster.filter("urgent", [*SAMPLE[1:], other]) for other in "mn")
    assert first == second and len(first.failed_nodes) == 103 and first.failed_nodes["free"] == NOT_OFFERED.summary


async def test_an_interrupted_preemption_is_finished_on_its_node_though_that_is_not_in_the_sample(api, cluster):
    cluster.add_full_nodes()
    cluster.add_node("o", {"e": (5, 0)})
    begun = {"type": names.NOMINATED_CONDITION, "status": "True", "message": '{"node": "m", "victims": ["a", "b"]}'}
    api.patch(kinds.POD, "default/urgent", {"status": {"conditions": [begun]}})
    await cluster.cycle("urgent", [*SAMPLE, "o"])
    assert (cluster.evicted, cluster.nominated("urgent")) == ([], "m")
    await cluster.cycle("urgent", [*SAMPLE, "o"], passes="m")
    assert cluster.evicted == ["a", "b"]

"""Zone preemption evicts the fewest and least important pods that will do, and breaks no budget."""

import itertools
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from hostfit.api.selector import LabelSelector
from hostfit.api.topologypolicy import Scheduling
from hostfit.api.zones import AllocatedAmount
from hostfit.core.admission import admit, outcomes, release
from hostfit.core.scheduling import victims as victims_module
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.preemption import DisruptionBudget
from hostfit.core.scheduling.victims import Budgets, Limits, choose_victims
from tests.random_pods import MIB, Appetite, random_spec
from tests.unit.core.admission.kit import GIB, NIC, container, demand, demand_of_dict, node
from tests.unit.core.scheduling.kit import facts, holding, report


def put(cache, name, state, pods, **fields):
    """Binds the pods that the node admits, and reports them."""
    holdings = []
    for pod in pods:
        if (verdict := admit(state, pod.demand)).admitted:
            holdings.append(with_memory(holding(pod, state, verdict.running), state, verdict.running))
            state = verdict.running
            cache.set_pod(None, replace(pod, node=name))
    cache.set_report(name, replace(report(state, holdings), name=name, **fields))


def with_memory(allocation, before, after):
    rows = zip(before.layout.memory_types, before.free_memory, after.free_memory, strict=True)
    memory = [
        AllocatedAmount(name=name, zones=before.layout.ids(after.memory_groups[place]), amount=old - new)
        for name, had, left in rows
        for place, (old, new) in enumerate(zip(had, left, strict=True))
        if old != new
    ]
    return allocation.model_copy(update={"memory": tuple(memory)})


def budget(app, allowed):
    return DisruptionBudget("default", LabelSelector(match_labels={"app": app}), allowed)


def low(uid, cpus, priority=0, app=None, **fields):
    return facts(uid, cpus, priority=priority, labels=(("app", app),) if app else (), **fields)


def chosen(pod, budgets=(), doomed=(), **nodes):
    """Each node has two zones of eight CPUs, which its pods fill from the first."""
    cache = SchedulerCache()
    for name, pods in nodes.items():
        put(cache, name, node([8, 8]), pods)
    found = choose_victims(cache, pod, nodes, Limits(Budgets(budgets), doomed=doomed))
    return found and (found.node, "".join(sorted(victim.uid for victim in found.pods)))


URGENT = facts("urgent", 6, priority=9)
HIGH = [low("y", 5, 9), low("z", 5, 9)]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        pytest.param({"m": HIGH}, None, id="equals are no victims"),
        pytest.param({"m": [low("a", 5, 2), low("b", 5, 1)]}, ("m", "b"), id="the lower priority"),
        pytest.param(
            {"m": [low("a", 5, 2), HIGH[0]], "n": [low(uid, 2, 1) for uid in "bcde"] + HIGH[:1]},
            ("n", "bcd"),
            id="a lower priority goes before fewer victims",
        ),
        pytest.param(
            {"m": [low("a", 3), low("b", 3), low("c", 2), HIGH[0]], "n": [low("d", 5), HIGH[1]]},
            ("n", "d"),
            id="the fewest over all nodes",
        ),
        pytest.param(
            {"m": [low("a", 5, started_at=1), low("b", 5, started_at=3)], "n": [low("c", 5, started_at=2), HIGH[0]]},
            ("m", "b"),
            id="the youngest",
        ),
        pytest.param({"m": [low("a", 5), low("b", 5, 5, deleting=True)]}, ("m", ""), id="a terminating pod is enough"),
        pytest.param({"m": [low("a", 5, is_static=True), low("b", 5, 1)]}, ("m", "b"), id="a static pod stays"),
    ],
)
def test_the_order_of_preference(nodes, expected):
    assert chosen(URGENT, **nodes) == expected


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        ([budget("web", 2)], ("m", "ab")),
        ([budget("web", 1)], ("m", "c")),
        ([budget("web", 5), budget("web", 5)], ("m", "c")),
        ([budget("web", 0), budget("db", 0)], None),
    ],
)
def test_no_budget_is_broken(budgets, expected):
    pods = [low("a", 4, app="web"), low("b", 4, app="web"), low("c", 5, 1, app="db")]
    assert chosen(URGENT, budgets, m=pods) == expected


def test_another_preemptors_victim_counts_as_terminating():
    assert chosen(URGENT, doomed={"a"}, m=[low("a", 4), low("b", 4), HIGH[0]]) == ("m", "b")


@pytest.mark.parametrize("fields", [{"scheduling": Scheduling(zone_preemption=False)}, {"closed": "why"}])
def test_a_node_may_allow_no_preemption(fields):
    cache = SchedulerCache()
    put(cache, "m", node([8, 8]), [low("a", 5), low("b", 5)], **fields)
    assert choose_victims(cache, URGENT, ["m", "unknown"], Limits(Budgets(()))) is None


def test_a_pod_is_spared_if_its_cpus_would_tie_the_preemptor_to_a_small_zone():
    tied = replace(URGENT, demand=demand(container("main", 6), init=[container("setup", 2)]))
    assert chosen(tied, m=[low("a", 3), low("y", 5, 9), low("b", 8, 1)]) == ("m", "b")


def test_a_search_that_runs_out_of_steps_still_spares_whom_it_can(monkeypatch):
    monkeypatch.setattr(victims_module, "MOST_STEPS", 0)
    assert chosen(URGENT, m=[low("a", 4), low("b", 2), low("c", 1), low("d", 1), HIGH[0]]) in [
        ("m", "ab"),
        ("m", "acd"),
    ]


def random_cluster(rng):
    cache, serials = SchedulerCache(), itertools.count()
    for name in "mno"[: rng.randint(1, 3)]:
        zones = rng.choice([2, 2, 3])
        state = node(
            [8] * zones,
            rng.choice(["single-numa-node", "single-numa-node", "restricted"]),
            rng.choice(["container", "pod"]),
            devices={NIC: [2] * zones},
            memory={"memory": [GIB] * zones} if rng.random() < 0.3 else None,
        )
        pods = []
        for serial in itertools.islice(serials, 8):
            more = {"memory": f"{rng.randint(1, 4)}00Mi"} | ({NIC: 1} if rng.random() < 0.4 else {})
            fields = {"priority": rng.choice([-1, 0, 0, 1, 2, 5]), "started_at": rng.random()}
            pods.append(facts(str(serial), rng.randint(1, 5), more, labels=(("app", rng.choice("abcd")),), **fields))
        put(cache, name, state, pods)
    return cache


def cost(victims):
    highest = max(victim.priority for victim in victims)
    started = min(victim.started_at for victim in victims if victim.priority == highest)
    return highest, len(victims), sum(victim.priority for victim in victims), -started


def is_enough(cached, pod, victims):
    state, uids = cached.report.state, {victim.uid for victim in victims}
    for allocation in cached.report.holdings:
        state = release(state, allocation) if allocation.uid in uids else state
    return all(verdict.admitted for verdict in outcomes(state, pod.demand))


def keeps(allowed, victims):
    return all(count <= allowed.get(app, count) for app, count in Counter(v.labels[0][1] for v in victims).items())


def by_brute_force(cache, pod, allowed):
    choices = []
    for cached in cache.nodes.values():
        lower = [other for other in cached.bound.values() if other.priority < pod.priority]
        subsets = (subset for size in range(len(lower)) for subset in itertools.combinations(lower, size + 1))
        choices += [(cached, subset) for subset in subsets if keeps(allowed, subset)]
    choices.sort(key=lambda choice: cost(choice[1]))
    return next((cost(subset) for cached, subset in choices if is_enough(cached, pod, subset)), None)


@pytest.mark.parametrize("seed", range(4))
def test_the_victims_equal_those_of_a_search_over_all_sets(seed):
    rng, sizes = random.Random(seed), Counter()
    for _ in range(150):
        cache = random_cluster(rng)
        spec = random_spec(rng, Appetite(10, 800 * MIB, 0, (NIC,)))
        spec.pop("resources", None)
        pod = facts("urgent", 0, priority=rng.choice([1, 3]), demand=demand_of_dict(spec))
        if any(is_enough(cached, pod, ()) for cached in cache.nodes.values()):
            continue
        allowed = {app: rng.randint(0, 2) for app in "ab" if rng.random() < 0.6}
        found = choose_victims(cache, pod, cache.nodes, Limits(Budgets(budget(*item) for item in allowed.items())))
        assert (found and cost(found.pods)) == by_brute_force(cache, pod, allowed), spec
        if found:
            assert is_enough(cache.nodes[found.node], pod, found.pods) and keeps(allowed, found.pods)
        sizes[min(len(found.pods), 2) if found else 0] += 1
    assert min(sizes[0], sizes[1], sizes[2]) >= 5, sizes

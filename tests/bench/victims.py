"""How long the choice of victims takes among 5,000 full nodes, and how long it holds up the extender's other calls."""

import asyncio
import gc
import itertools
import random
import statistics
import time

import msgspec

from hostfit.api.builtin import Pod
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.nodes import node_facts
from hostfit.core.scheduling.pods import facts_of
from hostfit.core.scheduling.score_cache import ENOUGH_NODES, ScoreCache
from hostfit.core.scheduling.victims import Budgets, Limits, search_victims
from hostfit.extender.search import in_slices
from tests.bench.fleet import Machine, pod, shapes
from tests.bench.table import AtMost, Row
from tests.lab.shell import LabError, say

NODES = 5000
SHAPES = 15


def _facts(manifest, uid, priority, started="2026-01-01T00:00:00Z"):
    manifest["metadata"]["uid"], manifest["spec"]["priority"] = uid, priority
    return facts_of(msgspec.convert(manifest | {"status": {"startTime": started}}, Pod))


def _full_fleet():
    cache, rng = SchedulerCache(), random.Random(0)
    for number in range(NODES):
        machine = Machine(number, {"single-numa-node": 7, "restricted": 2})
        machine.fill(rng)
        cache.set_report(machine.name, node_facts(TopologyStatus.model_validate(machine.report())))
        for resident in machine.residents:
            started = f"2026-01-01T{rng.randrange(24):02}:{rng.randrange(60):02}:00Z"
            cache.set_pod(None, _facts(machine.pod(resident), resident.uid, rng.choice([0, 0, 10, 1000]), started))
    return cache


def _steps(cache, answers, preemptor):
    """As the extender's search: each node's answer to the new shape, and then the victims."""
    nodes = list(cache.nodes)
    for first in range(0, NODES, ENOUGH_NODES):
        yield answers.of(preemptor, nodes[first : first + ENOUGH_NODES])
    yield from search_victims(cache, preemptor, nodes, Limits(Budgets(())))


async def _timed(steps):
    """Milliseconds for the choice, and for the longest time in which nothing else could run."""
    started = time.perf_counter()
    search = asyncio.create_task(in_slices(steps))
    ticks = [started]
    while not search.done():
        await asyncio.sleep(0)
        ticks.append(time.perf_counter())
    if not (search.result() and search.result().pods):
        raise LabError("A pod found no victims on the full fleet.")
    longest = max(later - earlier for earlier, later in itertools.pairwise(ticks))
    say(f"{(ticks[-1] - started) * 1000:.0f} ms for {len(search.result().pods)} victims")
    return (ticks[-1] - started) * 1000, longest * 1000


def measure(_):
    cache = _full_fleet()
    # As the extender does, once its caches are full.
    answers = ScoreCache(cache)
    answers.prepare()
    gc.freeze()
    large = (spec for spec in shapes(most_cpus=16) if int(spec["containers"][0]["resources"]["limits"]["cpu"]) >= 4)
    preemptors = [_facts(pod("urgent", spec), "urgent", 100) for spec in itertools.islice(large, SHAPES)]
    times, stalls = zip(*(asyncio.run(_timed(_steps(cache, answers, one))) for one in preemptors), strict=True)
    gc.unfreeze()
    yield Row(f"Choosing victims among {NODES:,} full nodes", "ms", AtMost(250), statistics.median(times))
    yield Row("The slowest of those choices", "ms", AtMost(250), max(times))
    yield Row("The longest that other pods' calls would wait", "ms", AtMost(50), max(stalls))

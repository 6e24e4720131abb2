"""Seeded runs of the real provisioner, with crashes, lost replies, failing disks and caches that lag."""

import asyncio
import logging
import random
import time
from collections import Counter
from functools import partial

import pytest

from hostfit.api import kinds
from hostfit.api.disks import CREATING, Action
from tests.fakes.api_server import ApiServer, Fault
from tests.fakes.store import key_of
from tests.unit.extender.volumes.cluster_kit import Cluster, Extender, is_pending, selected_node, volume_name

SEEDS = range(200)
STEPS = 650
LAGGING_KINDS = (kinds.CLAIM, kinds.VOLUME, kinds.POD, kinds.TOPOLOGY_STATUS)
# A successor starts only after its predecessor's last write has landed, as leader election makes sure.
LONGEST_REQUEST_SECONDS = 1
MOST_REQUESTS_AT_ONCE = 100


class Simulation:
    """Each party takes one step at a time, in a random sequence. The provisioner runs whenever time passes."""

    def __init__(self, api, seed):
        self.api, self.cluster, self.rng = api, Cluster(api, disks="xy"), random.Random(seed)
        self.has_faults = True
        self.seen = Counter()
        self.requests_at = Counter()
        self.lost = set()
        self.in_doubt = set()
        """The volumes whose claim went just as their PersistentVolume may have been made. They may hold data."""
        self.processes = [asyncio.create_task(Extender(api).run())]
        api.fault_for = self.fault_for
        api.listeners.append(lambda _: self.check())
        for kind in LAGGING_KINDS:
            api.pause_watches(kind)

    def check(self):
        """Called after each write to the API and each change on a disk."""
        claimed = {volume_name(claim) for claim in self.api.all(kinds.CLAIM)}
        self.lost |= {name for _, name in self.cluster.published() - self.cluster.on_disks() if name in claimed}
        for node, name in self.cluster.published() & self.cluster.on_disks():
            volume, promised = self.cluster.nodes[node].volumes[name], self.api.get(kinds.VOLUME, name)["spec"]
            if "cloning" in volume or volume["size"] < int(promised["capacity"]["storage"]):
                self.lost.add(name)
        for node in self.cluster.nodes:
            for order in self.cluster.orders(node):
                is_gone = order["volume"] not in claimed and order["volume"] not in self.api.objects[kinds.VOLUME]
                if is_gone and order["action"] in CREATING and order.get("published"):
                    self.in_doubt.add((node, order["volume"]))

    def fault_for(self, request):
        # In a busy loop the virtual clock stands still, and the test would hang.
        self.requests_at[time.monotonic()] += 1
        if self.requests_at[time.monotonic()] > MOST_REQUESTS_AT_ONCE:
            return Fault(delay=1)
        if not self.has_faults or request.verb in ("list", "watch") or request.kind is kinds.EVENT:
            return Fault()
        delay = self.rng.choice([0, 0.3, 0.9]) * LONGEST_REQUEST_SECONDS
        if self.rng.random() < 0.1:
            self.seen[f"crash at {request.verb} {request.kind.plural}"] += 1
            self.crash()
            return Fault(delay=delay, status=self.rng.choice([None, 0]))
        if self.rng.random() < 0.05:
            return Fault(delay=delay, disconnect=True)
        return Fault(delay=delay, lose_reply=self.rng.random() < 0.3)

    def crash(self):
        async def successor():
            await asyncio.sleep(LONGEST_REQUEST_SECONDS)
            await Extender(self.api).run()

        self.processes[-1].cancel()
        self.processes.append(asyncio.create_task(successor()))

    def work(self, disks_pod):
        if not (due := disks_pod.due_orders()):
            return
        order = self.rng.choice(due)
        fails = self.has_faults and self.rng.random() < 0.1
        # A failure may come before or after the change.
        if not fails or self.rng.random() < 0.5:
            disks_pod.carry_out(order)
            self.seen[order["action"]] += 1
            self.check()
        if fails:
            disks_pod.fail(order)

    def create_pod(self):
        """Like a StatefulSet's, it takes over the claims of an earlier pod of its name."""
        bound = [claim for claim in self.api.all(kinds.CLAIM) if not is_pending(claim)]
        name = self.rng.choice("abcddd" if bound else "abc")
        source = self.rng.choice(bound) if name == "d" else None
        claims = ["a0", "a1"] if name == "a" else [f"{name}0"]
        for claim in claims:
            if f"default/{claim}" not in self.api.objects[kinds.CLAIM]:
                size = int(source["status"]["capacity"]["storage"]) + 1 if source else self.rng.randint(3, 8)
                self.cluster.create_claim(claim, size, source and source["metadata"]["name"])
        if f"default/{name}" not in self.api.objects[kinds.POD]:
            self.cluster.create_pod(name, claims)

    def resize(self):
        """The API server lets a request go down again, but not to the claim's capacity."""
        if bound := [claim for claim in self.api.all(kinds.CLAIM) if not is_pending(claim)]:
            claim = self.rng.choice(bound)
            size = int(claim["status"]["capacity"]["storage"]) + self.rng.choice([1, 1, 2, 20])
            self.cluster.ask_for(claim["metadata"]["name"], size)

    def delete_one(self, kind):
        if keys := sorted(self.api.objects[kind]):
            self.api.delete(kind, self.rng.choice(keys))

    def schedule(self):
        """A scheduler that knows nothing of disks."""
        existing = self.api.objects[kinds.CLAIM]
        for pod in self.api.all(kinds.POD):
            keys = [f"default/{volume['name']}" for volume in pod["spec"]["volumes"]]
            claims = [existing[key] for key in keys if key in existing]
            node = next(filter(None, map(selected_node, claims)), self.rng.choice("mn"))
            for claim in claims:
                if is_pending(claim) and not selected_node(claim):
                    self.cluster.select(claim["metadata"]["name"], node)
            if not any(map(is_pending, claims)) and "nodeName" not in pod["spec"]:
                self.api.patch(kinds.POD, key_of(pod), {"spec": {"nodeName": node}})

    def usual_steps(self):
        steps = [self.schedule, self.cluster.bind_and_release, self.cluster.grow_filesystems]
        for disks_pod in self.cluster.nodes.values():
            steps += [disks_pod.read, partial(self.work, disks_pod), disks_pod.report]
        steps += [partial(self.api.deliver, kind) for kind in LAGGING_KINDS]
        return [*steps, *[partial(asyncio.sleep, 0.5)] * 3]

    def rare_steps(self):
        steps = [disks_pod.restart for disks_pod in self.cluster.nodes.values()]
        steps += [partial(self.delete_one, kinds.POD), partial(self.delete_one, kinds.CLAIM)]
        return [
            *steps,
            *[self.resize] * 2,
            *[self.create_pod] * 3,
            self.crash,
            lambda: asyncio.sleep(self.rng.choice([1, 10, 60])),
        ]

    async def take(self, steps):
        for step in steps:
            if asyncio.iscoroutine(waiting := step()):
                await waiting
            assert not self.lost, "a volume is lost"

    async def delete_all_and_settle(self, kind):
        for key in list(self.api.objects[kind]):
            self.api.delete(kind, key)
        steps, quiet_rounds = self.usual_steps(), 0
        for _ in range(20):
            before = self.api.version
            await self.take(steps)
            quiet_rounds = quiet_rounds + 1 if self.api.version == before else 0
            if quiet_rounds == 3:
                break
        published, on_disks = self.cluster.published(), self.cluster.on_disks()
        assert published <= on_disks and on_disks - published <= self.in_doubt, "a volume is leaked or doubled"
        assert not any(map(self.cluster.orders, self.cluster.nodes))
        bound = {volume_name(claim) for claim in self.api.all(kinds.CLAIM) if not is_pending(claim)}
        assert {name for _, name in published} == bound
        for claim in (claim for claim in self.api.all(kinds.CLAIM) if not is_pending(claim)):
            self.check_grown_or_short(claim)

    def check_grown_or_short(self, claim):
        disks_pod = next(one for one in self.cluster.nodes.values() if volume_name(claim) in one.volumes)
        volume, status = disks_pod.volumes[volume_name(claim)], claim["status"]
        short = int(claim["spec"]["resources"]["requests"]["storage"]) - volume["size"]
        assert status["capacity"] == self.api.get(kinds.VOLUME, volume["name"])["spec"]["capacity"]
        if short > 0:
            (condition,) = status["conditions"]
            assert f"is short of {short - disks_pod.free(volume['disk'])}." in condition["message"]
            assert status["allocatedResourceStatuses"] == {"storage": "ControllerResizeInfeasible"}
        else:
            assert int(status["capacity"]["storage"]) >= volume["size"] + short
            assert not {"conditions", "allocatedResourceStatuses"} & status.keys()

    async def run(self):
        usual, rare = self.usual_steps(), self.rare_steps()
        # Each run has parties of its own that are slow.
        weights = [self.rng.choice([1, 5, 5]) for _ in usual] + [0.7] * len(rare)
        try:
            await self.take(self.rng.choices(usual + rare, weights, k=STEPS))
            self.has_faults = False
            await self.delete_all_and_settle(kinds.POD)
            await self.delete_all_and_settle(kinds.CLAIM)
        finally:
            self.processes[-1].cancel()
            endings = await asyncio.gather(*self.processes, return_exceptions=True)
        assert all(isinstance(ending, asyncio.CancelledError) for ending in endings), endings
        assert max(self.requests_at.values()) <= MOST_REQUESTS_AT_ONCE, "the provisioner is in a busy loop"
        assert not any(disks_pod.overflows for disks_pod in self.cluster.nodes.values()), "a disk is overcommitted"


@pytest.fixture
def unexpected_errors(monkeypatch):
    """The provisioner logs an exception and goes on. The injected faults are logged without one, and are dropped."""
    records = []
    monkeypatch.setattr(logging.Logger, "handle", lambda _, record: record.exc_info and records.append(record))
    return records


async def test_no_volume_is_leaked_doubled_or_lost(network, unexpected_errors):
    seen = Counter()
    for seed in SEEDS:
        random.seed(seed)  # For the informers' jitter.
        simulation = Simulation(network.add(ApiServer()), seed)
        try:
            await simulation.run()
            assert not unexpected_errors
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        seen += simulation.seen
    actions = set(Action) - {Action.SNAPSHOT}  # test_snapshots.py has the crashes of those.
    assert all(seen[action] > len(SEEDS) / 4 for action in actions), dict(seen)
    print(seen)
    writes = ["patch topologystatuses", "create persistentvolumes", "delete persistentvolumes"]
    assert all(seen[f"crash at {write}"] > 10 for write in [*writes, "patch persistentvolumeclaims"]), seen

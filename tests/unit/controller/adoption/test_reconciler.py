"""Adoption costs no watch while it is not used, and leaves no admission policy behind."""

import asyncio
import json

import pytest

from hostfit.api import kinds
from hostfit.controller.adoption.reconciler import RECHECK_SECONDS, AdoptionReconciler
from hostfit.controller.cache.cluster import ClusterCache
from tests.fakes.api_server import Fault
from tests.fakes.network import client_of

POLICIES, BINDINGS = kinds.MUTATING_POLICIES[0], kinds.MUTATING_BINDINGS[0]


class Operator:
    def __init__(self, api, start):
        self.api, self.fleet = api, ClusterCache(client_of(api), "hostfit-system")
        self.adoption = AdoptionReconciler(self.fleet)
        self.task = start(self.adoption.run())

    async def set_scheduling(self, **scheduling):
        version = len(self.api.requests) + self.api.version
        metadata = {"name": "all", "uid": "all", "generation": version, "resourceVersion": str(version)}
        self.fleet.policies.remember(json.dumps({"metadata": metadata, "spec": {"scheduling": scheduling}}).encode())
        await asyncio.sleep(2 * RECHECK_SECONDS + 1)

    @property
    def reasons(self):
        policy = self.fleet.policies.items["all"]
        conditions = (*(self.adoption.obstacle(policy) or ()), *self.adoption.warnings(policy))
        return [condition.reason for condition in conditions if condition.holds]


def objects(api):
    return len(api.all(POLICIES)), len(api.all(BINDINGS))


async def test_the_policies_are_watched_only_while_one_is_wanted(api, start):
    operator = Operator(api, start)
    await operator.set_scheduling()
    assert api.received(verb="watch") == [] and operator.reasons == []
    await operator.set_scheduling(adoptPods={})
    assert (objects(api), len(api.watches), operator.reasons) == ((1, 1), 2, [])
    await operator.set_scheduling()
    assert (objects(api), api.watches) == ((0, 0), [])


async def test_an_operator_that_starts_removes_what_is_no_longer_wanted(api, start):
    first = Operator(api, start)
    await first.set_scheduling(adoptPods={})
    first.task.cancel()
    await Operator(api, start).set_scheduling()
    assert objects(api) == (0, 0)


@pytest.mark.parametrize(("status", "reason"), [(404, "PodsNotAdopted"), (403, "AdoptionRefused"), (503, "Adopting")])
async def test_the_condition_says_why_nothing_is_adopted_until_that_is_mended(api, start, status, reason):
    fault = api.inject(Fault(status=status), kind=POLICIES)
    operator = Operator(api, start)
    await operator.set_scheduling(adoptPods={})
    assert operator.reasons == [reason]
    fault.times = 0
    await asyncio.sleep(2 * RECHECK_SECONDS)
    assert (objects(api), operator.reasons) == ((1, 1), [])

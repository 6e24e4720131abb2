"""DeviceClasses cost no watch while DRA is not used, and none is left behind."""

import asyncio
import itertools
import json

import pytest

from hostfit.api import kinds
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.device_classes.reconciler import DeviceClassReconciler
from hostfit.controller.install import Install, OperatorOptions
from hostfit.controller.workloads.scheduler_manifests import DRA_GATE, scheduler_deployment
from tests.fakes.api_server import Fault
from tests.fakes.network import client_of

VERSIONS = itertools.count(1)


class Operator:
    def __init__(self, api, start):
        self.api, self.fleet = api, ClusterCache(client_of(api), "hostfit-system")
        self.classes = DeviceClassReconciler(self.fleet)
        self.task = start(self.classes.run())

    async def set_api(self, name, **status):
        version = next(VERSIONS)
        metadata = {"name": "radios", "uid": "u", "generation": version, "resourceVersion": str(version)}
        spec = {"api": name, "devices": [{"path": "/dev/a"}]}
        self.fleet.devices.remember(json.dumps({"metadata": metadata, "spec": spec, "status": status}).encode())
        await asyncio.sleep(5)
        return self.fleet.devices.items["radios"]


async def test_classes_are_watched_only_once_one_is_wanted_or_was(api, start):
    first = Operator(api, start)
    await first.set_api("DevicePlugin")
    assert api.requests == []
    device = await first.set_api("DRA")
    assert (first.classes.obstacle(device), first.classes.class_name(device)) == (None, "radios.hostfit.io")
    assert len(api.all(kinds.DEVICE_CLASS)) == 1 and first.classes.has_extended_resources
    first.task.cancel()

    second = Operator(api, start)
    device = await second.set_api("DevicePlugin", deviceClassName="radios.hostfit.io")
    assert (len(api.all(kinds.DEVICE_CLASS)), second.classes.class_name(device)) == (0, None)


@pytest.mark.parametrize(
    ("status", "reason"), [(404, "DRAUnavailable"), (403, "DeviceClassRefused"), (503, "Registering")]
)
async def test_the_condition_says_why_there_is_no_class_until_that_is_mended(api, start, status, reason):
    fault = api.inject(Fault(status=status), kind=kinds.DEVICE_CLASS)
    operator = Operator(api, start)
    device = await operator.set_api("DRA")
    assert [one.reason for one in operator.classes.obstacle(device) if one.holds] == [reason]
    fault.times = 0
    await asyncio.sleep(15)
    assert operator.classes.obstacle(device) is None


@pytest.mark.parametrize(
    ("version", "is_backed", "has_gate"), [("v1.34.3", True, True), ("v1.35.0", False, False), ("v1.36.2", True, False)]
)
def test_the_scheduler_gets_the_gate_that_the_cluster_has_turned_on(version, is_backed, has_gate):
    install = Install(OperatorOptions("ns", "/k", "/p", 1, 2), "image", version)
    assert (DRA_GATE in json.dumps(scheduler_deployment(install, [], version, is_backed))) == has_gate

"""What a node is given when a resource cannot be read, and how the nodes' findings become conditions."""

import json

import msgspec
import pytest

from hostfit.api.builtin import Node
from hostfit.api.conditions import ConditionValue, Status, is_warning
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.api.topologystatus import OperatorSpec
from hostfit.controller.cache import cluster as fleet_module
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import Unreadable, parser, record_of
from hostfit.controller.cache.node_state import DesiredNodeState, ResourceOutcome
from hostfit.controller.cache.totals import DeviceTotals, StatusTotals
from hostfit.controller.node_reports import CachedReport, CachedResourceReport
from hostfit.controller.reconcilers.hostpathdevice import _warnings, device_health
from hostfit.controller.workloads.agent_upgrade import next_nodes

NODE = msgspec.convert(
    {"metadata": {"name": "n"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}, Node
)
GOOD = {
    HostPathDevice: {"devices": [{"path": "/dev/null", "with": [{"path": "/a"}]}], "resourceName": "x.io/a"},
    TopologyPolicy: {"scheduling": {"strategy": "MostAllocated"}, "storagePools": [{"name": "p", "type": "LVM"}]},
}
BAD = {HostPathDevice: {"onLoss": {"action": "Later"}}, TopologyPolicy: {"scheduling": {"strategy": "Later"}}}


def read(model, uid, generation=1, spec=None, status=None, **metadata):
    metadata = {"name": uid, "uid": f"{model.__name__}-{uid}", "generation": generation, **metadata}
    body = {"metadata": metadata, "spec": GOOD[model] | (spec or {}), "status": status or {}}
    return parser(model)(json.dumps(body).encode())


def state_of(*resources, after=None):
    """As an operator that has just started sees it. `after` is the state that the last one stored."""
    fleet = ClusterCache(None, "hostfit-system")
    for model, resource in resources:
        (fleet.devices if model is HostPathDevice else fleet.policies).items[resource.name] = resource
    if after:
        fleet.reports.items["n"] = CachedReport(resources[0][1].metadata, after.spec, Status())
    return fleet._evaluate(NODE)


@pytest.mark.parametrize("model", GOOD)
def test_the_record_stands_in_for_a_spec_that_cannot_be_read(model):
    good = read(model, "a")
    bad = read(model, "a", 2, BAD[model], {"lastGood": record_of(good.spec, 1).to_json()})
    assert isinstance(bad, Unreadable) and bad.stand_in.spec == good.spec
    assert state_of((model, bad)) == state_of((model, good))


@pytest.mark.parametrize("model", GOOD)
@pytest.mark.parametrize("status", [{}, {"lastGood": {"generation": 1, "spec": "{"}}, {"lastGood": 1}])
def test_without_a_record_a_node_keeps_its_copy_until_the_resource_is_deleted(model, status):
    before, bad = state_of((model, read(model, "a"))), read(model, "a", 2, BAD[model], status)
    rival = read(model, "b", spec={"priority": 9})
    assert state_of((model, bad), (model, rival), after=before).spec == before.spec
    assert state_of((model, bad)) is None
    assert state_of((model, read(model, "a", 2, BAD[model], deletionTimestamp="t")), after=before) is None


def test_a_node_s_copy_outranks_an_older_record():
    record = {"lastGood": record_of(read(HostPathDevice, "c").spec, 1).to_json()}
    before = state_of((HostPathDevice, read(HostPathDevice, "c", 2, {"env": {"A": "b"}})))
    bad = read(HostPathDevice, "c", 3, BAD[HostPathDevice], record)
    assert state_of((HostPathDevice, bad), after=before).spec == before.spec


def test_a_status_of_a_later_release_does_not_make_the_spec_unreadable():
    assert isinstance(read(TopologyPolicy, "a", status={"state": "Later", "conditions": [{}]}), TopologyPolicy)


def test_a_node_that_cannot_be_worked_out_keeps_its_duties_and_is_closed(monkeypatch):
    device = (HostPathDevice, read(HostPathDevice, "a"))
    before = state_of(device)
    monkeypatch.setattr(fleet_module, "evaluate", lambda *_: 1 / 0)
    state = state_of(device, after=before)
    assert (state.spec, state.ready.holds, state.ready.reason) == (before.spec, False, "OperatorError")


@pytest.mark.parametrize("has_policy", [True, False])
@pytest.mark.parametrize("csi_in_use", [True, False])
def test_a_node_without_pools_keeps_its_disks_pod_while_a_pod_has_a_csi_volume(has_policy, csi_in_use):
    fleet, policy = ClusterCache(None, "hostfit-system"), read(TopologyPolicy, "p", spec={"storagePools": None})
    fleet.policies.items.update({"p": policy} if has_policy else {})
    fleet.reports.items["n"] = CachedReport(policy.metadata, OperatorSpec(), Status(), csi_in_use=csi_in_use)
    totals = StatusTotals()
    totals.replace("n", None, fleet._evaluate(NODE))
    assert (totals.agents.live, totals.disks.live) == (has_policy or csi_in_use, csi_in_use)
    assert totals.unmounting == ({"n"} if csi_in_use else set())
    assert not any(one.waiting_for_disks for one in totals.policies.values())


def test_warnings_leave_ready_alone_and_unavailable_devices_do_not():
    reasons = ("DeviceOverlap", "Ready", "not a type", "OfALaterRelease")
    served = CachedResourceReport(1, True, None, 1, 1, "", warnings=tuple((reason, "why") for reason in reasons))
    device, tally = read(HostPathDevice, "a"), DeviceTotals()
    tally.count("n", ResourceOutcome(True, served=served))
    assert [(found.type, found.message) for found in _warnings(tally)] == [
        ("DeviceOverlap", "n: why"),
        ("OfALaterRelease", "n: why"),
    ]
    assert device_health(device, tally)[0].holds and not any(map(is_warning, device_health(device, tally)))
    tally.count("m", ResourceOutcome(True, served=served._replace(unavailable="no folder")))
    assert device_health(device, tally)[0][1:] == (False, "DevicesUnavailable", "m: no folder")


@pytest.mark.parametrize(
    ("nodes", "chosen"),
    [
        ("oo", [0]),
        ("no", [1]),
        ("No", []),
        ("NoO", [2]),
        ("xo", [1]),
        ("o" * 30, [0, 1, 10]),
        ("N" + "o" * 29, [1, 10]),
    ],
)
def test_old_agents_are_replaced_as_in_a_rolling_update(nodes, chosen):
    """o is an old agent and n a new one, in upper case if it is down. x is a node that is down."""
    states = {
        str(number): DesiredNodeState(
            node_ready=kind != "x",
            spec=None,
            ready=ConditionValue("Ready", kind.islower(), "AgentNotReady" if kind.isupper() else "Reporting", ""),
            policies=(),
            outcomes={},
            old_agent=NODE.metadata if kind in "oO" else None,
        )
        for number, kind in enumerate(nodes)
    }
    assert next_nodes(states) == list(map(str, chosen))

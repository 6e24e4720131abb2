"""The extender with kubelets and kube-schedulers of several versions."""

import pytest

from hostfit.api.scenario import ScenarioNode
from hostfit.core.admission.scenario import capacity_of
from hostfit.core.scheduling.fit import OTHER_RULES
from tests.unit.core.admission.kit import GPU, WITH_A_GPU, container, node
from tests.unit.core.scheduling.kit import judge
from tests.unit.extender.manifests_kit import condition
from tests.unit.extender.test_verbs import Extender


def report(extender, unmodelled=(), **settings):
    """As the first release's agent writes it, without a version."""

    def zone(id, free, gibs):
        cpus = range(id * 8, id * 8 + 8)
        memory = {"memory": {"allocatable": "9Gi", "free": f"{gibs}Gi"}}
        return {
            "id": id,
            "cores": [[cpu] for cpu in cpus],
            "freeCPUs": cpus[:free],
            "memory": memory,
            "memoryGroup": [id],
        }

    zones = [zone(0, 2, 2) | {"devices": {GPU: {"total": 2, "free": 2}}}, zone(1, 3, 8)]
    policies = {"topologyManager": "best-effort", "cpuManager": "static", "memoryManager": "Static"}
    scenario = {name: {"policy": policy} for name, policy in policies.items()} | {"zones": zones, **settings}
    status = capacity_of(ScenarioNode.model_validate(scenario)).to_json()
    status |= {"unmodelled": unmodelled, "conditions": [condition("Ready")]}
    extender.send(extender.watches.reports, {"metadata": {"name": "n"}, "spec": {"policy": "all"}, "status": status})


def run_kubelet(extender, version):
    extender.send(
        extender.watches.hostnames, {"metadata": {"name": "n"}, "status": {"nodeInfo": {"kubeletVersion": version}}}
    )


async def test_the_answer_follows_the_nodes_version_with_or_without_a_new_report():
    extender = Extender()
    extender.add("gpu", 3, main=container("main", 3, WITH_A_GPU))
    report(extender)
    for version, refusal in [("v1.36.2", "memory"), ("v1.34.3", ""), ("v1.35.1", OTHER_RULES), ("v1.37.0", "memory")]:
        run_kubelet(extender, version)
        for _ in range(2):
            found = extender.filter("gpu", "n").get("n", "")
            assert refusal in found and bool(found) == bool(refusal), version
            report(extender, kubeletVersion="v1.33.0")


async def test_a_gate_at_its_default_closes_no_node_whatever_the_agent_says():
    extender = Extender()
    extender.add("small", 1)
    run_kubelet(extender, "v1.36.2")
    report(extender, ["featureGates: PodLevelResources=true"], featureGates={"PodLevelResources": True})
    assert extender.filter("small", "n") == {}
    run_kubelet(extender, "v1.33.4")
    assert "PodLevelResources=true" in extender.filter("small", "n")["n"]


@pytest.mark.parametrize(
    ("version", "gates", "is_closed"),
    [
        ("v1.33.4", {}, True),
        ("v1.34.3", {}, False),
        ("v1.34.3", {"PodLevelResources": False}, True),
        ("v1.36.2", {"PodLevelResourceManagers": True}, True),
        ("v1.36.2", {"AllAlpha": True}, True),
    ],
)
async def test_an_unmodelled_node_takes_a_pod_with_pod_level_resources_unless_it_may_pin_it(version, gates, is_closed):
    extender = Extender()
    extender.add("whole", 1, resources={"limits": {"cpu": "1", "memory": "8Gi"}, "requests": {"memory": "8Gi"}})
    run_kubelet(extender, version)
    report(extender, ["cpuManagerPolicyOptions: align-by-socket=true"], featureGates=gates)
    assert bool(extender.filter("whole", "n")) == is_closed


def with_claim(extender, name, **spec):
    extender.add(name, 5, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": name}}], **spec)


@pytest.mark.parametrize(
    "add", [with_claim, lambda extender, name: extender.add(name, 5, resourceClaims=[{"name": "gpu"}])]
)
async def test_of_two_pods_that_are_nominated_while_they_wait_to_bind_exactly_one_fits(add):
    extender = Extender()
    extender.report("n", state=node([4, 8]))
    for name in "ab":
        add(extender, name)
        extender.update(name, nominatedNodeName="n")
    extender.add("0-later", 5)
    pods = extender.watches.pods.items.values()
    assert [judge(extender.watches.accounts, pod) for pod in pods] == ["fits", "FULL", "FULL"]


@pytest.mark.parametrize(("was_placed", "awaited_on"), [(True, None), (False, "n")])
async def test_only_a_preemptors_withdrawn_nomination_keeps_the_node(was_placed, awaited_on):
    extender = Extender()
    extender.report("n")
    extender.add("a", 5, resourceClaims=[{"name": "gpu"}])
    if was_placed:
        assert extender.filter("a", "n") == {}
    extender.update("a", nominatedNodeName="n")
    extender.update("a", nominatedNodeName="")
    assert extender.watches.accounts.awaited_on("a") == awaited_on


async def test_a_node_that_is_proposed_without_victims_is_waited_for_and_loses_no_pod():
    extender = Extender()
    for on, holders in (("m", "ab"), ("n", "cd")):
        for name in holders:
            extender.add(name, 5, on, priority=2)
        extender.report(on, *holders)
    extender.add("big", 6, priority=9)
    assert extender.preempt("big", m="", n="c") == {"n": "c"}
    extender.update("a", phase="Failed")
    extender.add("other", 6, priority=9)
    assert extender.filter("other", "m")
    assert extender.preempt("other", m="", n="c") == {}

import msgspec
import pytest

from hostfit import __version__
from hostfit.api.full_node import FullNode
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.doctor.checks import diagnose
from hostfit.core.doctor.facts import ClusterFacts
from tests.unit.extender.manifests_kit import topology_status

UNCORE = {"cpuManagerPolicyOptions": {"prefer-align-cpus-by-uncorecache": "true"}}


def findings(check, version, unmodelled=(), **kubelet):
    """The report is that of the first release's agent, so only the Node has the version."""
    item = topology_status("n")
    item["status"]["kubelet"] |= kubelet
    item["status"] |= {"agent": {"podUID": "u", "version": __version__}, "unmodelled": unmodelled}
    node = msgspec.convert({"metadata": {"name": "n"}, "status": {"nodeInfo": {"kubeletVersion": version}}}, FullNode)
    facts = ClusterFacts(statuses=[TopologyStatus.model_validate(item)], nodes=[node])
    return [one for one in diagnose(facts) if one.check == check]


@pytest.mark.parametrize(
    ("version", "settings", "severities"),
    [
        ("v1.30.14", {}, ["error"]),
        ("v1.31.4-eks-2d5f260", {}, []),
        ("v1.33.7", {}, []),
        ("v1.33.7", UNCORE, ["note"]),
        ("v1.35.2+k3s1", {}, ["note"]),
        ("v1.36.2", {}, []),
        ("v1.37.0", {}, ["warning"]),
        ("custom", {}, ["warning"]),
    ],
)
def test_a_version_whose_rules_are_not_certain_is_named(version, settings, severities):
    found = findings("KubeletVersion", version, **settings)
    assert [one.severity for one in found] == severities
    assert all(version in one.problem for one in found)


@pytest.mark.parametrize(("version", "count"), [("v1.33.4", 1), ("v1.36.2", 0)])
def test_a_gate_at_its_default_is_no_finding(version, count):
    reported = ["featureGates: PodLevelResources=true"]
    assert len(findings("Unmodelled", version, reported, featureGates={"PodLevelResources": True})) == count


@pytest.mark.parametrize(("version", "remedy"), [("v1.32.3", "nodesProxy=true"), ("v1.33.4", "nodes/configz")])
def test_the_remedy_for_unknown_settings_suits_the_version(version, remedy):
    (found,) = findings("KubeletUnknown", version, problem="HTTP 403")
    assert remedy in found.remedy

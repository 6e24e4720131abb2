import pytest

from hostfit.api.kubelet import KubeletSettings
from hostfit.api.scenario import ScenarioNode
from hostfit.core.admission.scenario import capacity_of
from hostfit.core.releases import RELEASES, possible_rules
from hostfit.core.unmodelled import ACROSS_ZONES, BY_UNCORE_CACHE, unmodelled_in, unmodelled_on, unmodelled_settings
from hostfit.host.kubelet.config import settings_from_config


@pytest.mark.parametrize(
    ("version", "only_device_zones"),
    [
        (None, [False]),
        ("v1.31.4-eks-2d5f260", [False]),
        ("v1.34.9-gke.100", [False]),
        ("v1.35.0", [False, True]),
        ("v1.35.5+k3s1", [False, True]),
        ("v1.35.6", [True, False]),
        ("1.35", [False, True]),
        ("v1.36.0-rc.1", [True, False]),
        ("v1.36.0", [True]),
        ("1.36", [True]),
        ("v1.31.0-alpha.1", [False]),
    ],
)
def test_the_rule_for_device_hints_by_version(version, only_device_zones):
    assert [rules.hints_only_device_zones for rules in possible_rules(version)] == only_device_zones


@pytest.mark.parametrize(("version", "nearest"), [("v1.37.0", -1), ("v2.0.0", -1), ("main", -1), ("v1.30.14", 0)])
def test_a_kubelet_outside_the_table_may_follow_any_rule(version, nearest):
    assert set(possible_rules(version)) > {rules for release in RELEASES for rules in release.rules}
    assert possible_rules(version)[0] == RELEASES[nearest].rules[0]


@pytest.mark.parametrize(
    ("version", "gate", "on", "closes"),
    [
        ("v1.36.2", "DRAExtendedResource", True, False),
        ("v1.37.0", "DRAExtendedResource", True, False),
        ("v1.36.2", "DRAExtendedResource", False, False),
        ("v1.35.6", "DRAExtendedResource", True, False),
        (None, "PodLevelResourceManagers", True, True),
        ("v1.33.4", "PodLevelResources", False, False),
        ("v1.33.4", "PodLevelResources", True, True),
        ("v1.34.3", "PodLevelResources", True, False),
        ("v1.34.3", "PodLevelResources", False, True),
        ("v1.36.2", "PodLevelResourceManagers", False, False),
        ("v1.36.2", "PodLevelResourceManagers", True, True),
        ("v1.31.4", "SidecarContainers", True, False),
        ("v1.31.4", "SidecarContainers", False, True),
        ("v1.31.4", "InPlacePodVerticalScaling", True, False),
    ],
)
def test_a_gate_is_judged_by_the_default_of_its_version(version, gate, on, closes):
    settings = settings_from_config({"featureGates": {gate: on}}, "configz").model_copy(update={"version": version})
    assert unmodelled_settings(settings) == ((f"featureGates: {gate}={str(on).lower()}",) if closes else ())


def with_option(option, zones=2):
    node = {"cpuManager": {"policy": "static", "options": {option: True}}}
    node["zones"] = [{"id": id, "cores": [[id]]} for id in range(zones)]
    return capacity_of(ScenarioNode.model_validate(node))


@pytest.mark.parametrize("option", [ACROSS_ZONES, BY_UNCORE_CACHE])
def test_a_later_option_is_listed_only_for_the_first_release_and_closes_no_node_of_this_one(option):
    report = with_option(option)
    assert report.unmodelled == ()
    listed = unmodelled_on(report.kubelet, report.zones, for_first_release=True)
    assert listed == (f"cpuManagerPolicyOptions: {option}=true",)
    assert unmodelled_in(report.model_copy(update={"unmodelled": (*listed, "other: 1")})) == ("other: 1",)


def test_a_report_without_uncore_caches_stays_unmodelled():
    report = with_option(BY_UNCORE_CACHE)
    bare = [
        zone.model_copy(update={"cpus": zone.cpus.model_copy(update={"uncore_caches": None})}) for zone in report.zones
    ]
    assert unmodelled_in(report.model_copy(update={"zones": bare})) == (
        f"cpuManagerPolicyOptions: {BY_UNCORE_CACHE}=true",
    )


def test_distributing_over_too_many_zones_is_unmodelled():
    assert [bool(unmodelled_in(with_option(ACROSS_ZONES, zones))) for zones in (8, 9)] == [False, True]


def test_settings_that_are_unknown_stay_unmodelled():
    assert "cpuManagerPolicy: unknown" in unmodelled_settings(KubeletSettings(version="v1.36.2"))

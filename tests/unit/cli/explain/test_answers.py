"""Whole answers of `explain`, for each scheduler and for workloads that already run."""

import msgspec
import pytest
import yaml

from hostfit.api import kinds
from hostfit.api.builtin import Pod
from hostfit.api.full_node import FullNode
from hostfit.api.full_pod import FullPod
from hostfit.cli.explain.answers import answers_to, prospects
from hostfit.cli.explain.subjects import subjects_in
from hostfit.cli.explain.text import print_answer
from hostfit.core.explain.nodes import ClusterSnapshot, KnownPod
from hostfit.core.explain.rollouts import OwnPods, WorkloadContext, needs_spare_room, own_pods
from hostfit.core.scheduling.nodes import NodeFacts
from hostfit.core.scheduling.pods import facts_of
from hostfit.core.stock.offers import likely_meant
from tests.fakes.network import client_at
from tests.unit.core.admission.kit import container, node

STICK = "hostfit.io/zigbee"
REVISION = "deployment.kubernetes.io/revision"


def spec(cpu=1, more=None, **fields):
    return {"containers": [container("main", cpu, more)], **fields}


def known(name, owner="", status=None, created="", **fields):
    metadata = {"name": name, "uid": name, "namespace": "default", "labels": {"app": "web"}}
    metadata |= {"ownerReferences": [{"uid": owner}], "creationTimestamp": created}
    manifest = {"metadata": metadata, "spec": spec(**fields), "status": status or {}}
    return KnownPod(facts_of(msgspec.convert(manifest, Pod)), msgspec.convert(manifest, FullPod))


def workload(pod, kind="Deployment", **fields):
    metadata = {"name": "web", "namespace": "default", "uid": "web", "annotations": {REVISION: "2"}}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod}
    body = {"selector": {"matchLabels": {"app": "web"}}, "template": template, **fields}
    return {"kind": kind, "metadata": metadata, "spec": body}


@pytest.fixture
def ask(tmp_path, capsys):
    def ask(manifest, *pods, free=None, own=None, node_spec=None):
        """On one node with 16 CPUs and a stick. `free` are its zones' free CPUs, if a policy selects it."""
        (tmp_path / "f").write_text(yaml.safe_dump(manifest))
        subject = subjects_in(str(tmp_path / "f"))[0]._replace(exists=own is not None, namespace="default")
        status = {"allocatable": {"cpu": 16, "memory": "8Gi", "pods": 110, STICK: 1}}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        one = msgspec.convert({"metadata": {"name": "a"}, "spec": node_spec or {}, "status": status}, FullNode)
        cluster = ClusterSnapshot([one], [NodeFacts("a", node(free))] if free else [], pods)
        answer = prospects(cluster, subject, WorkloadContext(manifest, own or OwnPods()))
        print_answer({"kind": subject.kind, "namespace": "default", "name": "web", **answer})
        return answer, capsys.readouterr().out

    return ask


@pytest.mark.parametrize(
    ("fields", "free", "fits", "text"),
    [
        ({}, None, True, "its zones are not predicted"),
        ({}, [8, 8], True, "main in zone 0"),
        ({}, [4, 4], True, "On 1 of them the kubelet would reject it."),
        ({"schedulerName": "hostfit"}, None, False, "no TopologyPolicy selects the node"),
        ({"schedulerName": "hostfit"}, [4, 4], False, "needs 5 cpu"),
        ({"schedulerName": "hostfti"}, None, True, "If no scheduler has that name"),
        ({"schedulerName": "hostfit", "nodeName": "a"}, None, True, "bypasses every scheduler"),
        ({"nodeName": "a"}, [4, 4], False, "needs 5 cpu"),
    ],
)
def test_the_answer_is_that_of_the_pods_scheduler(ask, fields, free, fits, text):
    answer, printed = ask({"spec": spec(5, **fields)}, free=free)
    assert answer["fits"] == fits and text in printed


@pytest.mark.parametrize(("priority", "is_noted"), [(1, True), (0, False)])
def test_kube_schedulers_own_preemption_is_only_noted(ask, priority, is_noted):
    printed = ask({"spec": spec(5, priority=priority)}, known("large", cpu="12500m", nodeName="a"))[1]
    assert ("preemption is not judged on a, where the totals do not fit" in printed) == is_noted


def test_a_pod_that_names_its_node_meets_only_the_kubelets_checks(ask):
    direct = {"spec": spec(1, {"example.com/unheard-of": 1}, nodeName="a")}
    assert ask(direct, node_spec={"unschedulable": True, "taints": [{"key": "k", "effect": "NoSchedule"}]})[0]["fits"]
    assert not ask(direct, node_spec={"taints": [{"key": "k", "effect": "NoExecute"}]})[0]["fits"]


def test_replicas_that_another_scheduler_would_bind_in_vain_are_counted(ask):
    answer, printed = ask(workload(spec(5), replicas=4), free=[8, 8])
    assert answer["replicas"] == {"wanted": 4, "placed": 0, "fit": 3, "rejected": 1}
    assert "3 of 4 replicas would fit. The kubelets would reject at least 1." in printed


@pytest.mark.parametrize(("reason", "fits"), [("Infeasible", True), ("Deferred", False)])
def test_an_infeasible_resize_takes_no_room(ask, reason, fits):
    has = {"name": "main", "allocatedResources": {"cpu": "2"}, "resources": {"requests": {"cpu": "2"}}}
    status = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}]}
    grown = known("grown", status=status | {"containerStatuses": [has]}, cpu=12, nodeName="a")
    assert ask({"spec": spec(14)}, grown)[0]["fits"] == fits
    assert not ask({"spec": spec(15)}, grown)[0]["fits"]


def test_a_misspelt_resource_is_called_so(ask):
    printed = ask({"spec": spec(1, {"hostfit.io/zigbe": 1})})[1]
    assert f"no node offers hostfit.io/zigbe. The nearest name is {STICK}." in printed and "short" not in printed
    assert "1 short" in ask({"spec": spec(1, {STICK: 2})})[1]


@pytest.mark.parametrize(
    ("name", "meant"),
    [("hostfit.io/Zigbee", STICK), ("hostfit.com/zigbee", STICK), ("hostfit.io/gpu", None), ("zigbee", STICK)],
)
def test_the_nearest_name(name, meant):
    assert likely_meant(name, ["cpu", "hostfit.io/fuse", STICK]) == meant


def test_a_stalled_update_is_told_to_recreate(ask):
    old = known("old", more={STICK: 1}, nodeName="a")
    answer, printed = ask(workload(spec(1, {STICK: 1})), old, own=OwnPods(earlier=(old,)))
    assert answer["replicas"] == {"wanted": 1, "placed": 0, "fit": 0, "earlier": 1}
    assert "all its replicas" not in printed and "the update stalls: a new pod needs what old holds" in printed
    assert "strategy: Recreate" in printed
    # Here the old pod's end would not help.
    assert "Recreate" not in ask(workload(spec(1, {STICK: 2})), old, own=OwnPods(earlier=(old,)))[1]


def test_an_update_that_would_stall_is_foretold(ask):
    holder = known("holder", more={STICK: 1}, nodeName="a")
    assert "an update would stall" in ask(workload(spec(1, {STICK: 1})))[1]
    assert "an update would stall" in ask(workload(spec(1, {STICK: 1})), holder, own=OwnPods((holder,)))[1]
    for manifest in (workload(spec(1)), workload(spec(1, {STICK: 1}), strategy={"type": "Recreate"})):
        assert "stall" not in ask(manifest)[1]


@pytest.mark.parametrize(
    ("replicas", "limits", "needs"),
    [
        (3, {}, True),
        (4, {}, False),
        (0, {}, False),
        (9, {"maxUnavailable": "10%"}, True),
        (9, {"maxUnavailable": 0}, True),
        (1, {"maxUnavailable": 1}, False),
        (1, {"maxSurge": 0}, False),
    ],
)
def test_which_updates_need_spare_room(replicas, limits, needs):
    assert needs_spare_room(workload(spec(), replicas=replicas, strategy={"rollingUpdate": limits})) == needs


def test_a_daemonset_fits_where_its_pod_is(ask):
    holder = known("holder", more={STICK: 1}, nodeName="a")
    answer, printed = ask(workload(spec(1, {STICK: 1}), "DaemonSet"), holder, own=OwnPods((holder,)))
    assert answer["fits"] and "its pod is there" in printed and "stall" not in printed
    surging = workload(spec(1, {STICK: 1}), "DaemonSet", updateStrategy={"rollingUpdate": {"maxSurge": 1}})
    assert "would stall on a" in ask(surging)[1]
    assert "would stall on a" in ask(surging, holder, own=OwnPods((holder,)))[1]


def test_another_pods_anti_affinity_gets_a_note(ask):
    term = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    shy = known("shy", nodeName="a", affinity=affinity)
    assert "other pods' anti-affinity" in ask(workload(spec()), shy)[1]
    assert "anti-affinity" not in ask({"spec": spec()}, shy)[1]


def test_a_deployments_pods_are_told_apart_by_template():
    sets = [
        {"metadata": {"uid": f"set-{n}", "ownerReferences": [{"uid": "web"}], "annotations": {REVISION: n}}}
        for n in "12"
    ]
    pods = [known("old", "set-1", created="1", nodeName="a"), known("new", "set-2", created="2", nodeName="a")]
    pods.append(known("waiting", "set-2", created="3"))
    deployment = workload(spec()) | {"status": {"updatedReplicas": 2}}
    expected = OwnPods((pods[1],), (pods[0],))
    assert own_pods(deployment, "default", [*pods, known("stranger", nodeName="a")], sets) == expected
    assert own_pods(deployment, "default", pods, None) == expected


@pytest.mark.parametrize(("version", "is_dropped"), [("v1.31.4", True), ("v1.33.4-eks-1", True), ("v1.34.3", False)])
async def test_pod_level_resources_count_only_where_the_server_keeps_them(api, tmp_path, version, is_dropped):
    status = {
        "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    api.create(kinds.NODE, {"metadata": {"name": "a"}, "status": status})
    (tmp_path / "f").write_text(yaml.safe_dump({"spec": spec(resources={"requests": {"cpu": 8}})}))
    (answer,) = await answers_to(client_at(api, {"gitVersion": version}), subjects_in(str(tmp_path / "f")), "default")
    assert answer["fits"] == is_dropped
    assert any("pod-level resources are left out" in note for note in answer["notes"]) == is_dropped

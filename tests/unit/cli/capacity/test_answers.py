"""Whole answers of `capacity`, and the victims that `explain` shows for the same clusters."""

import random

import msgspec
import pytest
from msgspec.structs import replace

from hostfit.api.builtin import Pod
from hostfit.api.full_node import FullNode
from hostfit.api.full_pod import FullPod
from hostfit.api.selector import LabelSelector
from hostfit.cli.capacity.answers import capacity_of, subject_asking_for
from hostfit.cli.capacity.text import print_answer
from hostfit.cli.explain import text
from hostfit.cli.explain.answers import prospects
from hostfit.core.explain.nodes import ClusterSnapshot, KnownPod
from hostfit.core.explain.rollouts import OwnPods, WorkloadContext
from hostfit.core.scheduling.pods import facts_of
from hostfit.core.scheduling.preemption import DisruptionBudget
from hostfit.errors import HostfitError
from tests.unit.core.admission.kit import container, node
from tests.unit.core.scheduling.kit import report_after

NO_CONTEXT = WorkloadContext({}, OwnPods())


def cluster_of(owner=None, memory="64Gi", **nodes):
    """Each node has two zones of eight CPUs, which pods with these CPUs fill in turn. None stands for no policy."""
    status = {"allocatable": {"cpu": 16, "memory": memory, "pods": 110}}
    status["conditions"] = [{"type": "Ready", "status": "True"}]
    reports, pods = [], []
    for name, sizes in nodes.items():
        own = []
        for number, cpus in enumerate(sizes or ()):
            metadata = {"name": f"{name}{number}", "uid": f"{name}{number}", "namespace": "default"}
            metadata["ownerReferences"] = [{"kind": owner}] if owner else []
            manifest = {"metadata": metadata, "spec": {"nodeName": name, "containers": [container("main", cpus)]}}
            own.append(KnownPod(facts_of(msgspec.convert(manifest, Pod)), msgspec.convert(manifest, FullPod)))
        if sizes is not None:
            reports.append(replace(report_after(node([8, 8]), *(pod.facts for pod in own)), name=name))
        pods += own
    full = [msgspec.convert({"metadata": {"name": name}, "status": status}, FullNode) for name in nodes]
    return ClusterSnapshot(full, reports, pods)


def capacity(cpu, cluster, memory=None):
    return capacity_of(cluster, subject_asking_for(str(cpu), memory), NO_CONTEXT)


def moves(answer):
    return [(move["gain"], {pod["name"]: pod["to"] for pod in move["pods"]}) for move in answer["moves"]]


@pytest.mark.parametrize(
    ("cpu", "memory", "fit", "stranded"),
    [(6, None, 1, 7), (2, None, 6, 1), (9, None, 0, 13), (2, "20Gi", 3, 7), ("1500m", None, 8, None)],
)
def test_the_count_and_the_stranded_cpus(cpu, memory, fit, stranded):
    answer = capacity(cpu, cluster_of(a=[3], b=None), memory)
    assert (answer["fit"], answer["strandedCPUs"]) == (fit, stranded)
    assert answer["nodes"][1] == {
        "name": "b",
        "fit": 0,
        "zones": [],
        "strandedCPUs": None,
        "reasons": ["no TopologyPolicy selects the node"],
    }


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        (cluster_of(a=[3, 8], b=[4, 8]), [(1, {"a0": "b"})]),
        (cluster_of(a=[2, 1, 1, 1, 8], b=[5, 8]), [(1, {"a0": "b", "a1": "b"})]),
        (cluster_of(a=[3, 8], b=[8, 8]), [(1, {"a0": None})]),
        (cluster_of(a=[3, 8], b=[]), [(1, {"a0": None})]),
        (cluster_of(a=[7, 8], b=[6, 8]), []),
        (cluster_of("DaemonSet", a=[3, 8], b=[4, 8]), []),
    ],
)
def test_the_moves(cluster, expected):
    assert moves(capacity(6, cluster)) == expected


def test_the_moves_together_gain_what_they_promise():
    rng, promised = random.Random(0), 0
    for _ in range(40):
        cluster = cluster_of(**{name: [rng.randint(1, 4) for _ in range(rng.randint(1, 3))] for name in "abcd"})
        before = capacity(cpu := rng.randint(4, 7), cluster)
        possible = [(gain, places) for gain, places in moves(before) if all(places.values())]
        for _, places in possible:
            pods = [pod for pod in cluster.pods if pod.facts.name in places]
            cluster = cluster.without(places)
            for name, to in places.items():
                cluster = cluster.with_pod(next(pod for pod in pods if pod.facts.name == name), to)
        gain = sum(gain for gain, _ in possible)
        assert capacity(cpu, cluster)["fit"] == before["fit"] + gain
        promised += gain
    assert promised > 20


def test_the_text(capsys):
    print_answer(capacity(6, cluster_of(a=[3], b=[4, 8])))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "1 more of this pod fits, on 1 of 2 nodes. That leaves 11 free CPUs stranded."
    assert lines[2] == "a 1 5 8 7" and lines[-1] == "+1 default/a0 3 a b"


@pytest.mark.parametrize(
    ("cpu", "memory", "message"),
    [
        (None, "1Gi", "needs --cpu"),
        ("six", None, "--cpu: 'six' is not a quantity"),
        ("0", None, "not above 0"),
        ("-1", None, "not above 0"),
        ("1", "8GB", "--memory: '8GB' is not a quantity"),
        ("1", "8", "add a unit"),
        ("1", "512m", "add a unit"),
    ],
)
def test_a_bad_amount_names_its_flag(cpu, memory, message):
    with pytest.raises(HostfitError, match=message):
        subject_asking_for(cpu, memory)


@pytest.mark.parametrize(
    ("fields", "allowed", "line"),
    [
        ({}, 1, "To free a zone of a, the scheduler would evict default/a1 (priority 0)."),
        ({}, 0, "Evicting default/a1 (priority 0) would free a zone of a, but a PodDisruptionBudget forbids that."),
        ({"preemption_policy": "Never"}, 1, "zone 1 has 3)"),
        ({"priority": 0}, 1, "zone 1 has 3)"),
    ],
)
def test_explain_shows_who_would_be_evicted(capsys, fields, allowed, line):
    subject = subject_asking_for("7", None).with_spec(**{"priority": 1} | fields)
    budgets = [DisruptionBudget("default", LabelSelector(), allowed)]
    cluster = cluster_of(a=[4, 5])
    cluster = ClusterSnapshot(
        cluster.nodes,
        [cluster.cache.nodes["a"].report],
        [pod._replace(facts=replace(pod.facts, started_at=age)) for age, pod in enumerate(cluster.pods)],
    )
    text.print_answer(
        {"kind": "Pod", "namespace": "", "name": "", **prospects(cluster, subject, NO_CONTEXT, (), budgets)}
    )
    assert capsys.readouterr().out.rstrip().endswith(line)

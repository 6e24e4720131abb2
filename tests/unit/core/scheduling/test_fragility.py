"""A pod is fragile if another pod's leaving would make the kubelet reject it."""

import random

import pytest

from hostfit.core.admission import admit, outcomes, release
from hostfit.core.scheduling.fit import Fit, NodeSnapshot, fit
from hostfit.core.scheduling.fragility import is_fragile
from tests.random_pods import Appetite, random_spec
from tests.unit.core.admission.kit import NIC, container, demand, demand_of_dict, node
from tests.unit.core.scheduling.kit import facts, report_after

TIED = demand(container("main", 1), init=[container("first", 2), container("second", 5)])


@pytest.mark.parametrize(
    ("holders", "scope", "wanted", "expected"),
    [
        ((3, 4), "container", TIED, True),
        ((7,), "container", TIED, False),
        ((3, 4), "pod", TIED, False),
        ((3, 4), "container", demand(container("main", 5)), False),
    ],
)
def test_an_init_container_may_tie_its_pod_to_a_zone_that_opens(holders, scope, wanted, expected):
    report = report_after(node([7, 8], scope=scope), *(facts(str(cpus), cpus) for cpus in holders))
    assert is_fragile(NodeSnapshot(report), wanted) == expected


def test_a_pod_is_fragile_exactly_if_one_departure_rejects_it():
    rng, fragile = random.Random(0), 0
    for _ in range(1500):
        state = node([8, 8], rng.choice(["single-numa-node", "restricted"]), rng.choice(["container", "pod"]))
        holders = [facts(str(number), rng.randint(1, 4)) for number in range(rng.randint(1, 3))]
        report, wanted = report_after(state, *holders), demand_of_dict(random_spec(rng, Appetite(7, devices=(NIC,))))
        if isinstance(fit(NodeSnapshot(report), wanted), Fit) and admit(report.state, wanted).admitted:
            verdicts = (one for gone in report.holdings for one in outcomes(release(report.state, gone), wanted))
            is_rejected = not all(verdict.admitted for verdict in verdicts)
            assert is_fragile(NodeSnapshot(report), wanted) == is_rejected
            fragile += is_rejected
    assert fragile >= 3

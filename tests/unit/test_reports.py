import json

import pytest

from hostfit.controller.reports import parse_report


@pytest.mark.parametrize(
    ("spec", "status", "policy", "generation"),
    [
        ({"scheduling": {"strategy": "OfALaterRelease"}}, {}, None, 3),
        ({"volumeOrders": [{}]}, {}, "all", 3),
        ({}, {"zones": [{}]}, "all", 3),
        ({}, {"conditions": [{}]}, "all", -1),
    ],
)
def test_of_an_unreadable_report_the_operator_keeps_its_own_fields_and_trusts_no_other(
    spec, status, policy, generation
):
    status = {"observedGeneration": 3, "agent": {"podUID": "a", "version": "1"}, **status}
    body = {"metadata": {"name": "node", "uid": "u"}, "spec": {"policy": "all", **spec}, "status": status}
    report = parse_report(json.dumps(body).encode())
    assert (report.metadata.uid, report.spec.policy, report.status.observed_generation) == ("u", policy, generation)
    assert report.agent is None

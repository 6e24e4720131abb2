import json
from functools import partial

import pytest
from msgspec.structs import replace

from hostfit.core.budgets import parse_budget, violations
from hostfit.core.preemption import mend_victims
from tests.unit.admission_kit import node
from tests.unit.scheduling_kit import NODE, accounts_of, facts

# Zone 0 holds a and b, and zone 1 holds c and d.
PODS = {uid: facts(uid, 4, node=NODE, labels=(("app", uid),)) for uid in "abcd"}


def guarding(app):
    spec = {"selector": {"matchLabels": {"app": app}}}
    return parse_budget(json.dumps({"metadata": {"namespace": "default"}, "spec": spec}).encode())


@pytest.mark.parametrize(
    ("proposed", "priorities", "guarded", "expected"),
    [
        ("ab", {}, "", "ab"),
        ("cdx", {}, "", "cdx"),
        ("ac", {"b": 5}, "", "cd"),
        ("acx", {"d": 5}, "", "abx"),
        ("ac", {"b": 5}, "d", "ab"),
        ("a", {"b": 10}, "", "cd"),
        ("ac", {"b": 10, "d": 20}, "", None),
    ],
)
def test_victims_free_a_whole_zone_and_no_more(proposed, priorities, guarded, expected):
    pods = [replace(pod, priority=priorities.get(uid, 0)) for uid, pod in PODS.items()]
    account = accounts_of(node([8, 8]), *pods).nodes[NODE]
    count = partial(violations, [guarding(app) for app in guarded])
    mended = mend_victims(account, facts("big", 8, priority=10), list(proposed), count)
    assert (mended and "".join(sorted(mended))) == expected


def test_a_victim_that_is_still_in_flight_frees_its_zone():
    accounts = accounts_of(node([8, 0]))
    accounts.set_pod(None, PODS["a"])
    assert mend_victims(accounts.nodes[NODE], facts("big", 8, priority=1), ["x"], lambda _: 0) == ["x", "a"]

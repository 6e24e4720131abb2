"""The files under monitoring/, judged by Prometheus's own promtool."""

import json

import yaml

from tests.lab.paths import CHECKOUT
from tests.lab.shell import run
from tests.lab.tools import promtool
from tests.queries import MONITORING, alerts, queries

CASES = CHECKOUT / "tests/data/alerts-test.yaml"


def test_each_alert_fires_on_its_fault_and_only_then():
    run(promtool(), "check", "rules", "--lint-fatal", MONITORING / "alerts.yaml")
    run(promtool(), "test", "rules", CASES)
    cases = [case for test in yaml.safe_load(CASES.read_text())["tests"] for case in test["alert_rule_test"]]
    tried = {(case["alertname"], "exp_alerts" in case) for case in cases}
    assert tried == {(rule["alert"], fires) for rule in alerts() for fires in (True, False)}


def test_each_query_of_the_dashboard_parses(tmp_path):
    rules = [{"record": f"query:{number}", "expr": query} for number, (query, _) in enumerate(queries())]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(rules)} rules found" in run(promtool(), "check", "rules", tmp_path / "rules.json").stdout

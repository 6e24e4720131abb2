"""The queries under monitoring/, and what they ask for that nothing exports."""

import json
import re

import yaml

from tests.lab.paths import CHECKOUT

MONITORING = CHECKOUT / "monitoring"
_CLAUSE = r"\b(?:by|without|on|ignoring|group_left|group_right) *\(([^)]*)\)"
_SELECTOR = r"(?<![\w.])([a-z_]\w*)\b(?! *\()(?:\{([^}]*)\})?"
_KEYWORDS = {"and", "or", "unless", "bool", "offset"}


def alerts():
    return [
        rule for group in yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"] for rule in group["rules"]
    ]


def queries():
    """Each query, with the labels that its texts show."""
    for rule in alerts():
        yield rule["expr"], re.findall(r"\$labels\.(\w+)", " ".join(rule["annotations"].values()))
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in panel.get("targets", ()):
            yield target["expr"].replace("$__rate_interval", "5m"), re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])


def faults(query, shown, samples):
    grouped = {label for clause in re.findall(_CLAUSE, query) for label in re.findall(r"\w+", clause)}
    bare = re.sub(r"\[\w+\]", "", re.sub(_CLAUSE, "", query))
    selectors = [found for found in re.findall(_SELECTOR, bare) if found[0] not in _KEYWORDS]
    if not selectors:
        yield f"no metric in {query}"
    for name, matchers in selectors:
        series = [sample.labels for sample in samples if sample.name == name]
        if not series:
            yield f"no metric {name}"
            continue
        matchers = re.findall(r'(\w+)(=~|!~|!=|=)"([^"]*)"', matchers)
        for label in sorted({*grouped, *shown, *(label for label, _, _ in matchers)} - series[0].keys()):
            yield f"{name} has no label {label}"
        # A pattern is for values that a sound cluster may not show, such as error codes.
        for label, operator, value in matchers:
            if operator in ("=", "!=") and all(labels.get(label) != value for labels in series):
                yield f"{name} has no {label}={value}"
    for label in sorted(set(shown) - grouped if grouped else ()):
        yield f"{query} drops the label {label}"

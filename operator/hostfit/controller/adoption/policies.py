"""The MutatingAdmissionPolicy, and its binding, by which a TopologyPolicy adopts pods. It does no I/O."""

import hashlib
from collections.abc import Sequence

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.kinds import Kind
from hostfit.api.names import DEFAULT_SCHEDULER, SCHEDULER_NAME, child_labels
from hostfit.api.selector import LabelRequirement
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.controller.guards.policies import literal
from hostfit.core.adoption import selectors_of

_IS_DAEMON = "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')"
_PATCH = f"[JSONPatch{{op: 'replace', path: '/spec/schedulerName', value: {literal(SCHEDULER_NAME)}}}]"


def mutating_policy(kind: Kind, policy: TopologyPolicy, own_namespace: str) -> Json | None:
    if not (selectors := selectors_of(policy.spec, own_namespace)):
        return None
    digest = hashlib.sha256(policy.name.encode()).hexdigest()[:8]
    metadata = {
        "name": f"hostfit-{policy.name[:200].rstrip('.-')}-{digest}-adopt",
        "labels": child_labels("adoption"),
        "ownerReferences": [kinds.TOPOLOGY_POLICY.reference(policy.name, policy.metadata.uid)],
    }
    conditions = {
        "default-scheduler": f"object.spec.?schedulerName.orValue('') == {literal(DEFAULT_SCHEDULER)}",
        "no-node": "object.spec.?nodeName.orValue('') == ''",
        "stays-on-governed-nodes": f"!{_IS_DAEMON} || ({_is_confined(selectors.daemon_nodes)})",
    }
    spec = {
        # A pod that is not adopted is better than one that cannot be created.
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "matchConstraints": {
            # A pod's scheduler cannot change afterwards.
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
            "namespaceSelector": selectors.namespaces.to_json(),
            "objectSelector": selectors.pods.to_json(),
        },
        "matchConditions": [{"name": name, "expression": expression} for name, expression in conditions.items()],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": _PATCH}}],
    }
    return kind.manifest(metadata, spec=spec)


def binding(kind: Kind, policy: Json) -> Json:
    return kind.manifest(policy["metadata"], spec={"policyName": policy["metadata"]["name"], "matchResources": None})


def _is_confined(requirements: Sequence[LabelRequirement] | None) -> str:
    if requirements is None:
        return "false"
    # A node's network plugin is on the host's network, and must start before the node's agent can.
    terms = ["!object.spec.?hostNetwork.orValue(false)", "has(object.spec.nodeSelector)"]
    for one in requirements:
        terms.append(f"{literal(one.key)} in object.spec.nodeSelector")
        if one.values:
            is_listed = f"(object.spec.nodeSelector[{literal(one.key)}] in {literal(one.values)})"
            terms.append(is_listed if one.operator == "In" else f"!{is_listed}")
    return " && ".join(terms)

"""The nodes that a plugin's pod runs on, as one label selector."""

from hostfit.api.base import Json
from hostfit.migrate.value import Value

_FIX = "a HostPathDevice selects by labels that must all hold, so give those nodes one label and select that"


def node_selector(pod: Value) -> Json:
    labels = {key: value.text() for key, value in pod["nodeSelector"].fields().items()}
    terms = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    alternatives = [_requirements(term) for term in terms.items()]
    expressions = alternatives[0] if alternatives else []
    for other in alternatives[1:]:
        expressions = _either(expressions, other, terms)
    return {key: value for key, value in (("matchLabels", labels), ("matchExpressions", expressions)) if value}


def _requirements(term: Value) -> list[Json]:
    if term["matchFields"].items():
        raise term["matchFields"].error(f"matchFields cannot be carried over: {_FIX}")
    found = []
    for item in term["matchExpressions"].items():
        operator, values = item["operator"].text(), [value.text() for value in item["values"].items()]
        if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise item["operator"].wrong(_FIX)
        if bool(values) != operator.endswith("In"):
            raise item["values"].wrong("give values with In and NotIn, and none with Exists and DoesNotExist")
        found.append({"key": item["key"].text(), "operator": operator} | ({"values": values} if values else {}))
    return found


def _either(first: list[Json], second: list[Json], terms: Value) -> list[Json]:
    """Two alternatives are one selector if they differ only in the values of one label."""
    common = [item for item in first if item in second]
    if len(common) in (len(first), len(second)):
        return common
    match [item for item in (*first, *second) if item not in common]:
        case [one, other] if one["key"] == other["key"] and one["operator"] == other["operator"] == "In":
            return [*common, one | {"values": list(dict.fromkeys(one["values"] + other["values"]))}]
    raise terms.error(f"these alternative nodeSelectorTerms cannot be carried over: {_FIX}")

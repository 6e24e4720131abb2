"""The RBAC permissions that hostfit needs for a target. One list serves both to grant them and to check them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hostfit.api import kinds, names
from hostfit.api.base import Json

ACCOUNTS_NAMESPACE = "hostfit-sources"
"""The namespace of the ServiceAccounts. No remote pod runs in it, because such a pod could mount the token."""
IDENTITY_NAMESPACE = "kube-system"
"""This namespace's UID identifies a cluster."""


class TargetPermission(NamedTuple):
    kind: kinds.Kind
    verbs: tuple[str, ...]
    subresource: str = ""

    @property
    def resource(self) -> str:
        return f"{self.kind.plural}/{self.subresource}".rstrip("/")


_MANAGE = ("get", "list", "watch", "create", "delete")
IN_NAMESPACE = (
    TargetPermission(kinds.POD, (*_MANAGE, "patch")),
    TargetPermission(kinds.POD, ("get",), "log"),
    TargetPermission(kinds.CONFIG_MAP, (*_MANAGE, "update")),
    TargetPermission(kinds.SECRET, (*_MANAGE, "update")),
)
TO_JUDGE_NODES = (TargetPermission(kinds.NODE, ("list", "watch")), TargetPermission(kinds.POD, ("list", "watch")))
TO_COUNT_DRA_DEVICES = tuple(
    TargetPermission(kind, ("list",)) for kind in (kinds.DEVICE_CLASS, kinds.RESOURCE_SLICE, kinds.RESOURCE_CLAIM)
)
"""Granted, but never required, since the first release's accounts lack them."""
TO_COPY_EVENTS = (TargetPermission(kinds.EVENT, ("list", "watch")),)
"""Likewise."""
# A WebSocket starts with GET, and SPDY with POST.
TO_EXEC = tuple(TargetPermission(kinds.POD, ("get", "create"), subresource) for subresource in ("exec", "attach"))
TO_FORWARD_PORTS = (TargetPermission(kinds.POD, ("get", "create"), "portforward"),)
TO_SERVE_STREAMS = tuple(TargetPermission(kind, ("create",)) for kind in (kinds.TOKEN_REVIEW, kinds.SUBJECT_REVIEW))
"""These are needed in the sending cluster, and the first release's install lacks them."""


def _rule(permission: TargetPermission, *only: str) -> Json:
    rule = {"apiGroups": [permission.kind.group], "resources": [permission.resource], "verbs": list(permission.verbs)}
    return rule | {"resourceNames": list(only)} if only else rule


def account_objects(
    name: str, namespaces: Sequence[str], *, judges_nodes: bool, extra: Sequence[TargetPermission] = ()
) -> list[tuple[kinds.Kind, Json]]:
    """The ServiceAccount and its RBAC objects. The last object is the Secret that receives the token.

    `extra` is granted in each namespace.
    """
    role, labels = f"hostfit-source-{name}", {names.ACCOUNT_LABEL: name}
    account = {"name": name, "namespace": ACCOUNTS_NAMESPACE}

    def one(kind: kinds.Kind, metadata: Json, **body: object) -> tuple[kinds.Kind, Json]:
        return kind, kind.manifest({"labels": labels} | metadata, **body)

    def granting(
        kind: kinds.Kind, binding: kinds.Kind, where: Json, rules: list[Json]
    ) -> list[tuple[kinds.Kind, Json]]:
        reference = {"apiGroup": kind.group, "kind": kind.kind, "name": role}
        subjects = [{"kind": "ServiceAccount", **account}]
        return [one(kind, where, rules=rules), one(binding, where, roleRef=reference, subjects=subjects)]

    everywhere = [
        _rule(TargetPermission(kinds.NAMESPACE, ("get",)), *sorted({IDENTITY_NAMESPACE, *namespaces})),
        _rule(TargetPermission(kinds.PRIORITY_CLASS, ("get",)), names.GUEST_CLASS),
        _rule(TargetPermission(kinds.TOPOLOGY_POLICY, ("list",))),
        *map(_rule, (*TO_JUDGE_NODES, *TO_COUNT_DRA_DEVICES) if judges_nodes else ()),
    ]
    objects = [
        one(kinds.NAMESPACE, {"name": ACCOUNTS_NAMESPACE, "labels": {}}),
        one(kinds.PRIORITY_CLASS, {"name": names.GUEST_CLASS, "labels": {}}, value=0, preemptionPolicy="Never"),
        one(kinds.SERVICE_ACCOUNT, account),
        *granting(kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING, {"name": role}, everywhere),
    ]
    for namespace in namespaces:
        where = {"name": role, "namespace": namespace}
        objects += granting(
            kinds.ROLE, kinds.ROLE_BINDING, where, list(map(_rule, (*IN_NAMESPACE, *TO_COPY_EVENTS, *extra)))
        )
    token = account | {"annotations": {"kubernetes.io/service-account.name": name}}
    return [*objects, one(kinds.SECRET, token, type="kubernetes.io/service-account-token")]


def revoked(old_roles: Iterable[Json], new_roles: Iterable[Json]) -> list[str]:
    """What an account loses when its Roles are replaced, in words."""
    old, new = _resources_by_namespace(old_roles), _resources_by_namespace(new_roles)
    lost = [f"the namespace {namespace}" for namespace in old.keys() - new.keys()]
    lost += {resource for namespace in old.keys() & new.keys() for resource in old[namespace] - new[namespace]}
    return sorted(lost)


def _resources_by_namespace(roles: Iterable[Json]) -> dict[str, set[str]]:
    return {
        role["metadata"]["namespace"]: {name for rule in role.get("rules") or () for name in rule["resources"]}
        for role in roles
    }

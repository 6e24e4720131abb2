"""One RBAC permission from each role of the install. Checking them reveals a missing role or binding."""

from typing import NamedTuple

from hostfit.api import names


class InstallPermission(NamedTuple):
    account: str
    verb: str
    resource: str
    """As `kubectl auth can-i` spells it: PLURAL[.GROUP][/SUBRESOURCE]."""
    in_own_namespace: bool = False


_STATUSES = f"topologystatuses.{names.GROUP}"

INSTALL_PERMISSIONS = (
    InstallPermission(names.OPERATOR, "watch", f"hostpathdevices.{names.GROUP}"),
    InstallPermission(names.OPERATOR, "watch", f"topologypolicies.{names.GROUP}"),
    InstallPermission(names.OPERATOR, "watch", f"clustertargets.{names.GROUP}"),
    InstallPermission(names.OPERATOR, "create", _STATUSES),
    InstallPermission(names.OPERATOR, "patch", f"{_STATUSES}/status"),
    InstallPermission(names.OPERATOR, "patch", "nodes"),
    InstallPermission(names.OPERATOR, "watch", "pods"),
    InstallPermission(names.OPERATOR, "create", "daemonsets.apps", in_own_namespace=True),
    InstallPermission(names.AGENT, "watch", _STATUSES),
    InstallPermission(names.AGENT, "patch", f"{_STATUSES}/status"),
    InstallPermission(names.AGENT, "watch", "pods"),
    InstallPermission(names.DISKS, "patch", f"{_STATUSES}/status"),
    InstallPermission(names.SCHEDULER, "watch", _STATUSES),
    InstallPermission(names.SCHEDULER, "create", "pods/binding"),
    InstallPermission(names.SCHEDULER, "create", "pods/eviction"),
    InstallPermission(names.SCHEDULER, "update", "persistentvolumeclaims"),
    InstallPermission(names.SCHEDULER, "create", "persistentvolumes"),
)
MULTICLUSTER = InstallPermission(names.OPERATOR, "create", "nodes")

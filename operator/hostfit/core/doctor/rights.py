"""A right from each role of the install, so that a role or binding that is missing shows."""

from typing import NamedTuple

from hostfit.api import names


class Right(NamedTuple):
    account: str
    verb: str
    resource: str
    """As `kubectl auth can-i` spells it: PLURAL[.GROUP][/SUBRESOURCE]."""
    in_own_namespace: bool = False


_STATUSES = f"topologystatuses.{names.GROUP}"

RIGHTS = (
    Right(names.OPERATOR, "watch", f"hostpathdevices.{names.GROUP}"),
    Right(names.OPERATOR, "watch", f"topologypolicies.{names.GROUP}"),
    Right(names.OPERATOR, "watch", f"clustertargets.{names.GROUP}"),
    Right(names.OPERATOR, "create", _STATUSES),
    Right(names.OPERATOR, "patch", f"{_STATUSES}/status"),
    Right(names.OPERATOR, "patch", "nodes"),
    Right(names.OPERATOR, "watch", "pods"),
    Right(names.OPERATOR, "create", "daemonsets.apps", in_own_namespace=True),
    Right(names.AGENT, "watch", _STATUSES),
    Right(names.AGENT, "patch", f"{_STATUSES}/status"),
    Right(names.AGENT, "watch", "pods"),
    Right(names.DISKS, "patch", f"{_STATUSES}/status"),
    Right(names.SCHEDULER, "watch", _STATUSES),
    Right(names.SCHEDULER, "create", "pods/binding"),
    Right(names.SCHEDULER, "update", "persistentvolumeclaims"),
    Right(names.SCHEDULER, "create", "persistentvolumes"),
)
MULTICLUSTER = Right(names.OPERATOR, "create", "nodes")

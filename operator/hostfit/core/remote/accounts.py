"""Which ServiceAccount a pod has in a target."""

from hostfit.api.base import Json
from hostfit.api.clustertarget import ClusterTargetSpec

DEFAULT_ACCOUNT = "default"


def remote_account(spec: ClusterTargetSpec, pod: Json) -> str | None:
    """The account that the pod's own is mapped to, or None."""
    wanted = (pod["metadata"]["namespace"], _account(pod))
    mapped = (one.remote_name or one.name for one in spec.service_accounts or () if (one.namespace, one.name) == wanted)
    return next(mapped, None)


def unmapped_account(spec: ClusterTargetSpec, pod: Json, remote_pod: Json) -> str | None:
    """The pod's own account, if its remote pod has fallen back to `default`."""
    has_fallen_back = _account(remote_pod) == DEFAULT_ACCOUNT and remote_account(spec, pod) != DEFAULT_ACCOUNT
    return _account(pod) if has_fallen_back and _account(pod) != DEFAULT_ACCOUNT else None


def _account(pod: Json) -> str:
    return str(pod["spec"].get("serviceAccountName") or DEFAULT_ACCOUNT)

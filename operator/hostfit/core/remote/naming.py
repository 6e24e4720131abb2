"""The names of objects in a target. They are deterministic, so that any step can safely be repeated."""

import hashlib
import re

import msgspec

from hostfit.api import names
from hostfit.api.base import Json

REMOTE_LABEL_PREFIX = f"guest.{names.GROUP}/"


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def fingerprint(value: object) -> str:
    """A short name for any JSON value."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def source_id(cluster_id: str, target: str) -> str:
    """The label value on every object that one ClusterTarget of one cluster has created in the target."""
    return _digest(cluster_id, target)[:32]


def virtual_node_name(target: str) -> str:
    return f"hostfit-{target}"


def remote_pod_name(source: str, pod: Json) -> str:
    metadata = pod["metadata"]
    return f"{metadata['name'][:50].rstrip('.-')}-{_digest(source, metadata['uid'])[:12]}"


def may_be_remote_pod(name: str) -> bool:
    return bool(re.search("-[0-9a-f]{12}$", name))


def remote_pod_key(source: str, pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{remote_pod_name(source, pod)}"


def copy_name(source: str, name: str) -> str:
    return f"{name[:200].rstrip('.-')}-{_digest(source, name)[:16]}"


def remote_pod_label(source: str, key: str) -> str:
    """The key under which a remote pod carries a label. No selector in the target matches it by accident."""
    return REMOTE_LABEL_PREFIX + _digest(source, key)[:32]


def whereabouts(target: str, cluster_id: str, key: str, uid: str) -> dict[str, str]:
    """The annotations that link a pod to its remote pod."""
    namespace, _, name = key.partition("/")
    return {
        names.TARGET: target,
        names.REMOTE_CLUSTER_ID: cluster_id,
        names.REMOTE_NAMESPACE: namespace,
        names.REMOTE_POD: name,
        names.REMOTE_UID: uid,
    }

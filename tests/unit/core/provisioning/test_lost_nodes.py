"""When a node's claims may be released, and what goes with them."""

import msgspec
import pytest

from hostfit.api.full_node import FullNode
from hostfit.api.full_pod import FullPod
from hostfit.core.provisioning.lost_nodes import OUT_OF_SERVICE, must_go, stranded_on, why_maybe_alive, why_moved
from tests.unit.core.storage.kit import claim, volume


def node(ready, *taints):
    spec = {"taints": [{"key": key, "effect": "NoExecute"} for key in taints]}
    status = {"conditions": [{"type": "Ready", "status": ready}]}
    return msgspec.convert({"metadata": {"name": "n"}, "spec": spec, "status": status}, FullNode)


def pod(on, ready="False", owned=False):
    owners = [{"kind": "StatefulSet", "name": "db", "controller": True}] * owned
    spec = {"nodeName": on, "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "a"}}]}
    status = {"conditions": [{"type": "Ready", "status": ready}]}
    metadata = {"name": "p", "namespace": "default", "ownerReferences": owners}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, FullPod)


@pytest.mark.parametrize(
    ("found", "pods", "doubt"),
    [
        (node("True", OUT_OF_SERVICE), [], "it is Ready"),
        (node("Unknown", "node.kubernetes.io/unreachable"), [], "may only be cut off"),
        (node("Unknown", OUT_OF_SERVICE), [], None),
        (None, [pod("n", "True")], "was Ready there"),
        (None, [pod("n"), pod("m", "True")], None),
    ],
)
def test_only_an_administrator_can_say_that_a_node_is_gone(found, pods, doubt):
    cause = why_maybe_alive("n", found, pods)
    assert doubt in cause if doubt else cause is None


def test_only_the_claims_that_are_bound_to_the_nodes_volumes_are_stranded():
    def of(name, on, uid):
        return volume(name, 1, on, "x", claimRef={"namespace": "default", "name": "a", "uid": uid})

    volumes, pods = [of("new", "n", "a"), of("old", "n", "earlier"), of("far", "m", "a")], [pod("n")]
    current, released = stranded_on("n", volumes, [claim("a", 1, volumeName="new")], pods)
    assert (current.claim.metadata.name, current.pods, released.claim, released.pods) == ("a", tuple(pods), None, ())
    assert why_moved([current], "n") is None and "on m" in why_moved([current._replace(pods=(pod("m"),))], "n")
    assert [must_go(one, "n") for one in (pod("n"), pod(""), pod("", owned=True))] == [True, False, True]

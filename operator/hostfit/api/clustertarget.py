"""ClusterTarget: another cluster that takes the pods which do not fit here."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from hostfit.api.base import Model, NamespaceName, Resource, cel, checked
from hostfit.api.conditions import Status
from hostfit.api.duration import Duration

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"


class SecretKey(Model):
    """The Secret in hostfit's namespace that contains the target cluster's kubeconfig.

    `hostfit target-account` generates one.
    """

    name: Annotated[
        str, checked((f"self.matches('^{_LABEL}([.]{_LABEL})*$')", "write the name of a Secret"), maxLength=253)
    ]
    """The Secret's name."""
    key: Annotated[str, checked(minLength=1, maxLength=253)] = "config"
    """The key in the Secret that contains the kubeconfig. hostfit uses the kubeconfig's current context."""


class OnUnreachable(Model):
    """What happens to a pod that runs in the target cluster while hostfit cannot reach it."""

    action: Literal["Wait", "Fail"] = "Wait"
    """Wait keeps the pod as it was last seen.

    Fail marks the pod as failed so that its controller replaces it, which means that two copies may run for a time.
    """
    after: Duration = "5m"
    """How long an outage must last before the action is taken."""


_AccountName = Annotated[
    str, checked((f"self.matches('^{_LABEL}([.]{_LABEL})*$')", "write the name of a ServiceAccount"), maxLength=253)
]


class AccountMapping(Model):
    """A ServiceAccount in this cluster, and the one that its pods get in the target."""

    namespace: NamespaceName
    """The namespace of both ServiceAccounts."""
    name: _AccountName
    """The ServiceAccount's name in this cluster."""
    remote_name: _AccountName | None = None
    """Its name in the target, where it must exist. If omitted, the name is the same."""


class ClusterTargetSpec(Model):
    """How to reach the target cluster, and which pods may be sent to it."""

    kubeconfig_secret: SecretKey
    namespaces: Annotated[
        tuple[NamespaceName, ...],
        Field(min_length=1, max_length=256, json_schema_extra={"x-kubernetes-list-type": "set"}),
    ]
    """The namespaces whose pods may be sent to the target.

    The ConfigMaps and Secrets that those pods use are copied with them.
    """
    priority: int = 0
    """When several targets can run a pod, the one with the highest priority gets it."""
    burst_after: Duration = "10s"
    """How long a pod must be unschedulable in this cluster before it is offered to the target."""
    on_unreachable: OnUnreachable | None = None
    service_accounts: Annotated[
        tuple[AccountMapping, ...] | None,
        checked(maxItems=256, **{"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["namespace", "name"]}),
    ] = None
    """The ServiceAccounts that pods keep in the target. Any other pod runs there as `default`.

    A change applies to the pods that are sent after it.
    """
    pod_network: Literal["Separate", "Shared"] = "Separate"
    """Shared says that this cluster can reach the target's pod IPs, and uses none of them itself.

    A pod then shows its IP here, so that Services here send it traffic.
    """
    node_address_type: Literal["InternalIP", "ExternalIP", "Hostname"] | None = None
    """The type of the virtual node's address, at which the API server reaches it for kubectl logs and exec.

    If omitted, it is Hostname if the node has a podCIDR, and InternalIP otherwise.
    """


class ClusterTargetStatus(Status):
    """Whether the target can be used. Its conditions include Ready, Reachable and Authorized."""

    node: str | None = None
    """The name of the virtual node that represents the target in this cluster."""
    placement: Literal["Candidates", "NodeByNode"] | None = None
    """How a node is chosen in the target.

    With Candidates, the target runs the scheduler `hostfit`, which chooses. With NodeByNode, it does not, so this
    cluster checks the target's nodes one by one.
    """
    pods: int | None = None
    """The number of pods that were sent to the target and have not finished."""


class ClusterTarget(Resource):
    """Another cluster that runs pods which do not fit in this one.

    Only pods with the label hostfit.io/burst: "true" are sent to it.
    """

    model_config = ConfigDict(
        json_schema_extra=cel(("size(self.metadata.name) <= 55", "write a name of at most 55 characters"))
    )

    spec: ClusterTargetSpec
    status: ClusterTargetStatus = ClusterTargetStatus.model_construct()

"""Names that users and hostfit's own processes rely on."""

GROUP = "hostfit.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
NAMESPACE = "hostfit-system"

PROBE_PORT = 8080

REPLICAS = 2
"""The default number of the operator's pods, and of the scheduler's."""
MAX_REPLICAS = 10

AGENT = "hostfit-agent"
AGENT_NODE_LABEL = f"{GROUP}/agent"
DRAINS_LABEL = f"{GROUP}/drains"
"""On an agent that closes its resources before it stops."""
MODEL_LABEL = f"{GROUP}/model"
"""On a scheduler whose admission model has the CPU Manager options that the first release lacks."""

DRA_DRIVER = GROUP
NO_EXTENDED_RESOURCE = "ExtendedResourceUnavailable"

DISKS = "hostfit-disks"
DISKS_NODE_LABEL = f"{GROUP}/disks"
DISKS_READY = "DisksReady"
NO_POOLS = "NoPools"
PROVISIONER = f"{GROUP}/local"
CSI_DRIVER = f"csi.{GROUP}"
CSI_VARIABLE = "HOSTFIT_CSI"
PROVISIONERS = (PROVISIONER, CSI_DRIVER)
VOLUME_NODE = f"{GROUP}/node"
VOLUME_DISK = f"{GROUP}/disk"
RECOVERY = f"{GROUP}/recovery"

SCHEDULER = "hostfit-scheduler"
SCHEDULER_NAME = "hostfit"
DEFAULT_SCHEDULER = "default-scheduler"
NOT_ADOPTED = "PodsNotAdopted"
EXTENDER_PORT = 23000
PREDICTED_ZONES = f"{GROUP}/predicted-zones"
RETRY_ANNOTATION = f"{GROUP}/retry-at"
NOMINATED_CONDITION = f"{GROUP}/Nominated"

BURST_LABEL = f"{GROUP}/burst"
STAYS_READY_LABEL = f"{GROUP}/stays-ready"
TARGET = f"{GROUP}/target"
"""The label and taint of a virtual node, and the annotation of a pod on one."""
TARGET_ANSWERS = f"{GROUP}/target-answers"
LEFT_BECAUSE = f"{GROUP}/left-because"
LIFTED_LIMITS = f"{GROUP}/lifted-limits"
REMOTE_CLUSTER_ID = f"{GROUP}/remote-cluster-id"
REMOTE_NAMESPACE = f"{GROUP}/remote-namespace"
REMOTE_POD = f"{GROUP}/remote-pod"
REMOTE_UID = f"{GROUP}/remote-uid"
REMOTE_NODE = f"{GROUP}/remote-node"
KUBELET_PORT = 10250
"""Firewalls that let an API server reach kubelets let it reach this port."""
KUBELET_SIGNER = "kubernetes.io/kubelet-serving"
LOGS_ROUTE_VARIABLE = "HOSTFIT_LOGS_ROUTE"
STREAMS_UNAVAILABLE = "StreamsUnavailable"
CERTIFICATE_NOT_ISSUED = "CertificateNotIssued"
EVENTS_NOT_COPIED = "EventsNotCopied"

# In the cluster that takes the pod.
SOURCE_LABEL = f"{GROUP}/source"
SOURCE_POD = f"{GROUP}/source-pod"
SOURCE_UID = f"{GROUP}/source-uid"
HOLD = f"{GROUP}/hold"
HELD = "Held"
"""The reason in a candidate's PodScheduled condition, whose message is then the node."""
GUEST_CLASS = "hostfit-guest"
ACCOUNT_LABEL = f"{GROUP}/account"

NAME_LABEL = "app.kubernetes.io/name"
COMPONENT_LABEL = "app.kubernetes.io/component"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
OPERATOR = "hostfit-operator"

KUBELET_ROOT = "/var/lib/kubelet"
DEVICE_PLUGIN_DIR = "/var/lib/kubelet/device-plugins"
STATE_DIR = "/var/lib/hostfit"
AGENT_CONFIG = "config.json"
KUBELET_PODRESOURCES = "pod-resources/kubelet.sock"
KUBELET_PLUGIN_REGISTRY = "plugins_registry"
CDI_DIR = "/var/run/cdi"
RUN_DIR = "/run/hostfit"
PODRESOURCES_SOCKET = f"{RUN_DIR}/podresources.sock"


def child_labels(component: str) -> dict[str, str]:
    """All the labels of a child. None is copied from its owner, because a GitOps tool would then claim the child."""
    return {NAME_LABEL: "hostfit", COMPONENT_LABEL: component, MANAGED_BY_LABEL: OPERATOR}

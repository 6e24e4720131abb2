"""Names that users and hostfit's own processes rely on."""

GROUP = "hostfit.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
NAMESPACE = "hostfit-system"

AGENT = "hostfit-agent"
AGENT_NODE_LABEL = f"{GROUP}/agent"

DISKS = "hostfit-disks"
DISKS_NODE_LABEL = f"{GROUP}/disks"
DISKS_READY = "DisksReady"
PROVISIONER = f"{GROUP}/local"
VOLUME_NODE = f"{GROUP}/node"
VOLUME_DISK = f"{GROUP}/disk"
RECOVERY = f"{GROUP}/recovery"

SCHEDULER = "hostfit-scheduler"
SCHEDULER_NAME = "hostfit"
EXTENDER_PORT = 23000
PREDICTED_ZONES = f"{GROUP}/predicted-zones"
RETRY_ANNOTATION = f"{GROUP}/retry-at"

NAME_LABEL = "app.kubernetes.io/name"
COMPONENT_LABEL = "app.kubernetes.io/component"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
OPERATOR = "hostfit-operator"

KUBELET_ROOT = "/var/lib/kubelet"
DEVICE_PLUGIN_DIR = "/var/lib/kubelet/device-plugins"
STATE_DIR = "/var/lib/hostfit"
KUBELET_PODRESOURCES = "pod-resources/kubelet.sock"
RUN_DIR = "/run/hostfit"
PODRESOURCES_SOCKET = f"{RUN_DIR}/podresources.sock"


def child_labels(component: str) -> dict[str, str]:
    """All the labels of a child. None comes from its owner, or a GitOps tool would take the child for its own."""
    return {NAME_LABEL: "hostfit", COMPONENT_LABEL: component, MANAGED_BY_LABEL: OPERATOR}

"""The DaemonSet of the only pods that touch disks. It selects the nodes with a storage pool or a CSI mount."""

from hostfit.api.base import Json
from hostfit.api.names import CSI_VARIABLE, DISKS, DISKS_NODE_LABEL, STATE_DIR
from hostfit.controller.install import Install
from hostfit.controller.workloads.daemonset import node_container, node_daemon_set


def disks_daemon_set(install: Install, owners: list[Json], max_unavailable: int = 1) -> Json:
    variables = {
        CSI_VARIABLE: "true",
        "HOSTFIT_KUBELET_ROOT": install.options.kubelet_root,
        # gRPC would otherwise stop its threads for each program that the pod starts.
        "GRPC_ENABLE_FORK_SUPPORT": "false",
    }
    for_csi = [{"name": name, "value": value} for name, value in variables.items()] if install.options.csi else []
    container = node_container(install, "disks", *for_csi) | {
        "resources": {"requests": {"memory": "64Mi"}, "limits": {"memory": "512Mi"}},
        # Only a privileged container may open block devices that appear after its start.
        "securityContext": {"privileged": True, "runAsUser": 0, "runAsGroup": 0, "readOnlyRootFilesystem": True},
        "volumeMounts": [
            {"name": "host", "mountPath": "/host", "mountPropagation": "HostToContainer"},
            {"name": "state", "mountPath": STATE_DIR},
        ],
    }
    pod = {
        # This lets it run the node's own lvm, with the node's locks and configuration.
        "hostPID": True,
        "containers": [container],
        "volumes": [
            {"name": "host", "hostPath": {"path": "/", "type": "Directory"}},
            {"name": "state", "hostPath": {"path": STATE_DIR, "type": "DirectoryOrCreate"}},
        ],
    }
    return node_daemon_set(install, owners, DISKS, "disks", DISKS_NODE_LABEL, pod, max_unavailable)

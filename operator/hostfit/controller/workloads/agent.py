"""The agents' DaemonSet."""

import posixpath

from hostfit.api.base import Json
from hostfit.api.names import (
    AGENT,
    AGENT_NODE_LABEL,
    CDI_DIR,
    DRAINS_LABEL,
    KUBELET_PLUGIN_REGISTRY,
    RUN_DIR,
    STATE_DIR,
)
from hostfit.controller.install import Install
from hostfit.controller.workloads.daemonset import field_variable, node_container, node_daemon_set

# Every node pays for the agent's memory, and docstrings and the columns of tracebacks take over 2 MiB.
LEAN_PYTHON = {"PYTHONOPTIMIZE": "2", "PYTHONNODEBUGRANGES": "1"}
# Small freed blocks that glibc keeps for each thread would pin pages, and large ones get mappings of their own.
LEAN_MALLOC = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.mmap_threshold=65536"}
AGENT_SECURITY = {
    # The kubelet's sockets belong to root. The capability lets it look into other users' directories.
    "runAsUser": 0,
    "runAsGroup": 0,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"], "add": ["DAC_READ_SEARCH"]},
    "seccompProfile": {"type": "RuntimeDefault"},
    # Under SELinux no ordinary container may reach those sockets.
    "seLinuxOptions": {"type": "spc_t"},
}


def _plugin_registry(install: Install) -> str:
    return posixpath.join(install.options.kubelet_root, KUBELET_PLUGIN_REGISTRY)


def _container(install: Install) -> Json:
    options = install.options
    group = options.podresources_group
    env = [
        field_variable("HOSTFIT_NODE_ADDRESS", "status.hostIP"),
        {"name": "HOSTFIT_KUBELET_ROOT", "value": options.kubelet_root},
        {"name": "HOSTFIT_DEVICE_PLUGIN_DIR", "value": options.device_plugin_dir},
        *({"name": name, "value": value} for name, value in (LEAN_PYTHON | LEAN_MALLOC).items()),
        *([] if group is None else [{"name": "HOSTFIT_PODRESOURCES_GROUP", "value": str(group)}]),
    ]
    return node_container(install, "agent", *env) | {
        "resources": {"requests": {"memory": "80Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": AGENT_SECURITY,
        "volumeMounts": [
            {"name": "host", "mountPath": "/host", "readOnly": True, "mountPropagation": "HostToContainer"},
            {"name": "device-plugins", "mountPath": options.device_plugin_dir},
            {"name": "state", "mountPath": STATE_DIR},
            {"name": "run", "mountPath": RUN_DIR},
            {"name": "cdi", "mountPath": CDI_DIR},
            {"name": "plugin-registry", "mountPath": _plugin_registry(install)},
        ],
    }


def agent_daemon_set(install: Install, owners: list[Json], max_unavailable: int = 1, *, rolls: bool = True) -> Json:
    """With `rolls=False`, the DaemonSet replaces only the pods that are deleted."""
    options = install.options
    group = options.podresources_group
    pod = {
        "containers": [_container(install)],
        # This gives the pods in flight time to start. If there are none, the agent exits at once.
        "terminationGracePeriodSeconds": 30,
        "volumes": [
            {"name": "host", "hostPath": {"path": "/", "type": "Directory"}},
            {"name": "device-plugins", "hostPath": {"path": options.device_plugin_dir, "type": "DirectoryOrCreate"}},
            {"name": "state", "hostPath": {"path": STATE_DIR, "type": "DirectoryOrCreate"}},
            {"name": "run", "hostPath": {"path": RUN_DIR, "type": "DirectoryOrCreate"}},
            {"name": "cdi", "hostPath": {"path": CDI_DIR, "type": "DirectoryOrCreate"}},
            {"name": "plugin-registry", "hostPath": {"path": _plugin_registry(install), "type": "DirectoryOrCreate"}},
        ],
        # Without CAP_CHOWN, even root can give a file only to a group that it is in.
        "securityContext": {"supplementalGroups": [] if group is None else [group]},
    }
    manifest = node_daemon_set(install, owners, AGENT, "agent", AGENT_NODE_LABEL, pod, max_unavailable)
    template = manifest["spec"]["template"]["metadata"]
    template["labels"] = template["labels"] | {DRAINS_LABEL: "true"}
    if not rolls:
        manifest["spec"]["updateStrategy"] = {"type": "OnDelete"}
    return manifest

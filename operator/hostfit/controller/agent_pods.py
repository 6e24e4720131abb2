"""The agents' DaemonSet. Its template depends on no resource, so no edit of one restarts an agent."""

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.names import AGENT, AGENT_NODE_LABEL, COMPONENT_LABEL, NAME_LABEL, RUN_DIR, STATE_DIR, child_labels
from hostfit.controller.install import Install

PORT = 8080


def _field(name: str, path: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def _container(install: Install) -> Json:
    options = install.options
    group = options.podresources_group
    return {
        "name": "agent",
        "image": install.image,
        "imagePullPolicy": install.pull_policy,
        "args": ["agent"],
        "env": [
            _field("HOSTFIT_NODE", "spec.nodeName"),
            _field("HOSTFIT_NODE_ADDRESS", "status.hostIP"),
            _field("HOSTFIT_POD_UID", "metadata.uid"),
            {"name": "HOSTFIT_HOST_ROOT", "value": "/host"},
            {"name": "HOSTFIT_KUBELET_ROOT", "value": options.kubelet_root},
            {"name": "HOSTFIT_DEVICE_PLUGIN_DIR", "value": options.device_plugin_dir},
            *([] if group is None else [{"name": "HOSTFIT_PODRESOURCES_GROUP", "value": str(group)}]),
            # Each scan has a thread, and glibc would keep a heap for each.
            {"name": "MALLOC_ARENA_MAX", "value": "1"},
        ],
        "ports": [{"name": "http", "containerPort": PORT}],
        "readinessProbe": {
            "httpGet": {"path": "/readyz", "port": "http"},
            "periodSeconds": 2,
            "timeoutSeconds": 2,
            "failureThreshold": 5,
        },
        "livenessProbe": {
            "httpGet": {"path": "/healthz", "port": "http"},
            "periodSeconds": 20,
            "timeoutSeconds": 5,
            "failureThreshold": 6,
        },
        "resources": {"requests": {"memory": "80Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": {
            # The kubelet's sockets belong to root. The capability lets it look into other users' folders.
            "runAsUser": 0,
            "runAsGroup": 0,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"], "add": ["DAC_READ_SEARCH"]},
            "seccompProfile": {"type": "RuntimeDefault"},
            # Under SELinux no ordinary container may reach those sockets.
            "seLinuxOptions": {"type": "spc_t"},
        },
        "volumeMounts": [
            {"name": "host", "mountPath": "/host", "readOnly": True, "mountPropagation": "HostToContainer"},
            {"name": "device-plugins", "mountPath": options.device_plugin_dir},
            {"name": "state", "mountPath": STATE_DIR},
            {"name": "run", "mountPath": RUN_DIR},
        ],
    }


def agent_daemon_set(install: Install, owners: list[Json]) -> Json:
    options = install.options
    group = options.podresources_group
    labels = child_labels("agent")
    pod = {
        "serviceAccountName": AGENT,
        "priorityClassName": "system-node-critical",
        "nodeSelector": {AGENT_NODE_LABEL: "true"},
        "tolerations": [{"operator": "Exists"}],
        "terminationGracePeriodSeconds": 10,
        "enableServiceLinks": False,
        "imagePullSecrets": list(install.pull_secrets),
        "containers": [_container(install)],
        "volumes": [
            {"name": "host", "hostPath": {"path": "/", "type": "Directory"}},
            {"name": "device-plugins", "hostPath": {"path": options.device_plugin_dir, "type": "DirectoryOrCreate"}},
            {"name": "state", "hostPath": {"path": STATE_DIR, "type": "DirectoryOrCreate"}},
            {"name": "run", "hostPath": {"path": RUN_DIR, "type": "DirectoryOrCreate"}},
        ],
        # Without CAP_CHOWN, even root can give a file only to a group that it is in.
        # The list is there even when empty, or a patch would leave an earlier group in place.
        "securityContext": {"supplementalGroups": [] if group is None else [group]},
    }
    return kinds.DAEMON_SET.manifest(
        {"name": AGENT, "namespace": options.namespace, "labels": labels, "ownerReferences": owners},
        spec={
            "selector": {"matchLabels": {key: labels[key] for key in (NAME_LABEL, COMPONENT_LABEL)}},
            # With a surge, the kubelet would drop the new agent's plugins when the old agent's streams end.
            "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    )

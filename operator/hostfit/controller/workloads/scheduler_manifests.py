"""The scheduler `hostfit`: the stock kube-scheduler, with our extender beside it on loopback."""

import hashlib
import json

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.names import (
    COMPONENT_LABEL,
    EXTENDER_PORT,
    GROUP,
    MODEL_LABEL,
    NAME_LABEL,
    SCHEDULER,
    SCHEDULER_NAME,
    child_labels,
)
from hostfit.api.version import parse_version
from hostfit.controller.install import Install
from hostfit.core.releases import on_by_default_since, version_of

CONFIG_DIRECTORY = "/etc/hostfit"
CONFIG_FILE = "scheduler.json"
DRA_GATE = "--feature-gates=DRAExtendedResource=true"
_LOCKED_DOWN = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}


def stock_image(git_version: str) -> str:
    return f"registry.k8s.io/kube-scheduler:{_published_tag(git_version)}"


def _published_tag(git_version: str) -> str:
    """The nearest version that Kubernetes has an image of. Vendors add a suffix, as in v1.34.3-eks-1 or +k3s1."""
    try:
        major, minor, patch, prerelease = parse_version(git_version)
    except ValueError:
        return git_version
    if prerelease and patch:
        # Only a minor's first release has published prereleases.
        return f"v{major}.{minor}.{patch - 1}"
    if prerelease == "alpha.0":
        # This tag has no image. It marks where the minor before branched off.
        return f"v{major}.{minor - 1}.0-rc.0"
    return f"v{major}.{minor}.{patch or 0}" + (f"-{prerelease}" if prerelease else "")


def scheduler_config(namespace: str, port: int = EXTENDER_PORT) -> Json:
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": SCHEDULER_NAME}],
        "leaderElection": {"leaderElect": True, "resourceNamespace": namespace, "resourceName": SCHEDULER},
        "clientConnection": {"qps": 500, "burst": 1000},
        # That is at least 100 nodes. If none of them fits, the extender nominates one that does.
        "percentageOfNodesToScore": 10,
        # A bind that loses a race is routine here, and its pod should soon try the next node.
        "podMaxBackoffSeconds": 3,
        "extenders": [
            {
                "urlPrefix": f"http://127.0.0.1:{port}/scheduler",
                "filterVerb": "predicates",
                "prioritizeVerb": "priorities",
                "preemptVerb": "preemption",
                "bindVerb": "bind",
                # Our scores then count as much as one built-in score, and half as much as spread or affinity.
                "weight": 1,
                "nodeCacheCapable": True,
                # If it were ignorable, a bind that we refuse would be made by the default binder.
                "ignorable": False,
                "httpTimeout": "15s",
            }
        ],
    }


def _config_text(install: Install) -> str:
    return json.dumps(scheduler_config(install.options.namespace), indent=2)


def _metadata(install: Install, owners: list[Json]) -> Json:
    labels = child_labels("scheduler")
    return {"name": SCHEDULER, "namespace": install.options.namespace, "labels": labels, "ownerReferences": owners}


def scheduler_config_map(install: Install, owners: list[Json]) -> Json:
    return kinds.CONFIG_MAP.manifest(_metadata(install, owners), data={CONFIG_FILE: _config_text(install)})


def _probes(port: str, scheme: str, live: str) -> Json:
    def get(path: str) -> Json:
        return {"httpGet": {"path": path, "port": port, "scheme": scheme}}

    return {
        # A failover waits for three of these.
        "readinessProbe": get("/readyz") | {"periodSeconds": 2, "timeoutSeconds": 2},
        "livenessProbe": get(live) | {"periodSeconds": 10, "timeoutSeconds": 5, "failureThreshold": 6},
    }


def _containers(install: Install, image: str, gates: list[str]) -> list[Json]:
    scheduler = {
        "name": "kube-scheduler",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["kube-scheduler", f"--config={CONFIG_DIRECTORY}/{CONFIG_FILE}", "--authentication-skip-lookup"],
        "args": [
            f"--logging-format={install.options.log_format}",
            f"--v={4 if install.options.log_level == 'debug' else 0}",
            *gates,
        ],
        "ports": [{"name": "https", "containerPort": 10259}],
        **_probes("https", "HTTPS", "/livez"),
        "resources": {"requests": {"memory": "64Mi"}},
        "securityContext": _LOCKED_DOWN,
        "volumeMounts": [{"name": "config", "mountPath": CONFIG_DIRECTORY, "readOnly": True}],
    }
    extender = {
        "name": "extender",
        "image": install.image,
        "imagePullPolicy": install.pull_policy,
        "args": [
            "extender",
            f"--scheduler-lease={install.options.namespace}/{SCHEDULER}",
            *(["--csi"] if install.options.csi else []),
        ],
        "env": install.options.log_variables,
        "ports": [{"name": "http", "containerPort": 8080}],
        **_probes("http", "HTTP", "/healthz"),
        "resources": {"requests": {"memory": "80Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": _LOCKED_DOWN,
    }
    return [extender, scheduler]


def _rolling_update(replicas: int) -> Json:
    # The image follows the cluster's version unasked, so a lone pod stays until its successor is ready.
    if replicas == 1:
        return {"maxSurge": 1, "maxUnavailable": 0}
    # Without a surge, the replicas stay on different nodes.
    return {"maxSurge": 0, "maxUnavailable": 1}


def scheduler_deployment(
    install: Install, owners: list[Json], git_version: str, dra_backs_resources: bool = False
) -> Json:
    # A cluster that turns this gate on for its own components cannot do so for our kube-scheduler.
    version = version_of(git_version)
    is_off_by_default = version and version.release < on_by_default_since("DRAExtendedResource")
    gates = [DRA_GATE] if dra_backs_resources and is_off_by_default else []
    labels = child_labels("scheduler")
    selector = {"matchLabels": {key: labels[key] for key in (NAME_LABEL, COMPONENT_LABEL)}}
    apart = {"weight": 100, "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}}
    pod = {
        "serviceAccountName": SCHEDULER,
        "priorityClassName": "system-cluster-critical",
        "nodeSelector": {"kubernetes.io/os": "linux", **install.node_selector},
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 10,
        "imagePullSecrets": list(install.pull_secrets),
        "tolerations": list(install.tolerations),
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "runAsGroup": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": _containers(install, install.options.scheduler_image or stock_image(git_version), gates),
        "volumes": [{"name": "config", "configMap": {"name": SCHEDULER}}],
    }
    # kube-scheduler reads its configuration once, so a new one needs new pods.
    annotations = {f"{GROUP}/config": hashlib.sha256(_config_text(install).encode()).hexdigest()[:16]}
    return kinds.DEPLOYMENT.manifest(
        _metadata(install, owners),
        spec={
            "replicas": install.options.replicas,
            "revisionHistoryLimit": 1,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": _rolling_update(install.options.replicas)},
            "selector": selector,
            "template": {
                "metadata": {"labels": labels | {MODEL_LABEL: "true"}, "annotations": annotations},
                "spec": pod,
            },
        },
    )

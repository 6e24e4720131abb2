"""Runs `hostfit cleanup-node` in a pod on each node."""

import asyncio
import posixpath
import time
from dataclasses import dataclass

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.cli.cleanup.orphans import OrphanCleaner
from hostfit.cli.support.node_pods import HOPELESS, container_state
from hostfit.core.remote.pods import condition, is_finished, parse
from hostfit.kube.client import Client

AT_ONCE = 50
POD_TIMEOUT_SECONDS = 180


@dataclass(frozen=True)
class NodeCleanup:
    image: str
    namespace: str
    pull_secrets: list[str]
    device_plugin_dir: str


def sweeper_pod(sweep: NodeCleanup, node: str) -> Json:
    # Mount the parent directories, so that ours are not created on a node that never had an agent.
    directories = {
        "state": posixpath.dirname(names.STATE_DIR),
        "run": posixpath.dirname(names.RUN_DIR),
        "plugins": sweep.device_plugin_dir,
    }
    container = {
        "name": "cleanup",
        "image": sweep.image,
        "imagePullPolicy": "IfNotPresent",
        "args": [
            "cleanup-node",
            f"--state-dir=/host/state/{posixpath.basename(names.STATE_DIR)}",
            f"--podresources-socket=/host/run/{posixpath.relpath(names.PODRESOURCES_SOCKET, directories['run'])}",
            "--device-plugin-dir=/host/plugins",
        ],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "runAsUser": 0,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
            "seLinuxOptions": {"type": "spc_t"},
        },
        "volumeMounts": [{"name": name, "mountPath": f"/host/{name}"} for name in directories],
    }
    spec = {
        "nodeName": node,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": POD_TIMEOUT_SECONDS,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": [{"name": name} for name in sweep.pull_secrets],
        "containers": [container],
        "volumes": [
            {"name": name, "hostPath": {"path": path, "type": "Directory"}} for name, path in directories.items()
        ],
    }
    labels = {names.NAME_LABEL: "hostfit", names.COMPONENT_LABEL: "cleanup"}
    metadata = {"generateName": "hostfit-cleanup-", "namespace": sweep.namespace, "labels": labels}
    return kinds.POD.manifest(metadata, spec=spec)


async def sweep_nodes(cleaner: OrphanCleaner, sweep: NodeCleanup) -> None:
    """Cleans every Linux node, because a node that had an agent long ago no longer has a label that says so."""
    turns = asyncio.Semaphore(AT_ONCE)

    async def visit(node: Json) -> None:
        name = node["metadata"]["name"]
        what = f"the agent's files on Node {name}"
        with cleaner.noting(what):
            if condition(node, "Ready").get("status") != "True":
                failure: str | None = "the node is not Ready"
            else:
                async with turns:
                    failure = None if cleaner.dry_run else await _run(cleaner.client, sweeper_pod(sweep, name))
            if failure:
                cleaner.problems.append(f"{what}: {failure}")
            else:
                cleaner.say(what)

    nodes = await cleaner.find(kinds.NODE, labelSelector="kubernetes.io/os=linux,type!=virtual-kubelet")
    await asyncio.gather(*map(visit, nodes))


async def _run(client: Client, manifest: Json) -> str | None:
    """Runs the pod to completion and deletes it. Returns why it failed, or None."""
    pod = parse(await client.create(kinds.POD, manifest))
    name, namespace, uid = (pod["metadata"][key] for key in ("name", "namespace", "uid"))
    deadline = time.monotonic() + POD_TIMEOUT_SECONDS
    try:
        while not (is_finished(pod) or container_state(pod).get("reason") in HOPELESS or time.monotonic() > deadline):
            await asyncio.sleep(0.5)
            pod = parse(await client.request("GET", kinds.POD.path(name, namespace)))
    finally:
        await client.delete(kinds.POD, name, uid, namespace)
    if pod["status"].get("phase") == "Succeeded":
        return None
    cause = container_state(pod).get("message") or pod["status"].get("message")
    return str(cause or f"its pod did not finish in {POD_TIMEOUT_SECONDS} s. Is --device-plugin-dir right?").strip()

"""Runs `hostfit devices-node` on each node, in a Job that Kubernetes removes even if the command is killed."""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field

import msgspec

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.api.survey import Survey
from hostfit.api.text import some
from hostfit.cli.support.cluster import read_statuses
from hostfit.cli.support.node_pods import HOPELESS, container_state
from hostfit.cli.support.output import warn
from hostfit.controller.install import operator_container
from hostfit.controller.workloads.agent import AGENT_SECURITY
from hostfit.controller.workloads.daemonset import field_variable
from hostfit.core.remote.pods import condition, is_finished, parse
from hostfit.errors import HostfitError
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError

MAX_NODES = 50
TIMEOUT_SECONDS = 120
# This is long enough to read the log, and then the Job's controller removes it.
KEEP_SECONDS = 15
REMOVAL_TIMEOUT_SECONDS = 10
POLL_SECONDS = 0.2


@dataclass
class Surveys:
    by_node: dict[str, Survey] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    hostnames: dict[str, str] = field(default_factory=dict)
    """Each node's label kubernetes.io/hostname, which need not be its name."""
    holders: dict[tuple[str, str, str], tuple[str, ...]] = field(default_factory=dict)
    """By node, resource name and device ID."""
    existing: dict[str, Json] = field(default_factory=dict)
    """The specs of the cluster's HostPathDevices, by name."""


class _Failed(Exception):
    pass


async def survey_nodes(client: Client, node: str | None, selector: str, *, may_be_device: bool) -> Surveys:
    """With `may_be_device`, a `node` that does not exist stands for all nodes."""
    nodes = await _choose_nodes(client, node, selector, may_be_device)
    body = await client.get(kinds.DEPLOYMENT, names.OPERATOR, names.NAMESPACE)
    if body is None:
        raise HostfitError(f"hostfit is not installed: there is no Deployment {names.NAMESPACE}/{names.OPERATOR}")
    pod = _pod_spec(parse(body)["spec"]["template"]["spec"])
    # A Job tells only in Events that its pod is refused.
    trial = kinds.POD.manifest(_metadata(), spec=pod)
    await client.request("POST", kinds.POD.path(namespace=names.NAMESPACE), params={"dryRun": "All"}, body=trial)

    async def visit(name: str) -> Survey | str:
        if condition(nodes[name], "Ready").get("status") != "True":
            return "the node is not Ready"
        try:
            return await _run(client, pod | {"nodeName": name})
        except (ApiError, _Failed) as error:
            return str(error)

    found = Surveys()
    async with asyncio.TaskGroup() as tasks:
        visits = {name: tasks.create_task(visit(name)) for name in nodes}
    for name, task in visits.items():
        found.hostnames[name] = nodes[name]["metadata"]["labels"].get("kubernetes.io/hostname", name)
        if isinstance(result := task.result(), str):
            found.failures[name] = result
        else:
            found.by_node[name] = result
    for item in map(parse, await client.list(kinds.HOST_PATH_DEVICE)):
        found.existing[item["metadata"]["name"]] = item.get("spec", {})
    for status in await read_statuses(client, skip=lambda error: warn(str(error))):
        for resource in status.status.resources:
            found.holders |= {(status.name, resource.resource_name, one.id): one.holders for one in resource.devices}
    return found


async def _choose_nodes(client: Client, node: str | None, selector: str, may_be_device: bool) -> dict[str, Json]:
    labels = ",".join(filter(None, ["kubernetes.io/os=linux", "type!=virtual-kubelet", selector]))
    listed = map(parse, await client.list(kinds.NODE, labelSelector=labels))
    nodes = {item["metadata"]["name"]: item for item in listed}
    if node is not None and node in nodes:
        return {node: nodes[node]}
    if not nodes:
        raise HostfitError("no Linux node has those labels" if selector else "the cluster has no Linux node")
    if node is not None and not may_be_device:
        raise HostfitError(f"unknown node {node!r}. The Linux nodes are: {some(list(nodes), 8)}")
    if len(nodes) > MAX_NODES:
        unknown = "" if node is None else f"there is no node {node!r}, and "
        raise HostfitError(f"{unknown}{len(nodes)} nodes are more than {MAX_NODES}: name one, or choose some with -l")
    return nodes


def _metadata() -> Json:
    labels = {names.NAME_LABEL: "hostfit", names.COMPONENT_LABEL: "devices"}
    return {"generateName": "hostfit-devices-", "namespace": names.NAMESPACE, "labels": labels}


def _pod_spec(operator_pod: Json) -> Json:
    """It has the agent's image and rights on the node, but no token and nothing that it can write."""
    operator = operator_container(operator_pod)
    settings = {one["name"]: one.get("value") for one in operator.get("env", ())}
    container = {
        "name": "devices",
        "image": settings.get("HOSTFIT_IMAGE") or operator["image"],
        "imagePullPolicy": operator["imagePullPolicy"],
        "args": ["devices-node", "--host-root=/host"],
        "env": [
            field_variable("HOSTFIT_NODE", "spec.nodeName"),
            field_variable("HOSTFIT_POD_UID", "metadata.uid"),
            {"name": "HOSTFIT_KUBELET_ROOT", "value": settings.get("HOSTFIT_KUBELET_ROOT") or names.KUBELET_ROOT},
        ],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": AGENT_SECURITY,
        "volumeMounts": [{"name": "host", "mountPath": "/host", "readOnly": True}],
    }
    return {
        "serviceAccountName": names.AGENT,
        "automountServiceAccountToken": False,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        "enableServiceLinks": False,
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": operator_pod.get("imagePullSecrets", []),
        "containers": [container],
        "volumes": [{"name": "host", "hostPath": {"path": "/", "type": "Directory"}}],
    }


async def _run(client: Client, pod_spec: Json) -> Survey:
    metadata = _metadata()
    spec = {
        "backoffLimit": 0,
        "activeDeadlineSeconds": TIMEOUT_SECONDS,
        "ttlSecondsAfterFinished": KEEP_SECONDS,
        "template": {"metadata": {"labels": metadata["labels"]}, "spec": pod_spec},
    }
    job = parse(await client.create(kinds.JOB, kinds.JOB.manifest(metadata, spec=spec)))["metadata"]

    async def pods() -> list[Json]:
        selector = f"batch.kubernetes.io/controller-uid={job['uid']}"
        return list(map(parse, await client.list(kinds.POD, names.NAMESPACE, labelSelector=selector)))

    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (ended := list(filter(_has_ended, await pods()))):
            if time.monotonic() > deadline:
                raise _Failed(f"its pod did not finish in {TIMEOUT_SECONDS} s")
            await asyncio.sleep(POLL_SECONDS)
        return await _answer(client, ended[0])
    finally:
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(REMOVAL_TIMEOUT_SECONDS):
                await client.delete(kinds.JOB, job["name"], job["uid"], names.NAMESPACE)
                while await pods():
                    await asyncio.sleep(POLL_SECONDS)


def _has_ended(pod: Json) -> bool:
    state = container_state(pod)
    return is_finished(pod) or "exitCode" in state or state.get("reason") in HOPELESS


async def _answer(client: Client, pod: Json) -> Survey:
    state = container_state(pod)
    if state.get("exitCode") == 2:
        raise _Failed("hostfit in the cluster is older than this command: upgrade it")
    if state.get("exitCode") != 0:
        raise _Failed(str(state.get("message") or pod["status"].get("message") or "its pod failed").strip()[-500:])
    log = await client.request("GET", kinds.POD.path(pod["metadata"]["name"], names.NAMESPACE, "log"))
    # The log also has the warnings.
    for line in log.splitlines():
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(line, type=Survey)
    raise _Failed("its pod's log has no answer")

"""The operator's settings under `kopf run`, where it has no flags and no pod of its own.

Each setting comes from the environment, or else from the installed Deployment, or else is the default. So the operator
creates the same pods as the installed one, and taking over from that one restarts nothing.
"""

import logging
import os
from collections.abc import Mapping

import msgspec

from hostfit.api import kinds, names
from hostfit.api.base import Json
from hostfit.controller.install import (
    Install,
    OperatorOptions,
    install_from_pod,
    kubernetes_version,
    operator_container,
)
from hostfit.errors import HostfitError
from hostfit.kube.access import Access
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError

log = logging.getLogger(__name__)

_OUR_KINDS = (kinds.HOST_PATH_DEVICE, kinds.TOPOLOGY_POLICY, kinds.TOPOLOGY_STATUS, kinds.CLUSTER_TARGET)
_HOW_TO_INSTALL = "install hostfit with `hostfit manifests | kubectl apply --server-side -f -`"
_PORTS = range(1, 2**16)
_GROUP_IDS = range(2**31)
_REPLICAS = range(1, names.MAX_REPLICAS + 1)


async def development_install(access: Access, environment: Mapping[str, str] = os.environ) -> Install:
    """Raises HostfitError, which says what to do, if the cluster or the environment lacks something."""
    namespace = environment.get("HOSTFIT_NAMESPACE") or names.NAMESPACE
    async with Client(access, names.OPERATOR) as client:
        version = await kubernetes_version(client)
        await _check_installed(client, namespace)
        pod_spec = await _installed_pod_spec(client, namespace)
    options = _options(namespace, environment, _variables(pod_spec) if pod_spec else {})
    if pod_spec:
        install = install_from_pod(options, pod_spec, version)
    elif options.image:
        install = Install(options, options.image, version)
    else:
        raise HostfitError(
            f"there is no Deployment {namespace}/{names.OPERATOR} to take the image from:"
            " set HOSTFIT_IMAGE to the image for the agent and scheduler pods"
        )
    log.info("running against %s, in the namespace %s, with the image %s", access.server, namespace, install.image)
    return install


async def _check_installed(client: Client, namespace: str) -> None:
    for kind in _OUR_KINDS:
        try:
            await client.request("GET", kind.path(), params={"limit": "1"})
        except ApiError as error:
            if error.status == 404:
                raise HostfitError(f"{client.access.server} has no CRD for {kind.kind}: {_HOW_TO_INSTALL}") from None
            raise
    if await client.get(kinds.NAMESPACE, namespace) is None:
        raise HostfitError(f"there is no namespace {namespace}: set HOSTFIT_NAMESPACE, or {_HOW_TO_INSTALL}")


async def _installed_pod_spec(client: Client, namespace: str) -> Json | None:
    body = await client.get(kinds.DEPLOYMENT, names.OPERATOR, namespace)
    if body is None:
        return None
    deployment = msgspec.json.decode(body)["spec"]
    if deployment.get("replicas"):
        log.warning(
            "the installed operator is running, and this one only stands by while that one holds the Lease:"
            " run `kubectl scale -n %s deployment/%s --replicas=0`",
            namespace,
            names.OPERATOR,
        )
    spec: Json = deployment["template"]["spec"]
    # Admission adds tolerations and pull secrets to the operator's pod, and the pods that it creates inherit them.
    pod = kinds.POD.manifest({"generateName": f"{names.OPERATOR}-", "namespace": namespace}, spec=spec)
    try:
        admitted = await client.request("POST", kinds.POD.path(namespace=namespace), params={"dryRun": "All"}, body=pod)
        spec = msgspec.json.decode(admitted)["spec"]
    except ApiError as error:
        log.warning("the scheduler's pods may restart, because a dry run of the operator's pod failed: %s", error)
    return spec


def _variables(pod_spec: Json) -> dict[str, str]:
    return {item["name"]: item["value"] for item in operator_container(pod_spec).get("env", ()) if "value" in item}


def _options(namespace: str, environment: Mapping[str, str], installed: Mapping[str, str]) -> OperatorOptions:
    variables = {**installed, **{name: value for name, value in environment.items() if value}}
    return OperatorOptions(
        namespace=namespace,
        kubelet_root=variables.get("HOSTFIT_KUBELET_ROOT") or names.KUBELET_ROOT,
        device_plugin_dir=variables.get("HOSTFIT_DEVICE_PLUGIN_DIR") or names.DEVICE_PLUGIN_DIR,
        # The ports answer with the developer's credentials, so other machines must not reach them.
        address="127.0.0.1",
        port=_number(environment, "HOSTFIT_PORT", _PORTS) or 8080,
        grpc_port=_number(environment, "HOSTFIT_GRPC_PORT", _PORTS) or 9090,
        image=variables.get("HOSTFIT_IMAGE") or None,
        podresources_group=_number(variables, "HOSTFIT_PODRESOURCES_GROUP", _GROUP_IDS),
        scheduler_image=variables.get("HOSTFIT_SCHEDULER_IMAGE") or None,
        log_level=_choice(variables, "HOSTFIT_LOG_LEVEL", ("info", "debug", "warning", "error")),
        log_format=_choice(variables, "HOSTFIT_LOG_FORMAT", ("json", "text")),
        csi=_choice(variables, names.CSI_VARIABLE, ("false", "true")) == "true",
        replicas=_number(variables, "HOSTFIT_REPLICAS", _REPLICAS) or names.REPLICAS,
    )


def _number(variables: Mapping[str, str], name: str, allowed: range) -> int | None:
    text = variables.get(name)
    if not text:
        return None
    if not (text.isdecimal() and int(text) in allowed):
        raise HostfitError(f"{name} must be a number from {allowed[0]} to {allowed[-1]}, not {text!r}")
    return int(text)


def _choice(variables: Mapping[str, str], name: str, choices: tuple[str, ...]) -> str:
    """The first choice is the default."""
    text = variables.get(name) or choices[0]
    if text not in choices:
        raise HostfitError(f"{name} must be one of {', '.join(choices)}, not {text!r}")
    return text

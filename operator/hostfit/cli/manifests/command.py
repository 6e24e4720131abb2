"""`hostfit manifests`."""

import re
import sys
from typing import Annotated

from typer import Option

from hostfit.api import names
from hostfit.errors import HostfitError

_PART = r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
_HOST = r"([A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?|\[[0-9A-Fa-f:]+\])(:[0-9]+)?"
IMAGE_PATTERN = (
    rf"({_HOST}/)?{_PART}(/{_PART})*(:[A-Za-z0-9_][-.A-Za-z0-9_]{{0,127}})?(@sha(256|512):[0-9a-f]{{64,128}})?"
)
SIGNER_PATTERN = "none|[-a-z0-9]+([.][-a-z0-9]+)+/[-.a-z0-9]+"


def checked_image(image: str | None, flag: str = "--image") -> str | None:
    """Checks the name here, because the API server accepts any text and only the pod would fail."""
    if image is not None and not re.fullmatch(IMAGE_PATTERN, image):
        raise HostfitError(f"{flag} {image!r} is not an image: write one such as registry.example.com/hostfit:1.0")
    return image


def _checked_directory(path: str, flag: str) -> str:
    if not (re.fullmatch("/.+", path) and ".." not in path.split("/")):
        raise HostfitError(f"{flag} {path!r} is not a directory of the nodes: write an absolute path without ..")
    return path


def manifests(
    image: Annotated[str | None, Option(help="hostfit's image, as the nodes pull it.")] = None,
    multicluster: Annotated[
        bool,
        Option("--multicluster", help="Add the RBAC permissions to send pods to other clusters and to read Secrets."),
    ] = False,
    replicas: Annotated[
        int, Option(min=1, max=names.MAX_REPLICAS, help="The number of the operator's pods, and of the scheduler's.")
    ] = names.REPLICAS,
    kubelet_root: Annotated[str, Option(help="The kubelet's --root-dir on the nodes.")] = names.KUBELET_ROOT,
    device_plugin_dir: Annotated[
        str, Option(help="The directory of the kubelet's device plugin socket. It does not move with --root-dir.")
    ] = names.DEVICE_PLUGIN_DIR,
    scheduler_image: Annotated[
        str | None, Option(help="kube-scheduler's image. Default: the cluster's version of it.")
    ] = None,
    nodes_proxy: Annotated[
        bool,
        Option(
            "--nodes-proxy",
            help="Let the agent get nodes/proxy, for kubelets before 1.33. That equals root on every node.",
        ),
    ] = False,
    logs_route: Annotated[
        bool, Option(help="Let the operator serve /logs, which does not check the right to pods/log.")
    ] = True,
    serving_signer: Annotated[
        str | None, Option(help="The signer of the virtual nodes' certificate, or none. Default: the kubelets' signer.")
    ] = None,
    csi: Annotated[bool, Option("--csi", help=f"Add the provisioner {names.CSI_DRIVER}, for VolumeSnapshots.")] = False,
) -> None:
    """Print the manifests that install hostfit, for `kubectl apply --server-side --force-conflicts -f -`."""
    from hostfit.api.yaml_text import to_documents
    from hostfit.cli.manifests.bundle import install_objects

    variables = {
        "HOSTFIT_KUBELET_ROOT": _checked_directory(kubelet_root, "--kubelet-root"),
        "HOSTFIT_DEVICE_PLUGIN_DIR": _checked_directory(device_plugin_dir, "--device-plugin-dir"),
    }
    if scheduler := checked_image(scheduler_image, "--scheduler-image"):
        variables["HOSTFIT_SCHEDULER_IMAGE"] = scheduler
    if not logs_route:
        variables[names.LOGS_ROUTE_VARIABLE] = "false"
    if serving_signer is not None:
        if not re.fullmatch(SIGNER_PATTERN, serving_signer):
            raise HostfitError(
                f"--serving-signer {serving_signer!r}: write none, or a name such as {names.KUBELET_SIGNER}"
            )
        variables["HOSTFIT_SERVING_SIGNER"] = serving_signer
    objects = install_objects(
        checked_image(image),
        multicluster=multicluster,
        nodes_proxy=nodes_proxy,
        replicas=replicas,
        variables=variables,
        csi=csi,
    )
    sys.stdout.write(to_documents(objects))

"""`hostfit logs`. It imports lazily, because the agent starts through the same entry point."""

import sys
from typing import Annotated

from typer import Argument, Option

from hostfit.api import names
from hostfit.cli.support import completion
from hostfit.cli.support.failures import OutputClosedError
from hostfit.cli.support.flags import Context, Kubeconfig, Namespace
from hostfit.errors import HostfitError


def logs(
    name: Annotated[str, Argument(metavar="POD", help="NAME or pod/NAME.", autocompletion=completion.pods)],
    container: Annotated[
        str | None, Option("--container", "-c", help="The container. Default: the one that kubectl would choose.")
    ] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Stream the log until the container exits.")] = False,
    previous: Annotated[
        bool, Option("--previous", "-p", help="Print the log of the container's previous run.")
    ] = False,
    tail: Annotated[int, Option(help="Print only this many recent lines. Default: all.")] = -1,
    timestamps: Annotated[bool, Option("--timestamps", help="Start each line with its time.")] = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print a pod's log, whether it runs here or in another cluster."""
    from hostfit.api import kinds
    from hostfit.cli.support.cluster import with_cluster
    from hostfit.core.remote.pods import annotation, parse
    from hostfit.kube.client import Client
    from hostfit.kube.errors import ApiError

    switches = {"follow": follow, "previous": previous, "timestamps": timestamps}
    params = {key: "true" for key, is_on in switches.items() if is_on} | ({"tailLines": str(tail)} if tail >= 0 else {})
    name = name.removeprefix("pod/").removeprefix("pods/")

    async def copy(client: Client) -> None:
        where = namespace or client.access.namespace
        if name in ("", ".", "..") or not (body := await client.get(kinds.POD, name, where)):
            raise HostfitError(f"there is no pod {name!r} in the namespace {where}")
        pod = parse(body)
        default = annotation(pod, "kubectl.kubernetes.io/default-container") or pod["spec"]["containers"][0]["name"]
        params["container"] = container or default
        target = annotation(pod, names.TARGET)
        try:
            await print_log(client, kinds.POD.path(name, where, "log"))
        except ApiError as error:
            if not target:
                raise
            # The API server answers 500 if it cannot reach the virtual node, as under an operator of the first release.
            if error.status == 500:
                operator = kinds.SERVICE.path(f"{names.OPERATOR}:http", names.NAMESPACE, "proxy")
                if await print_if_served(client, f"{operator}/logs/{where}/{name}", annotation(pod, names.REMOTE_UID)):
                    return
            there = f"{where}/{annotation(pod, names.REMOTE_POD)}"
            raise HostfitError(f"cannot read the log of {there} in {target}: {error.message}") from error

    async def print_log(client: Client, path: str, **more: str) -> None:
        async with client.open("GET", path, params=params | more, seconds=None) as log:
            async for chunk in log.content.iter_any():
                _print(chunk)

    async def print_if_served(client: Client, path: str, uid: str) -> bool:
        try:
            await print_log(client, path, uid=uid)
        except ApiError as error:
            if error.status != 403:
                raise HostfitError(f"cannot read the log of {name} through the operator: {error.message}") from error
            return False
        return True

    with_cluster(kubeconfig, context, copy)


def _print(chunk: bytes) -> None:
    try:
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
    except BrokenPipeError as error:
        raise OutputClosedError from error

"""`hostfit target-account`. It imports lazily, because the agent starts through the same entry point."""

import re
import sys
from typing import Annotated

from typer import Argument, Option

from hostfit.cli.support.flags import Context, Kubeconfig
from hostfit.errors import HostfitError

TOKEN_TIMEOUT_SECONDS = 30


def target_account(
    name: Annotated[str, Argument(help="A name for the cluster that will send pods.")],
    namespaces: Annotated[list[str], Option("--namespace", "-n", help="A namespace for its pods. Give one or more.")],
    server: Annotated[
        str | None, Option(help="This cluster's address as the sender sees it. Default: the address that you use.")
    ] = None,
    hostfit_only: Annotated[
        bool,
        Option(
            "--hostfit-only",
            help="Do not grant reading all Nodes, Pods and DRA objects. A TopologyPolicy must then exist here.",
        ),
    ] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    may_exec: Annotated[
        bool, Option("--exec", help="Also grant exec, attach and cp. That applies to every pod of the namespaces.")
    ] = False,
    may_forward_ports: Annotated[
        bool, Option("--port-forward", help="Also grant port forwarding. That applies to every pod of the namespaces.")
    ] = False,
) -> None:
    """Run in a target cluster: create a least-privilege ServiceAccount for a sender, and print its kubeconfig."""
    import asyncio
    import base64

    import msgspec

    from hostfit.api import kinds, names
    from hostfit.api.text import printable
    from hostfit.api.yaml_text import to_yaml
    from hostfit.cli.support.cluster import with_cluster
    from hostfit.core.remote.permissions import ACCOUNTS_NAMESPACE, TO_EXEC, TO_FORWARD_PORTS, account_objects, revoked
    from hostfit.kube.client import Client

    for text in (name, *namespaces):
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
            raise HostfitError(f"{text!r} is not a name: write up to 63 lower-case letters, digits and dashes")
    if ACCOUNTS_NAMESPACE in namespaces:
        raise HostfitError(f"{ACCOUNTS_NAMESPACE} holds the senders' tokens, so it can take no pods")
    if server and not server.startswith("https://"):
        raise HostfitError(f"--server {server!r}: write an address such as https://host:6443")

    async def make(client: Client) -> None:
        for namespace in namespaces:
            if not await client.get(kinds.NAMESPACE, namespace):
                raise HostfitError(f"{client.access.server} has no namespace {namespace}: create it first")
        extra = (*(TO_EXEC if may_exec else ()), *(TO_FORWARD_PORTS if may_forward_ports else ()))
        objects = account_objects(name, namespaces, judges_nodes=not hostfit_only, extra=extra)
        roles = await client.list(kinds.ROLE, None, labelSelector=f"{names.ACCOUNT_LABEL}={name}")
        for lost in revoked(map(msgspec.json.decode, roles), [item for kind, item in objects if kind is kinds.ROLE]):
            print(printable(f"warning: this takes {lost} away from the account {name}"), file=sys.stderr)
        for kind, manifest in objects:
            await client.apply(kind, manifest)
        for kind in (kinds.ROLE_BINDING, kinds.ROLE):
            for body in await client.list(kind, None, labelSelector=f"{names.ACCOUNT_LABEL}={name}"):
                metadata = msgspec.json.decode(body)["metadata"]
                if metadata["namespace"] not in namespaces:
                    await client.delete(kind, metadata["name"], metadata["uid"], metadata["namespace"])
        for _ in range(TOKEN_TIMEOUT_SECONDS * 5):
            data = msgspec.json.decode(await client.request("GET", kinds.SECRET.path(name, ACCOUNTS_NAMESPACE))).get(
                "data"
            )
            if data and "token" in data:
                break
            await asyncio.sleep(0.2)
        else:
            raise HostfitError(f"the cluster put no token into the Secret {ACCOUNTS_NAMESPACE}/{name}")
        # Use the CA that the user trusts for this address. Behind a load balancer, it is not the cluster's own.
        authority = base64.b64encode(client.access.authority).decode() if client.access.authority else data["ca.crt"]
        cluster = {"server": server or client.access.server, "certificate-authority-data": authority}
        if client.access.server_name and not server:
            cluster["tls-server-name"] = client.access.server_name
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "target", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": base64.b64decode(data["token"]).decode()}}],
            "contexts": [{"name": "target", "context": {"cluster": "target", "user": name}}],
            "current-context": "target",
        }
        print(to_yaml(config, sort_keys=False), end="")

    with_cluster(kubeconfig, context, make)

"""`hostfit devices`, and its part that runs on a node. It imports lazily, as the agent has the same entry point."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Exit, Option

from hostfit.api import names
from hostfit.cli.support import completion
from hostfit.cli.support.flags import Context, Kubeconfig, KubeletRoot
from hostfit.errors import HostfitError


class Output(StrEnum):
    TABLE = "table"
    YAML = "yaml"
    JSON = "json"


def devices(
    node: Annotated[
        str | None, Argument(metavar="[NODE]", help="Default: every Linux node.", autocompletion=completion.nodes)
    ] = None,
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="Only the devices with this name, path or USB IDs, or a part of them."),
    ] = None,
    selector: Annotated[str, Option("--selector", "-l", help="Only the nodes with these labels.")] = "",
    output: Annotated[Output, Option("--output", "-o", help="yaml prints HostPathDevices to apply.")] = Output.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List the devices that the nodes could offer, or print the HostPathDevice for one."""
    from hostfit.api.text import some
    from hostfit.cli.devices import output as printing
    from hostfit.cli.devices.surveys import Surveys, survey_nodes
    from hostfit.cli.support.cluster import with_cluster
    from hostfit.cli.support.output import warn
    from hostfit.core.suggestions import candidates_of, named
    from hostfit.kube.client import Client

    async def ask(client: Client) -> Surveys:
        return await survey_nodes(client, node, selector, may_be_device=name is None)

    found = with_cluster(kubeconfig, context, ask)
    for failed, cause in found.failures.items():
        warn(f"{failed} is not listed: {cause}")
    if not found.by_node:
        raise HostfitError("no node could be listed")
    everything = [one for where, survey in found.by_node.items() for one in candidates_of(where, survey)]
    text = name if node in (None, *found.by_node) else node
    chosen = named(everything, text) if text else everything
    if text and not chosen:
        what = "device" if name else "node and no device"
        known = some(list(dict.fromkeys(one.name for one in everything if one.is_primary)), 12) or "none"
        raise HostfitError(f"there is no {what} named {text!r}. The devices are: {known}")
    printers = {Output.TABLE: printing.as_table, Output.YAML: printing.as_yaml, Output.JSON: printing.as_json}
    printers[output](chosen, found)
    if found.failures:
        raise Exit(1)


def devices_node(
    node: Annotated[str, Option(envvar="HOSTFIT_NODE", help="The node's name.")],
    pod_uid: Annotated[str, Option(envvar="HOSTFIT_POD_UID", help="The UID of its own pod.")] = "",
    host_root: Annotated[str, Option(envvar="HOSTFIT_HOST_ROOT", help="Where the node's root is mounted.")] = "/",
    kubelet_root: KubeletRoot = names.KUBELET_ROOT,
) -> None:
    """Print this node's device files as a line of JSON. `devices` runs it."""
    import asyncio

    import msgspec

    from hostfit.agent.survey import survey
    from hostfit.host.fs.root import HostRoot

    print(msgspec.json.encode(asyncio.run(survey(HostRoot(host_root), node, kubelet_root, pod_uid))).decode())

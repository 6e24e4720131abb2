"""`hostfit volumes` and `hostfit release-node`. They import lazily, because the agent has the same entry point."""

from typing import Annotated

from typer import Argument, Option

from hostfit.cli.support import completion
from hostfit.cli.support.flags import Context, Kubeconfig, Output, OutputOption


def volumes(
    nodes: Annotated[
        list[str] | None, Argument(metavar="[NODE]...", help="Default: every node.", autocompletion=completion.nodes)
    ] = None,
    namespace: Annotated[
        str | None,
        Option("--namespace", "-n", help="Default: every namespace.", autocompletion=completion.namespaces),
    ] = None,
    output: OutputOption = Output.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List each claim's node, disk, size, usage and health, and the data that no PersistentVolume names."""
    from hostfit.cli.support.cluster import with_cluster
    from hostfit.cli.volumes.listing import as_json, as_table, read_entries

    entries = with_cluster(kubeconfig, context, lambda client: read_entries(client, nodes or ()))
    shown = [entry for entry in entries if not namespace or entry.claim.startswith(f"{namespace}/")]
    (as_json if output is Output.JSON else as_table)(shown)


def release_node(
    node: Annotated[str, Argument(metavar="NODE", help="The node that is gone.", autocompletion=completion.nodes)],
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what is stranded.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Give up the volumes of a node that is gone, so that their StatefulSets start again elsewhere, empty."""
    from functools import partial

    from hostfit.cli.support.cluster import with_cluster
    from hostfit.cli.volumes import release

    before = with_cluster(kubeconfig, context, partial(release.look, node=node))
    if not release.show(before):
        return
    release.refuse_if_alive(before)
    if dry_run:
        return
    if not yes:
        release.confirm(before)
    with_cluster(kubeconfig, context, partial(release.release, before=before))

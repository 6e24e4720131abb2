"""`hostfit explain`. It imports lazily, because the agent starts through the same entry point."""

from typing import Annotated

from typer import Argument, Option

from hostfit.cli.support import completion
from hostfit.cli.support.flags import Context, Kubeconfig, Namespace, Output, OutputOption, several
from hostfit.errors import HostfitError


def explain(
    name: Annotated[
        str | None,
        Argument(metavar="[POD]", help="NAME, pod/NAME, deployment/NAME and the like.", autocompletion=completion.pods),
    ] = None,
    file: Annotated[
        list[str] | None,
        Option("--filename", "-f", metavar="FILE", help="Pods or workloads to try. Repeatable. - is standard input."),
    ] = None,
    namespace: Namespace = None,
    output: OutputOption = Output.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show for each node whether a pod fits and in which NUMA zones, or which resource is short."""
    from hostfit.api.base import Json
    from hostfit.cli.explain.answers import answers_to
    from hostfit.cli.explain.subjects import subject_named, subjects_in
    from hostfit.cli.explain.text import print_answer
    from hostfit.cli.support.cluster import with_cluster
    from hostfit.cli.support.output import print_each
    from hostfit.kube.client import Client

    if (name is None) == (file is None):
        raise HostfitError("name a pod or give -f FILE, and not both")
    listed = [] if file is None else subjects_in(*several(file))

    async def ask(client: Client) -> list[Json]:
        default = namespace or client.access.namespace
        return await answers_to(client, listed or [await subject_named(client, name or "", default)], default)

    print_each(with_cluster(kubeconfig, context, ask), None if output is Output.JSON else print_answer)

"""`hostfit capacity`. It imports lazily, because the agent starts through the same entry point."""

from typing import Annotated

from typer import Argument, Option

from hostfit.cli.support import completion
from hostfit.cli.support.flags import Context, Kubeconfig, Namespace, Output, OutputOption, several
from hostfit.errors import HostfitError


def capacity(
    name: Annotated[
        str | None,
        Argument(metavar="[WORKLOAD]", help="deployment/NAME, pod/NAME and the like.", autocompletion=completion.pods),
    ] = None,
    file: Annotated[
        list[str] | None,
        Option("--filename", "-f", metavar="FILE", help="Pods or workloads to count. Repeatable. - is standard input."),
    ] = None,
    cpu: Annotated[str | None, Option(metavar="QUANTITY", help="The CPUs of a Guaranteed pod, such as 6.")] = None,
    memory: Annotated[str | None, Option(metavar="QUANTITY", help="That pod's memory, such as 8Gi.")] = None,
    namespace: Namespace = None,
    output: OutputOption = Output.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show how many more of a pod fit, which free CPUs it cannot use, and which pods to move for more."""
    from hostfit.api.base import Json
    from hostfit.cli.capacity.answers import answers_to, subject_asking_for
    from hostfit.cli.capacity.text import print_answer
    from hostfit.cli.explain.subjects import subject_named, subjects_in
    from hostfit.cli.support.cluster import with_cluster
    from hostfit.cli.support.output import print_each
    from hostfit.kube.client import Client

    has_amounts = cpu is not None or memory is not None
    if [name is not None, file is not None, has_amounts].count(True) != 1:
        raise HostfitError("give one of these: a workload's name, -f FILE, or --cpu and --memory")
    listed = [subject_asking_for(cpu, memory)] if has_amounts else [] if file is None else subjects_in(*several(file))

    async def ask(client: Client) -> list[Json]:
        default = namespace or client.access.namespace
        return await answers_to(client, listed or [await subject_named(client, name or "", default)], default)

    print_each(with_cluster(kubeconfig, context, ask), None if output is Output.JSON else print_answer)

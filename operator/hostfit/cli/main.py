"""The entry point of `hostfit` and `kubectl hostfit`."""

import sys
from typing import Annotated

import typer

from hostfit import __version__
from hostfit.cli import (
    cleanup,
    completion,
    doctor,
    explain,
    logs,
    manifests,
    migrate,
    processes,
    simulate,
    target_account,
    top,
)
from hostfit.cli.common import Context, Kubeconfig
from hostfit.cli.endings import whole_program
from hostfit.cli.group import Subcommands

app = typer.Typer(cls=Subcommands, no_args_is_help=True, pretty_exceptions_enable=False)

for command in (
    doctor.doctor,
    explain.explain,
    top.top,
    logs.logs,
    simulate.simulate,
    simulate.snapshot,
    target_account.target_account,
    manifests.manifests,
    cleanup.cleanup,
):
    app.command()(command)
app.command()(completion.completion)
app.command("import")(migrate.import_)
for process in (processes.operator, processes.agent, processes.disks, processes.extender, processes.podresources_proxy):
    app.command(rich_help_panel="Processes of hostfit's pods")(process)
app.command(rich_help_panel="Processes of hostfit's pods")(cleanup.cleanup_node)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hostfit {__version__}")
        raise typer.Exit


@app.callback()
def hostfit(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            help="Ignored by a command that reads no namespace.",
            autocompletion=completion.namespaces,
        ),
    ] = None,
) -> None:
    """Give pods the hardware on a node without `privileged`, and put them only where it fits."""


def main() -> None:
    with whole_program():
        app()


def complete() -> None:
    """`kubectl_complete-hostfit`, which kubectl runs to complete `kubectl hostfit`."""
    with whole_program():
        completion.answer_kubectl(app, sys.argv[1:])

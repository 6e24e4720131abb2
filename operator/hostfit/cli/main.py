"""The entry point of `hostfit` and `kubectl hostfit`."""

import sys
from typing import Annotated

import typer

from hostfit import __version__
from hostfit.cli import logs, migrate, processes, target_account
from hostfit.cli.capacity import command as capacity
from hostfit.cli.cleanup import command as cleanup
from hostfit.cli.devices import command as devices
from hostfit.cli.doctor import command as doctor
from hostfit.cli.explain import command as explain
from hostfit.cli.manifests import command as manifests
from hostfit.cli.simulate import command as simulate
from hostfit.cli.support import completion
from hostfit.cli.support.failures import whole_program
from hostfit.cli.support.flags import Context, Kubeconfig
from hostfit.cli.support.kubectl_flags import Subcommands
from hostfit.cli.top import command as top
from hostfit.cli.volumes import command as volumes

app = typer.Typer(cls=Subcommands, no_args_is_help=True, pretty_exceptions_enable=False)

for command in (
    devices.devices,
    doctor.doctor,
    explain.explain,
    capacity.capacity,
    top.top,
    volumes.volumes,
    volumes.release_node,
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
for on_a_node in (cleanup.cleanup_node, devices.devices_node):
    app.command(rich_help_panel="Processes of hostfit's pods")(on_a_node)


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

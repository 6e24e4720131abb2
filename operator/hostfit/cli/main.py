"""The entry point of `hostfit` and `kubectl hostfit`."""

import io
import sys
from typing import Annotated

import typer

from hostfit import __version__
from hostfit.cli import explain, logs, migrate, processes, simulate, target_account, top
from hostfit.cli.terminal import printable
from hostfit.errors import HostfitError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

for command in (
    explain.explain,
    top.top,
    logs.logs,
    simulate.simulate,
    simulate.snapshot,
    target_account.target_account,
):
    app.command()(command)
app.command("import")(migrate.import_)
for process in (processes.operator, processes.agent, processes.disks, processes.extender, processes.podresources_proxy):
    app.command(rich_help_panel="Processes of hostfit's pods")(process)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hostfit {__version__}")
        raise typer.Exit


@app.callback()
def hostfit(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Give pods the hardware on a node without `privileged`, and put them only where it fits."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Users' text may not fit the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except HostfitError as error:
        sys.exit("\n".join(map(printable, f"hostfit: {error}".split("\n"))))

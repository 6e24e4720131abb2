"""`hostfit agent` without flags, as its pod runs it. The parser of flags would keep 2 MiB on every node."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Annotated

import msgspec

from hostfit.agent.options import AgentOptions
from hostfit.api import names
from hostfit.cli.support.failures import whole_program
from hostfit.cli.support.log_format import Format, Level, start_logging
from hostfit.cli.support.running import run_process
from hostfit.errors import HostfitError


class Variables(msgspec.Struct, rename=lambda name: f"HOSTFIT_{name.upper()}"):
    """The variables of `processes.agent`. A test holds the two equal."""

    node: str
    node_address: str | None = None
    pod_uid: str = ""
    host_root: str = "/"
    kubelet_root: str = names.KUBELET_ROOT
    device_plugin_dir: str = names.DEVICE_PLUGIN_DIR
    state_dir: str = names.STATE_DIR
    podresources_socket: str = names.PODRESOURCES_SOCKET
    podresources_group: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)] | None = None
    port: int = 8080
    log_level: Level = Level.INFO
    log_format: Format = Format.JSON


def read_variables(environment: Mapping[str, str]) -> Variables:
    """An empty variable counts as not set."""
    try:
        return msgspec.convert({name: text for name, text in environment.items() if text}, Variables, strict=False)
    except msgspec.ValidationError as error:
        raise HostfitError(f"the agent's environment is not valid: {error}. See `hostfit agent --help`") from None


def main() -> None:
    with whole_program():
        settings = msgspec.structs.asdict(read_variables(os.environ))
        start_logging(settings.pop("log_level"), settings.pop("log_format"))
        from hostfit.agent.main import run

        run_process(partial(run, AgentOptions(**settings)))

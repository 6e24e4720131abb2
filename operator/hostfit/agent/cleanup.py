"""Removes the files that an agent leaves on its node if it is killed, or loses its RBAC permissions before it stops."""

import contextlib
import os
import shutil
import socket

from hostfit.agent.cdi.node import remove_specs
from hostfit.agent.deviceplugin.saved_lists import erase_lists
from hostfit.agent.deviceplugin.sockets import remove_stale_sockets
from hostfit.agent.state import saved_config
from hostfit.agent.state.allocation_files import AllocationRecordFiles
from hostfit.api.names import CDI_DIR
from hostfit.errors import HostfitError


def remove_run_files(run_dir: str, cdi_dir: str) -> None:
    """The records of allocations, claims and CDI devices are not among them, as pods may still hold their devices."""
    erase_lists(run_dir)
    remove_specs(cdi_dir)


def remove_node_files(state_dir: str, device_plugin_dir: str, podresources_socket: str) -> None:
    """The records of volumes are kept, and so is the state directory if it contains any."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(podresources_socket) == 0:
            raise HostfitError(f"an agent still runs on this node: it serves {podresources_socket}")
    try:
        saved_config.erase(state_dir)
        run_dir = os.path.dirname(podresources_socket)
        AllocationRecordFiles(run_dir).erase()
        for parent in (state_dir, run_dir):
            for records in (saved_config.CLAIMS, saved_config.CDI_DEVICES):
                shutil.rmtree(os.path.join(parent, records), ignore_errors=True)
        remove_run_files(run_dir, os.path.join(os.path.dirname(run_dir), os.path.basename(CDI_DIR)))
        with contextlib.suppress(FileNotFoundError):
            os.unlink(podresources_socket)
    except OSError as error:
        raise HostfitError(f"cannot remove {error.filename}: {error.strerror}") from error
    remove_stale_sockets(device_plugin_dir)
    with contextlib.suppress(OSError):
        os.rmdir(state_dir)

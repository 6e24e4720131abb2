"""Saves each list that the kubelet was sent, so that the next agent can send it before it has loaded anything else.

The lists last one boot. One is used only if its spec is still the saved one, and each of its files is still the same.
"""

from __future__ import annotations

import contextlib
import json
import logging
import os
import threading
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from google.protobuf.message import DecodeError

from hostfit.agent.options import AgentOptions
from hostfit.api.names import AGENT_CONFIG
from hostfit.rpc import deviceplugin_pb2 as wire

if TYPE_CHECKING:
    from hostfit.agent.devices.inventory import DeviceInventory

log = logging.getLogger(__name__)

LISTS_DIR = "lists"
CHECK_TIMEOUT_SECONDS = 0.1


def _path(run_dir: str, resource: str) -> str:
    return os.path.join(run_dir, LISTS_DIR, quote(resource, safe="")[-200:])


def save(options: AgentOptions, inventory: DeviceInventory) -> None:
    """A file is a line of JSON and then the list. It need not survive a power cut, so nothing is synced."""
    assignment, path = inventory.assignment, _path(options.run_dir, inventory.resource_name)
    files = {one.host_path: one.hardware.inode for device in inventory.devices.values() for one in device.grants}
    header = [assignment.resource_name, assignment.uid, assignment.generation, files]
    # A plugin that DRA is involved with needs other options than a head start has.
    content = b"" if inventory.involves_dra else inventory.listing.SerializeToString()
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        with open(f"{path}~", "wb") as file:
            file.write(json.dumps(header).encode() + b"\n" + content)
        os.replace(f"{path}~", path)
    except OSError as error:
        log.debug("cannot save %s: %s", path, error)
        with contextlib.suppress(OSError):
            os.unlink(path)


def load(options: AgentOptions) -> dict[str, wire.ListAndWatchResponse]:
    """Returns the lists that still hold, by resource name. A filesystem that hangs costs only its own."""
    found: dict[str, wire.ListAndWatchResponse] = {}

    def read_all() -> None:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            for resource, listing in _current_lists(options):
                found[resource] = listing

    reader = threading.Thread(target=read_all, daemon=True)
    reader.start()
    reader.join(CHECK_TIMEOUT_SECONDS)
    return dict(found)


def _current_lists(options: AgentOptions) -> Iterator[tuple[str, wire.ListAndWatchResponse]]:
    with open(os.path.join(options.state_dir, AGENT_CONFIG), "rb") as file:
        config = json.load(file)
    for spec in config["resources"] if config["node"] == options.node else ():
        resource = spec["resourceName"]
        with (
            contextlib.suppress(OSError, ValueError, DecodeError),
            open(_path(options.run_dir, resource), "rb") as file,
        ):
            *saved_for, files = json.loads(file.readline())
            is_same_spec = saved_for == [resource, spec["uid"], spec["generation"]]
            if is_same_spec and all(_is_same(options.host_root.rstrip("/") + path, files[path]) for path in files):
                listing = wire.ListAndWatchResponse.FromString(file.read())
                if listing.devices:
                    yield resource, listing


def _is_same(path: str, inode: str) -> bool:
    status = os.lstat(path)
    return f"{inode}:".startswith(f"inode:{status.st_dev}:{status.st_ino}:")


def erase_lists(run_dir: str, keep: Collection[str] = ()) -> None:
    directory, kept = os.path.join(run_dir, LISTS_DIR), {_path(run_dir, resource) for resource in keep}
    with contextlib.suppress(OSError):
        for path in {os.path.join(directory, name) for name in os.listdir(directory)} - kept:
            os.unlink(path)
        os.rmdir(directory)

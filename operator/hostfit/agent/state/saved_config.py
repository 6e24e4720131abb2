"""The agent's last configuration, kept on the node so that it can serve while the API server is down."""

import contextlib
import logging
import os
import shutil
from collections.abc import Sequence

from hostfit.agent.state import links
from hostfit.api.base import Model
from hostfit.api.gaps import read_around
from hostfit.api.names import AGENT_CONFIG
from hostfit.api.topologystatus import Assignment
from hostfit.host.fs.write import write_atomically

log = logging.getLogger(__name__)

CONFIG = AGENT_CONFIG
USB_NAMES = "usb-names.json"
CLAIMS = "claims"
CDI_DEVICES = "cdi-devices"


class _Saved(Model):
    version: int
    node: str
    resources: tuple[Assignment, ...]


def load(state_dir: str, node: str) -> tuple[Assignment, ...] | None:
    path = os.path.join(state_dir, CONFIG)
    try:
        with open(path, "rb") as file:
            # After a rollback, a resource may be in a later release's format. Skip only that resource.
            saved, _ = read_around(file.read(), _Saved.model_validate_json, ["resources[]"])
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        log.warning("ignoring %s, and waiting for the API server: %s", path, error)
        return None
    # A disk image may have been cloned from another node.
    return saved.resources if (saved.version, saved.node) == (1, node) else None


def save(state_dir: str, node: str, resources: Sequence[Assignment]) -> None:
    """Writes nothing if the file already has this content."""
    path = os.path.join(state_dir, CONFIG)
    content = _Saved(version=1, node=node, resources=tuple(resources)).model_dump_json(by_alias=True, exclude_none=True)
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if file.read() == content.encode():
            return
    try:
        write_atomically(path, content.encode())
    except OSError as error:
        log.error("cannot save %s, so a restart will need the API server: %s", path, error.strerror)


def erase(state_dir: str) -> None:
    """The records of claims and CDI devices are not erased, as pods may still hold them."""
    for directory in (*links.TREES, links.MOVED_IDS):
        shutil.rmtree(os.path.join(state_dir, directory), ignore_errors=True)
    for name in (CONFIG, USB_NAMES):
        for path in (name, f"{name}.new"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(state_dir, path))

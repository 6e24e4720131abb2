"""The symlinks that the kubelet gets in place of host paths.

It replays an allocation's paths at each container restart, by when ttyUSB0 may be another stick. A link that follows
the hardware keeps them right.
"""

import contextlib
import os
import shutil
from collections.abc import Collection, Mapping

from hostfit.host.devices import Device, Grant, digest

FOLDER = "links"
# Leads nowhere, so that a container cannot start on hardware that has taken an absent device's name.
ABSENT = "absent"
# A container that was given an optional part which has since gone must still be able to restart.
DROPPED = "/dev/null"


def remove_links_except(state_dir: str, resource_names: Collection[str]) -> None:
    folder = os.path.join(state_dir, FOLDER)
    with contextlib.suppress(FileNotFoundError):
        for name in set(os.listdir(folder)) - set(map(digest, resource_names)):
            shutil.rmtree(os.path.join(folder, name), ignore_errors=True)


class Links:
    """One resource's links: <state>/links/<resource>/<device>/<slot>. The kubelet stores these paths for good."""

    def __init__(self, state_dir: str, resource_name: str) -> None:
        self._folder = os.path.join(state_dir, FOLDER, digest(resource_name))
        # The grants that each device's links stand for; None where an earlier agent made them.
        self._pointed: dict[str, tuple[Grant, ...] | None] = {}
        with contextlib.suppress(OSError):
            self._pointed = dict.fromkeys(os.listdir(self._folder))

    def path(self, device: Device, grant: Grant) -> str:
        return f"{self._folder}/{device.id}/{digest(grant.slot)}"

    def point(self, name: str, grants: tuple[Grant, ...], *, verify: bool = False) -> None:
        """No grants means that the device is absent."""
        if self._pointed.get(name) == grants and not verify:
            return
        folder = os.path.join(self._folder, name)
        os.makedirs(folder, exist_ok=True)
        targets = dict.fromkeys((slot for slot in os.listdir(folder) if slot != "new"), DROPPED if grants else ABSENT)
        targets |= {digest(grant.slot): grant.host_path for grant in grants}
        for slot, target in targets.items():
            _link(folder, slot, target)
        self._pointed[name] = grants

    def follow(self, devices: Mapping[str, Device]) -> None:
        """Points the links that were ever handed out at where their devices are now."""
        for name in list(self._pointed):
            device = devices.get(name)
            self.point(name, device.grants if device and device.healthy else ())

    def keep_only(self, names: Collection[str]) -> None:
        for name in self._pointed.keys() - names:
            del self._pointed[name]
            shutil.rmtree(os.path.join(self._folder, name), ignore_errors=True)


def _link(folder: str, name: str, target: str) -> None:
    link, draft = os.path.join(folder, name), os.path.join(folder, "new")
    with contextlib.suppress(OSError):
        if os.readlink(link) == target:
            return
    with contextlib.suppress(FileNotFoundError):
        os.unlink(draft)
    os.symlink(target, draft)
    os.replace(draft, link)

"""Maintains the symlinks that the kubelet gets in place of host paths.

The kubelet reuses an allocation's paths at each container restart. By then ttyUSB0 may be another USB device. A link
that follows the hardware keeps those paths correct.
"""

import contextlib
import os
import shutil
from collections.abc import Callable, Collection, Mapping

from hostfit.agent.devices.allocation_records import FOLDER_LINK, link_name, linked_parts
from hostfit.host.devices.device import Device, Grant, digest

FOLDER = "links"
# Links to directories have their own tree, so that an agent of the first release does not treat them as lost files.
FOLDER_LINKS = "folder-links"
TREES = (FOLDER, FOLDER_LINKS)
MOVED_IDS = "moved-ids"
# This target does not exist, so a container cannot start on hardware that has taken an absent device's name.
ABSENT = "absent"
# A container that was given an optional part which has since gone must still be able to restart.
DROPPED = "/dev/null"
# This target is the link's own directory, which contains no device node.
DROPPED_FOLDER = "."


def remove_links_except(state_dir: str, resource_names: Collection[str]) -> None:
    for tree in TREES:
        directory = os.path.join(state_dir, tree)
        for name in set(_names_in(directory)) - set(map(digest, resource_names)):
            shutil.rmtree(os.path.join(directory, name), ignore_errors=True)


def _names_in(directory: str) -> list[str]:
    try:
        return [name for name in os.listdir(directory) if name != "new"]
    except OSError:
        return []


def targets_of(grants: tuple[Grant, ...]) -> dict[str, str]:
    return {link: part.path for link, part in linked_parts(grants).items()}


class Links:
    """One resource's links, at <state>/links/<resource>/<device>/<slot>. The kubelet stores these paths permanently."""

    def __init__(self, state_dir: str, resource_name: str) -> None:
        self._trees = [os.path.join(state_dir, tree, digest(resource_name)) for tree in TREES]
        # These are the targets of each device's links. None means unknown, as when an earlier agent made the links.
        self._pointed: dict[str, Mapping[str, str] | None] = dict.fromkeys(_names_in(self._trees[0]))

    def path(self, device: Device, grant: Grant) -> str:
        return self.path_of(device.id, link_name(grant.slot))

    def path_of(self, name: str, link: str) -> str:
        return f"{self._directory(name, link)}/{link}"

    def _directory(self, name: str, link: str) -> str:
        file_links, directory_links = self._trees
        return f"{directory_links if link.endswith(FOLDER_LINK) else file_links}/{name}"

    def existing(self, name: str) -> set[str]:
        return {link for tree in self._trees for link in _names_in(f"{tree}/{name}")}

    def made_since(self, moment: float) -> dict[str, set[str]]:
        """Returns, by device ID, the targets of the links that were written after `moment`."""
        found: dict[str, set[str]] = {}
        for name in self._pointed:
            for link in self.existing(name):
                path = self.path_of(name, link)
                with contextlib.suppress(OSError):
                    if os.lstat(path).st_mtime > moment:
                        found.setdefault(name, set()).add(os.readlink(path))
        return found

    def point(self, name: str, grants: tuple[Grant, ...], *, verify: bool = False) -> None:
        """Points the device's links at its grants. Empty grants mean that the device is absent."""
        self.aim(name, targets_of(grants), verify=verify)

    def aim(
        self, name: str, targets: Mapping[str, str], dropped: Collection[str] = (), *, verify: bool = False
    ) -> None:
        """`targets` maps link names to paths. The `dropped` links are created too, although their files are gone."""
        if self._pointed.get(name) == targets and not verify:
            return
        self._pointed[name] = None
        for link in {*self.existing(name), *dropped, *targets}:
            placeholder = DROPPED_FOLDER if link.endswith(FOLDER_LINK) else DROPPED
            target = targets.get(link, placeholder) if targets else ABSENT
            _link(self._directory(name, link), link, target)
        self._pointed[name] = targets

    def follow(self, devices: Mapping[str, Device]) -> None:
        """Points every link that was handed out at the current path of its device."""
        self.aim_all(lambda name: targets_of(one.grants if (one := devices.get(name)) and one.healthy else ()))

    def aim_all(self, targets: Callable[[str], Mapping[str, str]]) -> None:
        """Updates the links of every device. If one fails, its error is raised after the others are done."""
        failure = None
        for name in list(self._pointed):
            try:
                self.aim(name, targets(name))
            except OSError as error:
                failure = error
        if failure:
            raise failure

    def keep_only(self, names: Collection[str]) -> None:
        for name in self._pointed.keys() - names:
            del self._pointed[name]
            for tree in self._trees:
                shutil.rmtree(os.path.join(tree, name), ignore_errors=True)


def _link(directory: str, name: str, target: str) -> None:
    link, draft = os.path.join(directory, name), os.path.join(directory, "new")
    with contextlib.suppress(OSError):
        if os.readlink(link) == target:
            return
    os.makedirs(directory, exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(draft)
    os.symlink(target, draft)
    os.replace(draft, link)

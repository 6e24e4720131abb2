"""Builds the CDI spec from which the runtime gives a container its files. It does no I/O."""

from collections.abc import Callable, Iterator, Mapping

import msgspec

from hostfit.agent.devices.footprints import GrantedFile
from hostfit.agent.devices.layout import Placement
from hostfit.api.base import Json
from hostfit.api.names import GROUP
from hostfit.host.devices.device import Grant
from hostfit.host.devices.grants import within

KIND = f"{GROUP}/device"
# This is the first with a device's hostPath, and the last that containerd 1.7.2 reads.
_VERSION = "0.5.0"
_DROPPED = Grant("", "/dev/null", "", is_device_node=True, permissions="", read_only=False, group=0, mode=0o666)


class CdiDevice(msgspec.Struct, frozen=True):
    """What one container gets of one resource. The kubelet keeps its name for as long as the pod lives."""

    resource: str
    shares: tuple[str, ...]
    placements: tuple[Placement, ...]
    env: dict[str, str]
    claim: str | None = None
    """The UID of the ResourceClaim, if the shares are held through DRA."""


def spec_of(
    name: str,
    device: CdiDevice,
    parts: Mapping[str, Mapping[str, GrantedFile]],
    grants: Mapping[str, Grant],
    link_path: Callable[[str, str], str],
) -> Json:
    """`parts` are each device's present files by link, and `grants` all that the resource matches, by path."""
    nodes, mounts = [], []
    for one in device.placements:
        if one.kind == "mount":
            options = ["rbind", "rslave" if one.needs_cdi else "rprivate", "ro" if one.read_only else "rw"]
            source = link_path(one.device, one.link)
            mounts.append({"hostPath": source, "containerPath": one.container_path, "type": "bind", "options": options})
        else:
            nodes += [_node(one, path, grant) for path, grant in _files(one, parts[one.device].get(one.link), grants)]
    edits = {"env": [f"{key}={value}" for key, value in device.env.items()], "deviceNodes": nodes, "mounts": mounts}
    return {"cdiVersion": _VERSION, "kind": KIND, "devices": [{"name": name, "containerEdits": edits}]}


def _files(one: Placement, part: GrantedFile | None, grants: Mapping[str, Grant]) -> Iterator[tuple[str, Grant]]:
    """CDI takes neither a symlink nor a directory, so each device node is named by its present path."""
    if part is None:
        # A container that was given an optional part which has since gone must still be able to restart.
        if one.kind == "node":
            yield one.container_path, _DROPPED
    elif one.kind == "node":
        yield one.container_path, grants.get(part.path) or _DROPPED._replace(host_path=part.path, mode=0o600)
    else:
        for path, grant in grants.items():
            if grant.is_device_node and within(path, part.path):
                yield one.container_path.rstrip("/") + path.removeprefix(part.path), grant


def _node(one: Placement, path: str, grant: Grant) -> Json:
    node = {"path": path, "hostPath": grant.host_path, "permissions": one.permissions}
    # Where the spec names no owner, the runtime makes it the container's user.
    if one.needs_cdi:
        return node | {"fileMode": grant.mode | 0o600}
    return node | {"fileMode": grant.mode, "uid": grant.user, "gid": grant.group}

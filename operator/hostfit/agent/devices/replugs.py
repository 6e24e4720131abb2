"""Decides which holders have a dead device node, because their device went and came back. It does no I/O.

The kernel makes a new node for a device that comes back, even under the same name and number. So a new inode shows a
replug, however quick it was, and even if the agent was down.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from hostfit.agent.devices.allocation_records import AllocationRecord, StillThere
from hostfit.agent.devices.footprints import GrantedFile
from hostfit.agent.kubelet.allocations import ShareUse
from hostfit.api.node_pod import NodePod, RunningContainer
from hostfit.host.devices.grants import in_dev


class Replug(msgspec.Struct, frozen=True):
    """The last time that a held device came back."""

    nodes: dict[str, GrantedFile]
    """The device nodes since then, by link."""
    at: float
    running: frozenset[str] | None = None
    """The IDs of the containers that started earlier in the same second. It is None until the pods are known."""

    def having_seen(self, pods: Iterable[NodePod]) -> "Replug":
        running = (one for pod in pods for one in pod.running_containers)
        return replace(self, running=frozenset(one.id for one in running if 0 <= self.at - one.started_at < 1))

    def has_cut_off(self, container: RunningContainer) -> bool:
        """A start is known only to the second. Within that second, it counts whether the container was seen running."""
        return container.started_at + 1 <= self.at or container.id in (self.running or ())


def next_replug(
    last: Replug | None,
    record: AllocationRecord,
    parts: Mapping[str, GrantedFile],
    still_there: StillThere,
    made_at: Callable[[str], float],
) -> Replug | None:
    """Returns a new replug if one of `parts`, the files that a holder would get now, has replaced a device node."""
    # A file or directory that is replaced is no hardware that has failed its holder.
    known = {link: old for link, old in record.parts.items() if old.hardware.number or in_dev(old.path)}
    known = {link: old for link, old in (known | (last.nodes if last else {})).items() if not old.is_folder}
    back = {
        link: new
        for link, old in known.items()
        if (new := parts.get(link))
        and new.hardware.inode != old.hardware.inode
        and not still_there(old.path, old.hardware)
    }
    if not back:
        return None
    return Replug(known | back, max(made_at(new.path) for new in back.values()))


def running_with(use: ShareUse, pods: Mapping[str, NodePod]) -> Iterator[RunningContainer]:
    """Yields the running containers that have the share."""
    pod = pods.get(str(use.pod))
    if pod and pod.metadata.uid == use.pod.uid:
        yield from (one for one in pod.running_containers if not use.containers or one.name in use.containers)

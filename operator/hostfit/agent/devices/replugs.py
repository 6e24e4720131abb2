"""Decides which holders have a dead device node, because their device went and came back. It does no I/O.

The kernel makes a new node for a device that comes back, even under the same name and number. So a new inode shows a
replug, however quick it was, and even if the agent was down. A container has the nodes that existed when it started.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hostfit.agent.devices.allocation_records import AllocationRecord, StillThere
from hostfit.agent.devices.footprints import GrantedFile
from hostfit.agent.kubelet.allocations import ShareUse
from hostfit.api.node_pod import NodePod, RunningContainer
from hostfit.host.devices.grants import in_dev

MAX_DEAD_NODES = 64
# A pod's status shows a container within this time of its start.
STATUS_LAG_SECONDS = 60


class Moment(Struct, frozen=True):
    at: float
    earlier: frozenset[str] | None = None
    """The IDs of the containers that started earlier in the same second. It is None until the pods are known."""

    def follows(self, container: RunningContainer) -> bool:
        """A start is known only to the second. Within that, it counts whether the container was seen running first."""
        return container.started_at + 1 <= self.at or container.id in (self.earlier or ())

    def settled(self, running: Iterable[RunningContainer], now: float) -> "Moment":
        # If the clock was set back, containers that start from now on must not look older than this moment.
        at = min(self.at, now)
        if self.earlier is None:
            return Moment(at, frozenset(one.id for one in running if 0 <= at - one.started_at < 1))
        return Moment(at, self.earlier)


class Lifetime(Struct, frozen=True):
    """When a device node was there for a starting container to get."""

    since: Moment | None = None
    """It is None if every holder has had it."""
    until: Moment | None = None

    def includes(self, container: RunningContainer) -> bool:
        return not (self.since and self.since.follows(container)) and (not self.until or self.until.follows(container))

    def settled(self, running: Sequence[RunningContainer], now: float) -> "Lifetime":
        return Lifetime(*(moment and moment.settled(running, now) for moment in (self.since, self.until)))


class History(Struct, frozen=True):
    """What has become of a held device's nodes."""

    nodes: dict[str, tuple[GrantedFile, Lifetime]]
    """The latest node behind each link."""
    dead: tuple[Lifetime, ...] = ()
    """The nodes that another has replaced."""

    def has_cut_off(self, container: RunningContainer) -> bool:
        return any(lifetime.includes(container) for lifetime in self.dead)

    def settled(self, running: Sequence[RunningContainer], now: float) -> "History":
        """`running` are the holders' containers. A dead node that none of them has is forgotten."""
        dead = (lifetime.settled(running, now) for lifetime in self.dead)
        return History(
            {link: (file, lifetime.settled(running, now)) for link, (file, lifetime) in self.nodes.items()},
            tuple(
                one
                for one in dead
                if (one.until and one.until.at > now - STATUS_LAG_SECONDS) or any(map(one.includes, running))
            ),
        )


def _device_nodes(parts: Mapping[str, GrantedFile]) -> dict[str, GrantedFile]:
    """A file or directory elsewhere that is replaced is no hardware that has failed its holder."""
    return {link: one for link, one in parts.items() if not one.is_folder and (one.hardware.number or in_dev(one.path))}


def history_of(record: AllocationRecord) -> History:
    return History({link: (file, Lifetime()) for link, file in _device_nodes(record.parts).items()})


def after_scan(
    history: History,
    parts: Mapping[str, GrantedFile],
    still_there: StillThere,
    made_at: Callable[[str], float],
    now: float,
) -> History:
    """`parts` are the files that a holder would get now, by link."""
    nodes, dead, present = dict(history.nodes), list(history.dead), _device_nodes(parts)
    for link, (old, lifetime) in history.nodes.items():
        if link not in present and not (lifetime.until or still_there(old.path, old.hardware)):
            nodes[link] = old, replace(lifetime, until=Moment(now))
    for link, new in present.items():
        if link in nodes and nodes[link][0].hardware.inode == new.hardware.inode:
            nodes[link] = new, replace(nodes[link][1], until=None)
            continue
        made = Moment(made_at(new.path))
        if link in nodes:
            old, lifetime = nodes[link]
            if still_there(old.path, old.hardware):
                made = Moment(now)  # The link was moved, and the containers' node lives.
            elif (ended := replace(lifetime, until=lifetime.until or made)) not in dead:
                dead.append(ended)
        nodes[link] = new, Lifetime(made)
    # The oldest stays, as a container that started long ago has it.
    return History(nodes, tuple(dead if len(dead) <= MAX_DEAD_NODES else [dead[0], *dead[1 - MAX_DEAD_NODES :]]))


def running_with(use: ShareUse, pods: Mapping[str, NodePod]) -> Iterator[RunningContainer]:
    """Yields the running containers that have the share."""
    pod = pods.get(str(use.pod))
    if pod and pod.metadata.uid == use.pod.uid:
        yield from (one for one in pod.running_containers if not use.containers or one.name in use.containers)

"""Finds the few pods whose move would turn the most stranded CPUs into room for more copies of a pod."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hostfit.core.capacity.room import NodeRoom, room_for
from hostfit.core.explain.claims import ReplicaPlans
from hostfit.core.explain.nodes import ClusterSnapshot, KnownPod
from hostfit.core.explain.subject import Subject
from hostfit.core.scheduling.preemption import holders_by_zone

MOST_MOVES = 5
MOST_PODS_IN_A_MOVE = 3
# These keep the search to a few seconds in any cluster.
MOST_SOURCES = 20
MOST_DESTINATIONS = 100
MOST_PODS_OF_A_ZONE = 8


class Move(NamedTuple):
    node: str
    pods: tuple[KnownPod, ...]
    gain: int
    """How many more copies then fit the node."""
    destinations: tuple[str, ...] | None = None
    """For each pod, a node that has room for it and then still takes as many copies. None if one has no such node."""

    @property
    def cpus(self) -> int:
        return sum(pod.facts.demand.peak.cpus for pod in self.pods)


def best_moves(
    cluster: ClusterSnapshot, subject: Subject, plans: ReplicaPlans, rooms: Mapping[str, NodeRoom]
) -> list[Move]:
    """Those with destinations come first, and can all be made together."""
    return _Planner(cluster, subject, plans, rooms).best()


class _Planner:
    def __init__(
        self, cluster: ClusterSnapshot, subject: Subject, plans: ReplicaPlans, rooms: Mapping[str, NodeRoom]
    ) -> None:
        self._cluster, self._subject, self._plans, self._rooms = cluster, subject, plans, rooms
        self._changed: dict[str, ClusterSnapshot] = {}
        """The nodes that the chosen moves change, each as a cluster of its own."""

    def best(self) -> list[Move]:
        stranded = sorted((node for node, room in self._rooms.items() if room.stranded_cpus), key=self._most_stranded)
        options = [move for node in stranded[:MOST_SOURCES] for move in self._options(node)]
        options.sort(key=lambda move: (-move.gain / len(move.pods), move.cpus))
        # Where the subject cannot go, another pod takes no room from it.
        elsewhere = [node for node, room in self._rooms.items() if not room.cpus_each and any(room.free_cpus.values())]
        destinations = [*stranded[:MOST_DESTINATIONS], *elsewhere[:MOST_DESTINATIONS]]
        chosen: list[Move] = []
        homeless: list[Move] = []
        for move in options[: MOST_SOURCES * 2]:
            if len(chosen) < MOST_MOVES and (current := self._again(move, chosen)):
                placed = self._place(current, destinations)
                (chosen if placed else homeless).append(placed or current)
        # One for each node says enough.
        others = {move.node: move for move in reversed(homeless) if move.node not in self._changed}
        return [*chosen, *(move for move in homeless if others.get(move.node) is move)][:MOST_MOVES]

    def _most_stranded(self, node: str) -> int:
        return -(self._rooms[node].stranded_cpus or 0)

    def _node(self, node: str) -> ClusterSnapshot:
        return self._changed.get(node) or self._cluster.only(node)

    def _copies(self, alone: ClusterSnapshot) -> int:
        (room,) = room_for(alone, self._subject, self._plans).values()
        return room.copies

    def _options(self, node: str) -> Iterator[Move]:
        """The smallest sets of one zone's pods that hold fewer CPUs than they would make usable."""
        alone, room = self._node(node), self._rooms[node]
        movable = sorted(filter(_can_move, alone.pods), key=lambda pod: -pod.facts.demand.peak.cpus)
        movable = [pod for pod in movable if pod.facts.demand.peak.cpus != room.cpus_each]
        for uids in holders_by_zone(alone.cache.nodes[node]):
            pool = [pod for pod in movable if pod.facts.uid in uids][:MOST_PODS_OF_A_ZONE]
            for size in range(1, MOST_PODS_IN_A_MOVE + 1):
                moves = (self._move(node, alone, room.copies, pods) for pods in itertools.combinations(pool, size))
                if found := list(filter(None, moves)):
                    yield from found
                    break

    def _move(self, node: str, alone: ClusterSnapshot, before: int, pods: tuple[KnownPod, ...]) -> Move | None:
        move = Move(node, pods, self._copies(alone.without({pod.facts.uid for pod in pods})) - before)
        return move if move.gain * self._rooms[node].cpus_each > move.cpus else None

    def _again(self, move: Move, chosen: Sequence[Move]) -> Move | None:
        """The move after those that are chosen already, if it still helps."""
        if any(pod in other.pods for other in chosen for pod in move.pods):
            return None
        alone = self._node(move.node)
        return self._move(move.node, alone, self._copies(alone), move.pods) if move.node in self._changed else move

    def _place(self, move: Move, nodes: Sequence[str]) -> Move | None:
        changed = {move.node: self._node(move.node).without({pod.facts.uid for pod in move.pods})}
        destinations = []
        for pod in move.pods:
            for node in nodes:
                before = changed.get(node) or self._node(node)
                if (after := before.with_pod(pod, node)) and self._copies(after) == self._copies(before):
                    changed[node] = after
                    destinations.append(node)
                    break
            else:
                return None
        self._changed |= changed
        return move._replace(destinations=tuple(destinations))


def _can_move(pod: KnownPod) -> bool:
    """A claim may tie a pod to its node, as a DaemonSet and a static pod's file do."""
    is_tied = any(owner.kind in ("DaemonSet", "Node") for owner in pod.stock.metadata.owner_references)
    return bool(pod.facts.node) and not (is_tied or pod.facts.is_static or pod.facts.deleting or pod.facts.mounts)

"""Gathers the answers of `capacity` as JSON."""

from collections.abc import Iterator, Mapping, Sequence

from hostfit.api.base import Json
from hostfit.api.names import SCHEDULER_NAME
from hostfit.api.quantity import parse_quantity
from hostfit.api.text import some
from hostfit.cli.explain.answers import as_created, read_cluster
from hostfit.cli.explain.claims import read_listing
from hostfit.cli.explain.workload_context import read_workload_context
from hostfit.cli.support.output import warn
from hostfit.core.capacity.moves import Move, best_moves
from hostfit.core.capacity.room import ALL, NodeRoom, room_for, total
from hostfit.core.explain.nodes import ClusterSnapshot, NodeVerdict
from hostfit.core.explain.notes import placer_notes, resource_notes, unjudged_notes
from hostfit.core.explain.replicas import plans_of
from hostfit.core.explain.rollouts import WorkloadContext
from hostfit.core.explain.subject import Subject, subject_of
from hostfit.core.scheduling.fit import ObstacleKind
from hostfit.documents.workloads import workloads_in
from hostfit.errors import HostfitError
from hostfit.kube.client import Client

_MIB = 1 << 20


def subject_asking_for(cpu: str | None, memory: str | None) -> Subject:
    """A Guaranteed pod of one container. Without `memory`, it has too little to matter."""
    if cpu is None:
        raise HostfitError("--memory needs --cpu, since the kubelet pins only a pod that has both")
    limits = {"cpu": cpu, "memory": "1Mi" if memory is None else memory}
    for name, quantity in limits.items():
        try:
            amount = parse_quantity(quantity)
        except ValueError as error:
            raise HostfitError(f"--{name}: {error}") from error
        if amount <= 0:
            raise HostfitError(f"--{name}: {quantity} is not above 0")
        if name == "memory" and amount < _MIB:
            raise HostfitError(f"--memory: {quantity} is less than 1Mi: add a unit, as in 8Gi or 512Mi")
    spec = {"schedulerName": SCHEDULER_NAME, "containers": [{"name": "main", "resources": {"limits": limits}}]}
    return subject_of(next(workloads_in({"kind": "Pod", "spec": spec})))


async def answers_to(client: Client, subjects: Sequence[Subject], default_namespace: str) -> list[Json]:
    subjects = [_as_new(subject)._replace(namespace=subject.namespace or default_namespace) for subject in subjects]
    listing, forbidden = await read_listing(client, subjects, default_namespace)
    cluster, answers = await read_cluster(client, listing), []
    for subject in subjects:
        backed, created, notes = await as_created(client, cluster, subject)
        answer = capacity_of(backed, created, await read_workload_context(client, cluster, created), forbidden)
        answer["notes"] += notes
        answers.append(answer)
    if len(subjects) > 1:
        warn("each pod and workload is counted alone, so the counts do not add up")
    return answers


def _as_new(subject: Subject) -> Subject:
    """A pod of the cluster stands for others like it, which have no node yet and no ephemeral claims."""
    if not (subject.exists and subject.kind == "Pod"):
        return subject
    metadata = {"name": f"{subject.name}-copy", "labels": subject.view.metadata.labels}
    manifest = {"kind": "Pod", "metadata": metadata, "spec": subject.manifest["spec"] | {"nodeName": None}}
    return subject_of(next(workloads_in(manifest)))._replace(name=subject.name)


def capacity_of(
    cluster: ClusterSnapshot, subject: Subject, around: WorkloadContext, forbidden: Sequence[str] = ()
) -> Json:
    # Each copy of a pod is a replica with claims of its own, and a StatefulSet may grow to any ordinal.
    endless = subject._replace(replicas=ALL, name=f"{subject.name}-*" if subject.kind == "Pod" else subject.name)
    plans = plans_of(cluster, endless, [pod.facts.name for pod in around.own.current])
    rooms = room_for(cluster, subject, plans)
    fit = total(rooms, plans)
    stranded = [room.stranded_cpus for room in rooms.values() if room.stranded_cpus is not None]
    notes = [
        *resource_notes(cluster, subject),
        *placer_notes(subject, {node: room.verdict for node, room in rooms.items()}),
        *unjudged_notes(cluster, subject, around, plans, forbidden),
        *_notes(cluster, subject, rooms, fit),
    ]
    return {
        "kind": subject.kind,
        "namespace": subject.namespace,
        "name": subject.name,
        "fit": fit,
        "strandedCPUs": sum(stranded) if stranded else None,
        "nodes": [_node_json(node, room) for node, room in rooms.items()],
        "moves": list(map(_move_json, best_moves(cluster, subject, plans, rooms))),
        "notes": notes,
    }


def _notes(cluster: ClusterSnapshot, subject: Subject, rooms: Mapping[str, NodeRoom], fit: int) -> Iterator[str]:
    if fit < sum(room.copies for room in rooms.values()):
        yield "the copies share a claim, so they cannot use all of the nodes"
    obstacles = {node: room.verdict.obstacle for node, room in rooms.items()}
    if unsettled := [node for node, one in obstacles.items() if one and one.block is ObstacleKind.UNSETTLED]:
        yield f"more may fit in a moment, since pods are coming or going on {some(unsettled)}"
    if subject.kind == "DaemonSet":
        yield "a DaemonSet runs only one of these on a node"
    waiting = (pod.facts for pod in cluster.pods if not (pod.facts.node or pod.facts.deleting))
    if fit and (keys := sorted(pod.key for pod in waiting if not (pod.demand.is_empty or pod.unschedulable))):
        yield f"pods that wait for a node may take some of the room first: {some(keys)}"


def _node_json(node: str, room: NodeRoom) -> Json:
    zones = [{"id": id, "freeCPUs": free} for id, free in room.free_cpus.items()]
    reasons = [] if room.copies else _reasons(room.verdict)
    return {"name": node, "fit": room.copies, "zones": zones, "strandedCPUs": room.stranded_cpus, "reasons": reasons}


def _reasons(verdict: NodeVerdict) -> list[str]:
    by_zone = verdict.obstacle or verdict.rejection
    stock = verdict.objection.reasons if verdict.objection else ()
    return [*stock, *verdict.claim_objections, *([str(by_zone)] if by_zone else [])]


def _move_json(move: Move) -> Json:
    destinations = move.destinations or (None,) * len(move.pods)
    pods = [
        {"namespace": pod.facts.namespace, "name": pod.facts.name, "cpus": pod.facts.demand.peak.cpus, "to": node}
        for pod, node in zip(move.pods, destinations, strict=True)
    ]
    return {"node": move.node, "gain": move.gain, "pods": pods}

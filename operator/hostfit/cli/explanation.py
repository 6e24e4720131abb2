"""Gathers the answers of `explain` as JSON."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pydantic import ValidationError

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.builtin import decode_pod
from hostfit.api.conditions import some
from hostfit.api.cpuset import parse_cpuset
from hostfit.api.names import SCHEDULER_NAME, TARGET
from hostfit.api.selector import LabelSelector
from hostfit.api.topologystatus import TopologyStatus
from hostfit.cli.claims import plans_of, read_listing
from hostfit.cli.cluster import list_ours, read_statuses
from hostfit.cli.simulation import refusal_json
from hostfit.cli.subjects import Subject
from hostfit.cli.target_answers import remote_place, target_answers
from hostfit.cli.terminal import printable
from hostfit.core import stock
from hostfit.core.admission import Refusal
from hostfit.core.claimplans import Listing, Plans
from hostfit.core.explanation import Cluster, Group, KnownPod, grouped, replicas_that_fit
from hostfit.core.fit import Block
from hostfit.core.nodes import node_facts
from hostfit.core.pods import facts_of
from hostfit.core.storage.packing import DiskShortfall
from hostfit.kube.client import Client

T = TypeVar("T")
U = TypeVar("U")
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


async def answers_to(client: Client, subjects: Sequence[Subject], default_namespace: str) -> list[Json]:
    answers, cluster = [], None
    forbidden: list[str] = []
    subjects = [subject._replace(namespace=subject.namespace or default_namespace) for subject in subjects]
    for subject in subjects:
        answer: Json = {"kind": subject.kind, "namespace": subject.namespace, "name": subject.name}
        if subject.exists and subject.kind == "Pod" and subject.pod.facts.node:
            answers.append(answer | {"bound": await _whereabouts(client, subject), "notes": []})
        else:
            if cluster is None:
                listing, forbidden = await read_listing(client, subjects, default_namespace)
                cluster = await _read_cluster(client, listing)
            answer |= _prospects(cluster, subject, forbidden)
            targets = await target_answers(client, subject.manifest, subject.namespace)
            answers.append(answer if targets is None else answer | {"targets": targets})
    return answers


def _warn(error: Exception) -> None:
    print(f"warning: an object is left out: {printable(str(error))}", file=sys.stderr)


def _readable(read: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    for item in items:
        try:
            yield read(item)
        except ValueError as error:
            _warn(error)


async def _read_cluster(client: Client, listing: Listing) -> Cluster:
    # Pods are read last, so that one that is bound meanwhile counts as on its way.
    statuses = await read_statuses(client, skip=_warn)
    nodes, pods = await client.list(kinds.NODE), await client.list(kinds.POD, None, fieldSelector=_UNFINISHED)
    return Cluster(
        (node for node in _readable(stock.decode_node, nodes) if TARGET not in node.metadata.labels),
        _readable(node_facts, statuses),
        _readable(lambda body: KnownPod(facts_of(decode_pod(body)), stock.decode_pod(body)), pods),
        listing,
    )


def _prospects(cluster: Cluster, subject: Subject, forbidden: Sequence[str]) -> Json:
    own = _own_pods(cluster, subject)
    placed = len(own) if subject.exists else 0
    plans = plans_of(cluster, subject, own if subject.exists else ())
    to_place = 1 if subject.replicas is None else max(subject.replicas - placed, 0)
    findings = cluster.judge(subject.pod, to_place, plans)
    answer: Json = {
        "fits": any(finding.fits for finding in findings.values()),
        "groups": [_group_json(group, subject.replicas is not None) for group in grouped(findings)],
        "notes": list(_notes(subject, len(own) - placed, plans, forbidden)),
    }
    if subject.replicas is not None:
        room = replicas_that_fit(findings, to_place, plans)
        answer["replicas"] = {"wanted": subject.replicas, "placed": placed, "fit": room}
    return answer


def _own_pods(cluster: Cluster, subject: Subject) -> list[str]:
    """The workload's pods that have a node."""
    if subject.replicas is None:
        return []
    try:
        selector = LabelSelector.model_validate(subject.manifest["spec"].get("selector"))
    except ValidationError:  # A Job that is not created yet has none.
        return []
    pods = (pod.facts for pod in cluster.pods if pod.facts.namespace == subject.namespace)
    return [pod.name for pod in pods if pod.node and not pod.deleting and selector.matches(dict(pod.labels))]


def _notes(subject: Subject, earlier_pods: int, plans: Plans, forbidden: Sequence[str]) -> Iterator[str]:
    spec = subject.view.spec
    if spec.node_name:
        yield "nodeName bypasses every scheduler, so the pod goes to that node whether it fits or not"
    elif spec.scheduler_name != SCHEDULER_NAME:
        yield (
            f"its scheduler is {spec.scheduler_name or 'default-scheduler'}, which does not look at zones. "
            f"These answers hold with schedulerName: {SCHEDULER_NAME}"
        )
    if subject.unknown_keys:
        yield f"unknown fields are ignored: {some(subject.unknown_keys, 8)}"
    if forbidden and subject.has_claims:
        yield f"you may not list {' or '.join(forbidden)}, so its claims are judged only in part"
    unjudged = [name for name in stock.not_judged(subject.pod.stock) if name != stock.VOLUME_CLAIMS]
    unjudged += [stock.VOLUME_CLAIMS] * (plans.first.has_unjudged or plans.usual.has_unjudged)
    if unjudged:
        yield f"not judged, so the scheduler may still refuse a node: {', '.join(unjudged)}"
    if earlier_pods:
        yield f"the pods that its selector already matches ({earlier_pods}) are counted as staying"


def _group_json(group: Group, with_copies: bool) -> Json:
    finding = group.finding
    entry: Json = {"nodes": group.nodes, "fits": finding.fits, "reasons": []}
    if finding.fits:
        entry["containers"] = [{"name": name, "zones": zones} for name, zones in finding.zones]
        entry["claims"] = [
            {"name": one.claim, "pool": one.pool, "disk": one.path, "zone": one.zone, "new": one.is_new}
            for one in finding.disks
        ]
    if with_copies:
        entry["replicas"] = finding.copies
    if objection := finding.objection:
        entry["reasons"] += objection.reasons
        entry["shortages"] = [_shortage_json(shortage) for shortage in objection.shortages]
    entry["reasons"] += finding.claim_objections
    if obstacle := finding.obstacle:
        entry["reasons"].append(str(obstacle))
        entry["unsettled"] = obstacle.block is Block.UNSETTLED and not (objection or finding.claim_objections)
        if isinstance(obstacle.refusal, Refusal):
            entry["refusal"] = refusal_json(obstacle.refusal)
        elif obstacle.refusal:
            entry["diskShortfall"] = _disk_shortfall_json(obstacle.refusal)
    return entry


def _disk_shortfall_json(short: DiskShortfall) -> Json:
    return {
        "pool": short.pool,
        "needs": [{"size": need.size, "mediaType": need.media_type} for need in short.needs],
        "disks": [
            {"disk": one.path, "size": one.size, "free": one.free, "mediaType": one.media_type, "problem": one.problem}
            for one in short.spaces
        ],
    }


def _shortage_json(shortage: stock.Shortage) -> Json:
    figures = {"needed": shortage.needed, "free": shortage.free, "missing": shortage.missing}
    in_cpus = shortage.resource == "cpu"
    return {"resource": shortage.resource} | {key: n / 1000 if in_cpus else n for key, n in figures.items()}


async def _whereabouts(client: Client, subject: Subject) -> Json:
    view, node = subject.view, subject.pod.facts.node
    bound: Json = {"node": node, "phase": view.status.phase, "holds": None}
    if view.status.reason:
        bound |= {"reason": view.status.reason, "message": view.status.message}
    if remote := remote_place(subject.manifest):
        return bound | {"remote": remote}
    if view.finished:
        return bound | {"holds": []}
    bodies = await list_ours(client, kinds.TOPOLOGY_STATUS, fieldSelector=f"metadata.name={node}")
    for item in _readable(TopologyStatus.model_validate_json, bodies):
        for pod in item.status.pods:
            if pod.uid not in (view.metadata.uid, view.kubelet_uid):
                continue
            bound["holds"] = [
                held.to_json() | {"zones": held.zones} for held in (*(pod.memory or ()), *(pod.devices or ()))
            ]
            if cpus := set(parse_cpuset(pod.cpus or "")):
                zones = [
                    zone.id
                    for zone in item.status.zones
                    if any(
                        cpus.intersection(parse_cpuset(core)) for socket in zone.cpus.sockets for core in socket.cores
                    )
                ]
                bound["holds"].insert(0, {"name": "cpu", "zones": zones, "amount": len(cpus), "cpus": pod.cpus})
    return bound

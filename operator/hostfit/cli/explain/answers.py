"""Gathers the answers of `explain` as JSON."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import msgspec

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.builtin import decode_pod
from hostfit.api.cpuset import parse_cpuset
from hostfit.api.full_node import decode_full_node
from hostfit.api.full_pod import decode_full_pod
from hostfit.api.names import TARGET
from hostfit.api.topologystatus import TopologyStatus
from hostfit.cli.explain.admission import as_admitted, listed_if_allowed
from hostfit.cli.explain.claims import read_listing
from hostfit.cli.explain.resource_claims import read_claimed_devices
from hostfit.cli.explain.targets import remote_place, target_answers
from hostfit.cli.explain.workload_context import read_workload_context
from hostfit.cli.simulate.scenarios import refusal_json
from hostfit.cli.support.cluster import list_ours, read_statuses
from hostfit.cli.support.output import warn
from hostfit.core import stock
from hostfit.core.admission import Refusal
from hostfit.core.explain.claims import ClaimListing
from hostfit.core.explain.dra import backed_by, misaligned
from hostfit.core.explain.nodes import ClusterSnapshot, KnownPod, Placer, VerdictGroup, grouped
from hostfit.core.explain.notes import notes_on
from hostfit.core.explain.preemption import zone_preemption
from hostfit.core.explain.replicas import forecast_for
from hostfit.core.explain.rollouts import WorkloadContext
from hostfit.core.explain.subject import Subject
from hostfit.core.scheduling.fit import ObstacleKind
from hostfit.core.scheduling.nodes import node_facts
from hostfit.core.scheduling.pods import facts_of
from hostfit.core.scheduling.preemption import DisruptionBudget, parse_budget
from hostfit.core.stock.dra import lacking
from hostfit.core.stock.features import POD_RESOURCES_SINCE
from hostfit.core.storage.packing import DiskShortfall
from hostfit.kube.client import Client
from hostfit.kube.dra import read_dra, server_version

T = TypeVar("T")
U = TypeVar("U")
_INFEASIBLE = "its resize is infeasible, so it keeps what it had"
_NO_POD_RESOURCES = "its pod-level resources are left out: before 1.34 the API server does not take them by default"
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


async def answers_to(client: Client, subjects: Sequence[Subject], default_namespace: str) -> list[Json]:
    answers, cluster = [], None
    forbidden: list[str] = []
    subjects = [subject._replace(namespace=subject.namespace or default_namespace) for subject in subjects]
    for subject in subjects:
        answer: Json = {"kind": subject.kind, "namespace": subject.namespace, "name": subject.name}
        if subject.exists and subject.kind == "Pod" and subject.pod.facts.node:
            notes = [_INFEASIBLE] if subject.pod.stock.status.has_infeasible_resize else []
            bound = await _bound_json(client, subject)
            notes += await _add_claimed_devices(client, subject, bound)
            answers.append(answer | {"bound": bound, "notes": notes})
        else:
            if cluster is None:
                listing, forbidden = await read_listing(client, subjects, default_namespace)
                cluster = await read_cluster(client, listing)
            backed, judged, notes = await as_created(client, cluster, subject)
            around = await read_workload_context(client, cluster, judged)
            budgets = await _read_budgets(client, cluster, judged)
            answer |= prospects(backed, judged, around, forbidden, budgets)
            answer["notes"] += notes
            if len(subjects) > 1 and subject is subjects[-1]:
                warn("each pod and workload is judged alone, so they may not all fit together")
            targets = await target_answers(client, subject.manifest, subject.namespace)
            answers.append(answer if targets is None else answer | {"targets": targets})
    return answers


async def as_created(
    client: Client, cluster: ClusterSnapshot, subject: Subject
) -> tuple[ClusterSnapshot, Subject, list[str]]:
    """The cluster with DRA's devices, the subject as the API server would create its pods, and notes on both."""
    stored, dropped = await _as_stored(client, subject)
    admitted, given = await as_admitted(client, stored)
    # Only a scheduler allocates DRA's devices, so a pod that names its node gets none.
    wanted = () if subject.placer is Placer.NONE else lacking(admitted.pod.stock, cluster.nodes)
    backed, notes = backed_by(await read_dra(client, wanted), cluster, admitted)
    return backed, admitted, [*notes, *dropped, *given]


async def _read_budgets(client: Client, cluster: ClusterSnapshot, subject: Subject) -> list[DisruptionBudget] | None:
    """None if the user may not list them."""
    if all(pod.facts.priority >= subject.pod.facts.priority for pod in cluster.pods):
        return []
    items = await listed_if_allowed(client, kinds.DISRUPTION_BUDGET)
    return None if items is None else list(_readable(parse_budget, list(map(msgspec.json.encode, items))))


async def _as_stored(client: Client, subject: Subject) -> tuple[Subject, list[str]]:
    """The subject without what this API server would drop from it, and a note on that."""
    resources = subject.pod.stock.spec.resources
    if subject.exists or not (resources.requests or resources.limits):
        return subject, []
    is_old = (await server_version(client) or POD_RESOURCES_SINCE) < POD_RESOURCES_SINCE
    return (subject.without_pod_resources(), [_NO_POD_RESOURCES]) if is_old else (subject, [])


def _warn(error: Exception) -> None:
    warn(f"an object is left out: {error}")


def _readable(read: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    for item in items:
        try:
            yield read(item)
        except ValueError as error:
            _warn(error)


async def read_cluster(client: Client, listing: ClaimListing) -> ClusterSnapshot:
    # Read the pods last, so that a pod which is bound in the meantime counts as in flight.
    statuses = await read_statuses(client, skip=_warn)
    nodes, pods = await client.list(kinds.NODE), await client.list(kinds.POD, None, fieldSelector=_UNFINISHED)
    return ClusterSnapshot(
        (node for node in _readable(decode_full_node, nodes) if TARGET not in node.metadata.labels),
        _readable(node_facts, statuses),
        _readable(lambda body: KnownPod(facts_of(decode_pod(body)), decode_full_pod(body)), pods),
        listing,
    )


def prospects(
    cluster: ClusterSnapshot,
    subject: Subject,
    around: WorkloadContext,
    forbidden: Sequence[str] = (),
    budgets: Sequence[DisruptionBudget] | None = (),
) -> Json:
    """The answer for a pod that has no node, or for a workload."""
    forecast = forecast_for(cluster, subject, around.own)
    answer: Json = {
        "fits": forecast.fits,
        "groups": [_group_json(group, subject.replicas is not None) for group in grouped(forecast.verdicts)],
        "notes": list(notes_on(cluster, subject, around, forecast, forbidden)),
    }
    if subject.replicas is not None:
        replicas = {"wanted": subject.replicas, "placed": forecast.placed, "fit": forecast.bound}
        if subject.exists and around.own.earlier:
            replicas["earlier"] = len(around.own.earlier)
        if rejected := forecast.rejected:
            replicas["rejected"] = rejected
        answer["replicas"] = replicas
    if not forecast.fits and subject.placer is Placer.HOSTFIT:
        victims, is_blocked = zone_preemption(cluster, subject.pod.facts, forecast.verdicts, budgets or ())
        if victims:
            pods = [{"namespace": pod.namespace, "name": pod.name, "priority": pod.priority} for pod in victims.pods]
            answer["preemption"] = {"node": victims.node, "victims": pods, "blocked": is_blocked}
            if budgets is None:
                answer["notes"].append("you may not list poddisruptionbudgets, which may spare these victims")
    return answer


def _group_json(group: VerdictGroup, with_copies: bool) -> Json:
    verdict = group.finding
    entry: Json = {"nodes": group.nodes, "fits": verdict.fits, "reasons": []}
    if verdict.fits:
        entry["containers"] = [{"name": name, "zones": zones} for name, zones in verdict.zones]
        entry["claims"] = [
            {"name": one.claim, "pool": one.pool, "disk": one.path, "zone": one.zone, "new": one.is_new}
            for one in verdict.disks
        ]
        if not verdict.is_predicted:
            entry["predicted"] = False
        if verdict.has_own:
            entry["placed"] = True
    if rejection := verdict.rejection:
        entry["rejection"] = str(rejection)
        if isinstance(rejection.refusal, Refusal):
            entry["refusal"] = refusal_json(rejection.refusal)
    if with_copies:
        entry["replicas"] = verdict.copies
    if objection := verdict.objection:
        entry["reasons"] += objection.reasons
        entry["shortages"] = [_shortage_json(shortage) for shortage in objection.shortages]
    entry["reasons"] += verdict.claim_objections
    if obstacle := verdict.obstacle:
        entry["reasons"].append(str(obstacle))
        entry["unsettled"] = obstacle.block is ObstacleKind.UNSETTLED and not (objection or verdict.claim_objections)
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


async def _add_claimed_devices(client: Client, subject: Subject, bound: Json) -> list[str]:
    """Returns the notes on them."""
    devices = [] if subject.view.finished else await read_claimed_devices(client, subject.manifest)
    if devices is None:
        return ["you may not read its resourceclaims or the resourceslices, so their devices are not shown"]
    if devices:
        bound["claimedDevices"] = devices
    return list(misaligned(devices, next((one["zones"] for one in bound["holds"] or () if one["name"] == "cpu"), ())))


async def _bound_json(client: Client, subject: Subject) -> Json:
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

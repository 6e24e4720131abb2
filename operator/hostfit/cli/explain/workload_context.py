"""Reads related objects that make the answer of `explain` more precise. The command also works if it may not."""

import msgspec

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.core.explain.nodes import ClusterSnapshot
from hostfit.core.explain.rollouts import OwnPods, WorkloadContext, own_pods, owners_of, selected_pods
from hostfit.core.explain.subject import Subject
from hostfit.kube.client import Client
from hostfit.kube.errors import ApiError

_REPLICA_SET = kinds.Kind("apps/v1", "ReplicaSet", "replicasets")
_RULES = (kinds.LIMIT_RANGE, kinds.RESOURCE_QUOTA)


async def read_workload_context(client: Client, cluster: ClusterSnapshot, subject: Subject) -> WorkloadContext:
    async def listed(kind: kinds.Kind) -> list[Json] | None:
        try:
            return [{"kind": kind.kind} | msgspec.json.decode(one) for one in await client.list(kind, namespace)]
        except ApiError as error:
            if error.status != 403:
                raise
            return None

    workload, namespace = subject.manifest, subject.namespace
    if subject.exists and subject.kind == "Pod":
        owners = owners_of(workload)
        sets = (await listed(_REPLICA_SET) or []) if owners else []
        above = {uid for one in sets if one["metadata"]["uid"] in owners for uid in owners_of(one)}
        for deployment in (await listed(kinds.DEPLOYMENT) or []) if above else []:
            if deployment["metadata"]["uid"] in above:
                return WorkloadContext(deployment, own_pods(deployment, namespace, cluster.pods, sets))
        return WorkloadContext(workload, OwnPods())
    rules = tuple([kind.kind for kind in _RULES if await listed(kind)])
    if not subject.exists:
        return WorkloadContext(workload, OwnPods(earlier=selected_pods(workload, namespace, cluster.pods)), rules)
    replica_sets = await listed(_REPLICA_SET) if subject.kind == "Deployment" else None
    return WorkloadContext(workload, own_pods(workload, namespace, cluster.pods, replica_sets), rules)

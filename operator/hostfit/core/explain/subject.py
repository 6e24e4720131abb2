"""The pod or workload that `explain` is asked about, with its pod as the workload's controller would create it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from hostfit.api.base import Json
from hostfit.api.builtin import Pod, ResourceRequirements
from hostfit.api.claims import Claim
from hostfit.api.full_pod import FullPod, Toleration
from hostfit.api.names import SCHEDULER_NAME
from hostfit.core.explain.nodes import KnownPod, Placer
from hostfit.core.scheduling.pods import facts_of
from hostfit.core.stock.requests import requests_of
from hostfit.documents.claims import ephemeral_templates, set_templates
from hostfit.documents.workloads import Workload

# The DaemonSet controller adds these to its pods.
_DAEMON_TOLERATIONS = (
    *(Toleration(key=f"node.kubernetes.io/{key}", effect="NoExecute") for key in ("not-ready", "unreachable")),
    *(
        Toleration(key=f"node.kubernetes.io/{key}", effect="NoSchedule")
        for key in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
)
_NO_NETWORK = Toleration(key="node.kubernetes.io/network-unavailable", effect="NoSchedule")


class Subject(NamedTuple):
    kind: str
    name: str
    namespace: str
    """Empty if its manifest names none."""
    view: Pod
    pod: KnownPod
    manifest: Json
    replicas: int | None = None
    exists: bool = False
    ephemeral_templates: Mapping[str, Claim] = {}
    set_templates: Mapping[str, Claim] = {}
    claims_beside: tuple[Claim, ...] = ()
    """The claims in the same files."""
    classes_beside: tuple[Json, ...] = ()
    unknown_keys: tuple[str, ...] = ()

    @property
    def placer(self) -> Placer:
        if self.view.spec.node_name:
            return Placer.NONE
        return Placer.HOSTFIT if self.view.spec.scheduler_name == SCHEDULER_NAME else Placer.STOCK

    @property
    def has_claims(self) -> bool:
        return bool(self.set_templates or self.view.claim_names)

    def with_spec(self, **fields: Any) -> "Subject":
        view = replace(self.view, spec=replace(self.view.spec, **fields))
        stock = replace(self.pod.stock, spec=replace(self.pod.stock.spec, **fields))
        return self._replace(view=view, pod=KnownPod(facts_of(view), stock))

    def without_pod_resources(self) -> "Subject":
        view = replace(self.view, spec=replace(self.view.spec, resources=None))
        stock = replace(self.pod.stock, spec=replace(self.pod.stock.spec, resources=ResourceRequirements()))
        return self._replace(view=view, pod=KnownPod(facts_of(view), stock))


def subject_of(workload: Workload) -> Subject:
    """Raises ValueError if the pod template is invalid."""
    kind = str(workload.manifest.get("kind", "Pod"))
    try:
        pod = msgspec.convert({"spec": workload.spec}, FullPod)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("$.", "" if kind == "Pod" else "template.")) from None
    if kind == "DaemonSet":
        pod = _with_daemon_tolerations(pod)
    known = KnownPod(facts_of(workload.pod), pod)
    requests_of(pod)  # Rejects an invalid overhead now, while the error can still name its file and line.
    replicas = None if kind in ("Pod", "PodTemplate", "DaemonSet", "CronJob") else workload.replicas
    subject = Subject(kind, workload.name, workload.namespace, workload.pod, known, workload.manifest, replicas)
    return subject._replace(
        ephemeral_templates=ephemeral_templates(workload.spec), set_templates=set_templates(workload)
    )


def _with_daemon_tolerations(pod: FullPod) -> FullPod:
    tolerations = pod.spec.tolerations + _DAEMON_TOLERATIONS
    if pod.spec.host_network:
        tolerations += (_NO_NETWORK,)
    return replace(pod, spec=replace(pod.spec, tolerations=tolerations))

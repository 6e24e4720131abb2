"""The part of each TopologyStatus that the operator caches.

It is small enough for a thousand nodes, and does not change as pods come and go.
"""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakValueDictionary

from hostfit.api.base import Metadata
from hostfit.api.conditions import Status
from hostfit.api.disks import Storage
from hostfit.api.hostpathdevice import DeviceOffer, HostPathDevice
from hostfit.api.resourcereport import LostHolder, ResourceReport
from hostfit.api.text import some
from hostfit.api.topologystatus import AgentInfo, Assignment, OperatorSpec, TopologyStatus

# To save memory, all nodes share one object for each generation of each HostPathDevice.
_assignments: WeakValueDictionary[tuple[str, int], Assignment] = WeakValueDictionary()
# Those read from reports are shared too. They may be of an older generation, or arrive before their HostPathDevice.
_read: WeakValueDictionary[tuple[str, int], Assignment] = WeakValueDictionary()
_FROM_THE_POLICY = OperatorSpec.model_fields.keys() - {"resources", "disk_answers"}


class CachedResourceReport(NamedTuple):
    """What one node reports of one HostPathDevice."""

    generation: int
    registered: bool
    error: str | None
    devices: int
    shares: int
    absent: str
    refused: str | None = None
    lost_holders: tuple[LostHolder, ...] = ()
    warnings: tuple[tuple[str, str], ...] = ()
    """Each reason, with its messages."""
    unavailable: str | None = None
    closing: bool = False


@dataclass(frozen=True, slots=True)
class CachedReport:
    """One node's TopologyStatus."""

    metadata: Metadata
    spec: OperatorSpec
    status: Status
    agent: AgentInfo | None = None
    alignment: str | None = None
    """The kubelet's topologyManagerPolicy."""
    zones: int = 0
    """How many NUMA zones the node has."""
    served: dict[str, CachedResourceReport] | None = None
    """By the HostPathDevice's UID."""
    disks_pod_uid: str | None = None
    pools_digest: str | None = None
    unread: tuple[str, ...] = ()
    """The fields of the spec that hold something which this release cannot read."""
    volume_disks: tuple[tuple[str, ...], ...] = ()
    """The hardware of each disk that has a volume."""
    csi_in_use: bool = False

    @property
    def settled(self) -> bool:
        """Whether the Ready condition agrees with the spec: True if the node is enabled, and Disabled if not."""
        ready = self.status.condition("Ready")
        return ready is not None and (ready.status == "True" if self.spec.enabled else ready.reason == "Disabled")

    def has_policy_of(self, wanted: OperatorSpec) -> bool:
        return all(getattr(self.spec, field) == getattr(wanted, field) for field in _FROM_THE_POLICY)


def assignment_of(device: HostPathDevice) -> Assignment:
    key = (device.metadata.uid, device.metadata.generation)
    assignment = _assignments.get(key)
    if assignment is None:
        assignment = _assignments[key] = Assignment(
            name=device.name,
            uid=device.metadata.uid,
            generation=device.metadata.generation,
            resource_name=device.resource_name,
            namespaces=device.spec.namespaces if device.spec.uses_dra else None,
            **{field: getattr(device.spec, field) for field in DeviceOffer.model_fields},
        )
    return assignment


def _shared(assignment: Assignment) -> Assignment:
    key = (assignment.uid, assignment.generation)
    known = _assignments.get(key) or _read.setdefault(key, assignment)
    return known if known == assignment else assignment


def _served(report: ResourceReport, agent: AgentInfo | None) -> CachedResourceReport:
    problems = [*report.unmatched, *(f"{d.path} {d.problem}" for d in report.devices if not d.healthy)]
    return CachedResourceReport(
        generation=report.observed_generation,
        registered=report.registered,
        error=report.error,
        devices=report.healthy_devices,
        shares=report.shares,
        absent=some(problems, separator="; "),
        refused=report.refused,
        lost_holders=report.lost_holders,
        warnings=_warnings(report),
        unavailable=report.unavailable,
        closing=bool(agent and agent.closing and report.resource_name in agent.closing.resources),
    )


def _warnings(report: ResourceReport) -> tuple[tuple[str, str], ...]:
    messages: dict[str, list[str]] = {}
    for warning in report.warnings or ():
        messages.setdefault(warning.reason, []).append(warning.message)
    return tuple((reason, some(texts, separator="; ")) for reason, texts in sorted(messages.items()))


def parse_report(body: bytes) -> CachedReport:
    whole = TopologyStatus.model_validate_json(body)
    status = whole.status
    spec = {field: getattr(whole.spec, field) for field in OperatorSpec.model_fields}
    spec["resources"] = tuple(map(_shared, whole.spec.resources))
    return CachedReport(
        metadata=whole.metadata,
        spec=OperatorSpec.model_construct(**spec),
        status=Status(observed_generation=status.observed_generation, conditions=status.conditions),
        agent=status.agent,
        alignment=status.kubelet.topology_manager_policy if status.kubelet else None,
        zones=len(status.zones),
        served={resource.uid: _served(resource, status.agent) for resource in status.resources},
        disks_pod_uid=status.storage.pod_uid if status.storage else None,
        unread=tuple(gap.part.removeprefix("spec.") for gap in whole.unreadable if gap.part.startswith("spec.")),
        pools_digest=status.storage.pools_digest if status.storage else None,
        volume_disks=_volume_disks(status.storage) if status.storage else (),
        csi_in_use=bool(status.storage and status.storage.csi_in_use),
    )


def _volume_disks(storage: Storage) -> tuple[tuple[str, ...], ...]:
    used = {volume.disk for volume in storage.volumes}
    return tuple(disk.hardware for disk in storage.disks if disk.hardware and disk.id in used)

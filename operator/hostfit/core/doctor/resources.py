"""Checks of what users have written: hostfit's resources, and StorageClasses."""

from collections.abc import Iterator

from hostfit.api import names
from hostfit.api.claims import StorageClass
from hostfit.api.clustertarget import ClusterTarget
from hostfit.api.conditions import warnings
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.resourcereport import CDI_UNAVAILABLE, DEVICE_OVERLAP, FIELD_HAS_NO_EFFECT
from hostfit.api.text import some
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.core.doctor.diagnoses import Diagnosis, error, note, warning
from hostfit.core.doctor.facts import ClusterFacts, subject_of
from hostfit.core.storage.requests import class_problem

_ACCOUNT = "Run `kubectl hostfit target-account` against that cluster, and put its output into the target's Secret."
_PODS = "Fix the problems reported here for hostfit's pods and nodes. If there are none, wait a moment."
_FIX_SPEC = "Fix the named field, or upgrade the operator."
_REMEDIES = {
    "ResourceNameConflict": "Give it another resourceName, or select other nodes.",
    "LimitExceeded": "Narrow the glob, or lower shares.",
    "Guarding": "Wait a moment. If it lasts, read the operator's log.",
    "GuardRefused": "Grant the operator its RBAC permissions for admission policies, or remove protect and namespaces.",
    "DRAUnavailable": "Upgrade Kubernetes, or write api: DevicePlugin.",
    "DeviceClassRefused": "Grant the operator its RBAC permissions for DeviceClasses, or write api: DevicePlugin.",
    "InvalidSpec": _FIX_SPEC,
    "NodeStatusFull": "Shorten its devices or env, merge HostPathDevices, or select fewer nodes.",
    "Unreachable": "Check that hostfit's pods can reach the server in the target's kubeconfig.",
    **dict.fromkeys(
        ("SecretMissing", "KeyMissing", "KubeconfigRefused", "CredentialsRefused", "RightsMissing"), _ACCOUNT
    ),
    **dict.fromkeys(
        ("Registering", "RegistrationFailed", "SchedulerNotReady", "DisksNotReady", "Updating", "NotInstalled"), _PODS
    ),
    "DevicesUnavailable": _PODS,
}


def served_as_written(reason: str, problem: str, subject: str) -> Diagnosis:
    """The diagnosis for a resource's warning. A later release may send other reasons."""
    if reason == DEVICE_OVERLAP:
        remedy = "List the hardware only once, so that two pods cannot be allocated it at the same time."
        return warning("DeviceOverlap", problem, remedy, subject)
    if reason == FIELD_HAS_NO_EFFECT:
        remedy = "Write permissions: r or owner for a device file, and readOnly: true or mountPropagation for a mount."
        return warning("FieldHasNoEffect", problem, remedy, subject)
    if reason == CDI_UNAVAILABLE:
        remedy = "Change the runtime as the message says, or do without owner, mountPropagation and api: DRA."
        return error("CDIUnavailable", problem, remedy, subject)
    if reason == names.NO_EXTENDED_RESOURCE:
        return note("ExtendedResourceUnavailable", problem, "Pods with a ResourceClaim need no change.", subject)
    if reason == names.NOT_ADOPTED:
        return warning("PodsNotAdopted", problem, "Turn that API on, or remove scheduling.adoptPods.", subject)
    if reason == names.STREAMS_UNAVAILABLE:
        return warning("StreamsUnavailable", problem, "Fix what the message names.", subject)
    if reason == names.CERTIFICATE_NOT_ISSUED:
        remedy = "Approve the request, or install hostfit with another servingSigner. With none, it asks no signer."
        return warning("CertificateNotIssued", problem, remedy, subject)
    if reason == names.EVENTS_NOT_COPIED:
        remedy = "Repeat your `kubectl hostfit target-account` command for that cluster. The token stays the same."
        return warning("EventsNotCopied", problem, remedy, subject)
    return warning(reason, problem, "Fix what the message names.", subject)


def check_resources(facts: ClusterFacts) -> Iterator[Diagnosis]:
    for subject, cause in facts.unreadable.items():
        if said := facts.stalled.get(subject):
            yield error("NotReady", f"InvalidSpec: {said}", _FIX_SPEC, subject)
        else:
            remedy = "Fix that, or upgrade the command."
            yield error("Unreadable", f"this command cannot read it: {cause}", remedy, subject)
    for resources in (facts.devices, facts.policies, facts.targets):
        for resource in resources or ():
            if not resource.metadata.deletion_timestamp:
                yield from _readiness(resource)
                for one in warnings(resource.status):
                    yield served_as_written(one.reason, one.message, subject_of(resource))
    knows_all = facts.knows_all(HostPathDevice) and facts.knows_all(TopologyPolicy)
    if knows_all and all(found is not None and not found for found in (facts.devices, facts.policies)):
        yield note("NothingSelected", "no node is in use", "Create a HostPathDevice or a TopologyPolicy.")
    for storage_class in facts.classes or ():
        if storage_class.provisioner in names.PROVISIONERS:
            yield from _storage_class(storage_class, facts)


def _readiness(resource: HostPathDevice | TopologyPolicy | ClusterTarget) -> Iterator[Diagnosis]:
    subject, status = subject_of(resource), resource.status
    ready, authorized = status.condition("Ready"), status.condition("Authorized")
    if ready is None or status.observed_generation != resource.metadata.generation:
        yield error("NotSeen", "the operator has not acted on its current spec", _PODS, subject)
    elif ready.status != "True":
        if ready.reason != "ComponentMissing":  # check_install reports that.
            remedy = _REMEDIES.get(ready.reason, f"Fix that, and follow its Events: kubectl describe {subject}")
            yield error("NotReady", f"{ready.reason}: {ready.message}", remedy, subject)
    elif ready.reason == "NoNodesSelected":
        remedy = "Unless its nodes are scaled to zero, compare it with: kubectl get nodes --show-labels"
        yield warning("NoNodesSelected", "its nodeSelector matches no node", remedy, subject)
    elif ready.reason == "Overridden":
        yield warning("Overridden", ready.message, "Raise its priority, or delete it.", subject)
    elif authorized and authorized.status != "True":
        yield error("NotAuthorized", authorized.message, _ACCOUNT, subject)


def _storage_class(storage_class: StorageClass, facts: ClusterFacts) -> Iterator[Diagnosis]:
    subject = f"storageclass/{storage_class.metadata.name}"
    again = "A StorageClass cannot be edited: delete it, and create it again."
    if problem := class_problem(storage_class):
        yield error("StorageClass", problem, again, subject)
        return
    if storage_class.is_csi and facts.operator_switch(names.CSI_VARIABLE, "csi", default=False) is False:
        remedy = "Install again with --csi, Helm's csi=true, or manifests/components/csi."
        yield error("ComponentMissing", "the install lacks the CSI component", remedy, subject)
    name, media = storage_class.parameters["pool"], storage_class.parameters.get("mediaType")
    if facts.policies is None or not facts.knows_all(TopologyPolicy):
        return
    pools = sorted({pool.name for policy in facts.policies for pool in policy.spec.storage_pools or ()})
    if name not in pools:
        remedy = f"Add it to a policy's storagePools, or name another. The pools are: {some(pools, 8) or 'none'}."
        yield error("StorageClass", f"no TopologyPolicy has its pool {name}", remedy, subject)
        return
    if facts.statuses is None:
        return
    nodes = [node for node in facts.statuses if any(pool.name == name for pool in node.spec.storage_pools)]
    reports = [node.status.storage for node in nodes if node.status.storage]
    disks = [disk for report in reports for disk in report.disks if disk.pool == name and disk.healthy]
    if not nodes:
        remedy = "Unless its nodes are scaled to zero, check the nodeSelector and priority of the pool's policy."
        yield warning("StorageClass", f"no node has its pool {name}", remedy, subject)
    elif not reports:  # The nodes' own diagnoses say why.
        return
    elif not disks and any(disk.pool == name and disk.is_withdrawn for report in reports for disk in report.disks):
        problem = f"each usable disk of its pool {name} is cordoned, so it makes no new volumes"
        yield warning("StorageClass", problem, "Add a disk to the pool, or remove a cordon.", subject)
    elif not disks:
        yield error("StorageClass", f"its pool {name} has no healthy disk", "Fix the pool's disks.", subject)
    elif media and not any(disk.media_type == media for disk in disks):
        remedy = f"Add such a disk, or remove mediaType. {again}"
        yield error("StorageClass", f"its pool {name} has no healthy {media}", remedy, subject)

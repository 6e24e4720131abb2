"""Checks of each node, from its TopologyStatus."""

from collections.abc import Iterator

from hostfit import __version__
from hostfit.api import names, reasons
from hostfit.api.disks import FULL, THIN_POOL_FULL, YIELDED
from hostfit.api.resourcereport import CDI_UNAVAILABLE, HELD_ELSEWHERE, IS_VOLUME, REPLUGGED
from hostfit.api.topologystatus import TopologyStatus
from hostfit.core.doctor.diagnoses import KUBECTL, Diagnosis, error, note, warning
from hostfit.core.doctor.kubelet import check_kubelet
from hostfit.core.doctor.resources import served_as_written

_DISK_REMEDIES = {
    reasons.DISK_ABSENT: "Attach the disk, or remove it from the pool.",
    reasons.NO_MATCH: "Attach a disk, or fix the pool's glob.",
    reasons.NOT_MOUNT_POINT: "Mount a filesystem there. For a Directory pool, you can set requireMountPoint: false.",
    reasons.HAS_SIGNATURE: "If you do not need its data, run `wipefs --all` on it.",
    reasons.HAS_PARTITIONS: "If you do not need its data, run `wipefs --all` on it.",
}


_WITHHELD_REMEDIES = {
    IS_VOLUME: "Remove the disk from the HostPathDevice. It is offered again once its last volume is deleted.",
    HELD_ELSEWHERE: "Restart or delete the pod that holds it under its earlier name.",
}
_NOT_READY_REMEDIES = {
    "SpecNotWritten": "Fix what the API server reports, such as an admission policy or a missing RBAC permission.",
}
# The reasons of Ready that have checks of their own.
_CHECKED = ("Disabled", "ReportIncomplete", "AgentNotReady")


def check_node(node: TopologyStatus, with_warnings: bool = True) -> Iterator[Diagnosis]:
    """Pass `with_warnings=False` if the HostPathDevices are checked too, since their conditions repeat the warnings."""
    subject, status = f"node/{node.name}", node.status
    for gap in node.unreadable:
        remedy = "Finish the upgrade or the rollback, and use the command of that release."
        yield error(
            "Unreadable", f"this command cannot read a part of its TopologyStatus: {gap.cause}", remedy, subject
        )
    ready = status.condition("Ready")
    reason = ready.reason if ready else "AgentMissing"
    if reason == "NodeNotReady":
        yield warning("NodeNotReady", "the node is not Ready", "See why: kubectl describe node NAME", subject)
        return
    if reason == "AgentMissing":
        remedy = f"Check why its pod is not created: {KUBECTL} describe daemonset {names.AGENT}"
        yield error("AgentMissing", "the node has no agent", remedy, subject)
        return
    if ready and ready.status != "True" and reason not in _CHECKED:
        remedy = _NOT_READY_REMEDIES.get(reason, f"Read the operator's log: {KUBECTL} logs deployment/{names.OPERATOR}")
        yield error("NodeClosed", f"the node takes no pod: {reason}: {ready.message}", remedy, subject)
        return
    # An agent that cannot register is also not ready. Its own report of the cause is more useful.
    if faults := list(_kubelet_directories(node, subject)):
        yield from faults
        return
    if reason == "AgentNotReady":
        remedy = f"Find its pod with `{KUBECTL} get pods -o wide`, and read its log and Events."
        yield error("AgentNotReady", "the node's agent is not ready, so its report may be outdated", remedy, subject)
        return
    if status.agent and status.agent.version != __version__:
        problem = f"the agent has version {status.agent.version}, and this command {__version__}"
        yield warning("VersionSkew", problem, "Unless an upgrade is under way, upgrade the older one.", subject)
    if not node.spec.enabled:
        remedy = f"Fix the node, or change require or nodeSelector in the TopologyPolicy {node.spec.policy}."
        yield error("Disabled", f"the node is disabled: {node.spec.disabled_reason}", remedy, subject)
    yield from check_kubelet(node)
    if status.agent and status.agent.abridged:
        problem = "the node's report is too large to list its devices, so their problems are not all shown here"
        yield note("ReportAbridged", problem, "See the condition DevicesFound of each HostPathDevice.", subject)
    yield from _devices(node, subject)
    for resource in status.resources if with_warnings else ():
        for one in resource.warnings or ():
            yield served_as_written(one.reason, f"HostPathDevice {resource.name}: {one.message}", subject)
    yield from _disks(node, subject)


def _kubelet_directories(node: TopologyStatus, subject: str) -> Iterator[Diagnosis]:
    if node.status.agent and (problem := node.status.agent.problem):
        if reasons.has_reason(reasons.PODRESOURCES_UNREACHABLE, node.status.agent.reason, problem):
            remedy = (
                "Give the install the kubelet's --root-dir, with --kubelet-root, Helm's kubelet.root, or"
                " HOSTFIT_KUBELET_ROOT on the operator."
            )
            yield error("KubeletFolder", problem, remedy, subject)
        else:
            remedy = "Read the agent's log. If the cause is a file of the kubelet's, restart the kubelet."
            yield error("ReportIncomplete", problem, remedy, subject)
    for resource in node.status.resources:
        if resource.error and reasons.has_reason(reasons.REGISTRATION_REFUSED, resource.error_reason, resource.error):
            problem = f"{resource.resource_name} is not registered: {resource.error}"
            yield error("Registration", problem, "Read the kubelet's log.", subject)
        elif resource.error and resource.error_reason in (reasons.DRIVER_NOT_REGISTERED, reasons.SLICES_REFUSED):
            problem = f"{resource.resource_name} is not served through DRA: {resource.error}"
            yield error("Registration", problem, "Fix that, or write api: DevicePlugin.", subject)
        elif resource.error:
            remedy = "Set HOSTFIT_DEVICE_PLUGIN_DIR on the operator to the directory that contains kubelet.sock."
            yield error("KubeletFolder", resource.error, remedy, subject)


def _devices(node: TopologyStatus, subject: str) -> Iterator[Diagnosis]:
    for resource in node.status.resources:
        owner = f"HostPathDevice {resource.name}"
        for cause in resource.unmatched:
            remedy = "Attach the device, fix the entry, or exclude the node with nodeSelector."
            yield warning("DeviceAbsent", f"{owner}: {cause}", remedy, subject)
        if resource.unavailable:
            remedy = f"Make {names.STATE_DIR} on the node writable, with free space. The agent then recovers by itself."
            yield error("DevicesUnavailable", f"no pod can get a device: {resource.unavailable}", remedy, subject)
        for device in () if resource.unavailable else resource.devices:
            problem = f"{owner}: {device.path} {device.problem}"
            if device.reason in _WITHHELD_REMEDIES:
                yield warning("DeviceWithheld", problem, _WITHHELD_REMEDIES[device.reason], subject)
            elif not device.healthy and device.reason != CDI_UNAVAILABLE:  # That has a warning of its own.
                yield warning("DeviceUnhealthy", problem, "Fix the device on the node, or fix the entry.", subject)
        for holder in resource.lost_holders:
            step = "Restart the pod" if holder.reason == REPLUGGED else "Bring the device back and restart the pod"
            remedy = f"{step}, or set onLoss.action: Evict."
            problem = f"{owner}: the pod holds {holder.device}, which {holder.problem}"
            yield error("DeviceLost", problem, remedy, f"pod/{holder.namespace}/{holder.name}")


def _disks(node: TopologyStatus, subject: str) -> Iterator[Diagnosis]:
    ready, storage = node.status.condition(names.DISKS_READY), node.status.storage
    if ready and ready.reason == names.NO_POOLS:
        remedy = "Put the pool back if they are to go on, since no CSI volume can be mounted again without it."
        yield warning("PoolRemovedInUse", ready.message, remedy, subject)
    elif ready and ready.status != "True":
        remedy = (
            f"If this lasts, find the node's {names.DISKS} pod with `{KUBECTL} get pods -o wide`, and read its log."
        )
        yield error("DisksNotReady", ready.message, remedy, subject)
    elif storage:
        in_use = {volume.disk for volume in storage.volumes}
        for disk in storage.disks:
            problem = f"{disk.path} of the pool {disk.pool}: {disk.problem}"
            report = error if disk.id in in_use else warning
            if disk.reason == FULL:
                remedy = "Free space on it, and find the pod that outgrew its claim: a Directory pool enforces no size."
                yield report("DiskFull", problem, remedy, subject)
            elif disk.reason == THIN_POOL_FULL:
                remedy = "Extend the thin pool with lvextend now, since its volumes fail once it is quite full."
                yield report("ThinPoolFull", problem, remedy, subject)
            elif disk.is_withdrawn:
                count = sum(volume.disk == disk.id for volume in storage.volumes)
                remedy = "`kubectl hostfit volumes` lists them." if count else "It is empty, and can be taken out."
                yield note("DiskCordoned", f"{problem}, and has {count} volume{'s' * (count != 1)}", remedy, subject)
            elif disk.reason == YIELDED:
                remedy = "Remove the disk from the pool. Or remove it from the HostPathDevice, and delete its holder."
                yield warning("DiskYielded", problem, remedy, subject)
            elif not disk.healthy:
                reason = reasons.disk_reason(disk.reason, disk.problem or "")
                remedy = _DISK_REMEDIES.get(reason or "", "Fix that on the node, or remove the disk from the pool.")
                yield report("DiskUnhealthy", problem, remedy, subject)

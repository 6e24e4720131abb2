"""Reconciles one node: its labels, and the spec and conditions of its TopologyStatus."""

import contextlib
from collections.abc import Iterator

from hostfit.api import kinds
from hostfit.api.builtin import Node
from hostfit.api.conditions import Status, stamp
from hostfit.api.disks import StorageReport
from hostfit.api.names import AGENT_NODE_LABEL, DISKS_NODE_LABEL, child_labels
from hostfit.api.topologystatus import OperatorSpec
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import frozen
from hostfit.controller.cache.node_state import DesiredNodeState
from hostfit.controller.node_reports import CachedReport
from hostfit.kube.errors import ApiError
from hostfit.kube.events import record_event
from hostfit.kube.status import is_refusal, replace_fields, timestamp, write_status


async def reconcile_node(fleet: ClusterCache, name: str) -> None:
    await fleet.wishes_at_rest()
    state, node, report = fleet.states.get(name), fleet.nodes.items.get(name), fleet.reports.items.get(name)
    # Delete the TopologyStatus before the label. An agent that is stopped and finds none cleans up its files.
    if report and not (state and node and _owns(node, report)):
        await fleet.client.delete(kinds.TOPOLOGY_STATUS, name, report.metadata.uid)
        report = None
    if not (node and state):
        fleet.note_refusal(name, None)
    if node is None:
        return
    if state and report is None:
        with _noting_refusal(fleet, name):
            await _create_report(fleet, node, state)
    try:
        await _set_labels(fleet, node, {AGENT_NODE_LABEL: bool(state), DISKS_NODE_LABEL: bool(state and state.disks)})
        if state and report:
            with _noting_refusal(fleet, name):
                # The new generation enqueues the node again, and that reconcile writes the status.
                if await _write_spec(fleet, report, state):
                    return
    except ApiError:
        # A write that fails must not leave the conditions as they were.
        await _write_conditions(fleet, name)
        raise
    # If the desired spec has changed meanwhile, the node is already enqueued again.
    if state and report and (now := fleet.states.get(name)) and now.spec == state.spec:
        await _write_conditions(fleet, name)


@contextlib.contextmanager
def _noting_refusal(fleet: ClusterCache, name: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if is_refusal(error):
            fleet.note_refusal(name, error.message)
        raise
    fleet.note_refusal(name, None)


def _owns(node: Node, report: CachedReport) -> bool:
    """A node that was rebuilt under its old name must not inherit the old machine's report."""
    return any(owner.uid == node.metadata.uid for owner in report.metadata.owner_references)


async def _set_labels(fleet: ClusterCache, node: Node, wanted: dict[str, bool]) -> None:
    labels = {label: "true" if is_wanted else None for label, is_wanted in wanted.items()}
    if any(node.metadata.labels.get(label) != value for label, value in labels.items()):
        patch = {"metadata": {"labels": labels}}
        fleet.nodes.remember(await fleet.client.patch(kinds.NODE, node.metadata.name, patch))


async def _create_report(fleet: ClusterCache, node: Node, state: DesiredNodeState) -> None:
    metadata = {
        "name": node.metadata.name,
        "labels": child_labels("status"),
        "ownerReferences": [kinds.NODE.reference(node.metadata.name, node.metadata.uid)],
    }
    manifest = kinds.TOPOLOGY_STATUS.manifest(metadata, spec=state.spec.to_json())
    fleet.reports.remember(await fleet.client.create(kinds.TOPOLOGY_STATUS, manifest))


async def _write_spec(fleet: ClusterCache, report: CachedReport, state: DesiredNodeState) -> bool:
    """Writes only the fields that differ, so that what a later release has put in the others is kept."""
    desired, metadata = fleet.wishes, report.metadata
    unread = () if frozen((*desired.unreadable_devices, *desired.unreadable_policies)) else report.unread
    paths = {
        f"/spec/{field.alias}"
        for name, field in OperatorSpec.model_fields.items()
        if getattr(report.spec, name) != getattr(state.spec, name) or field.alias in unread
    }
    if paths:
        test, *fields = replace_fields(metadata.uid, "/spec", state.spec)
        patch = [test, *(field for field in fields if field["path"] in paths)]
        fleet.reports.remember(await fleet.client.patch(kinds.TOPOLOGY_STATUS, metadata.name, patch))
    return bool(paths)


async def _write_conditions(fleet: ClusterCache, name: str) -> None:
    state, report = fleet.states.get(name), fleet.reports.items.get(name)
    if state is None or report is None:
        return
    metadata = report.metadata
    if report.disks_pod_uid is not None and not (state.disks or report.spec.storage_pools):
        # The node has no disks pod any more, so the operator clears its report.
        patch = replace_fields(metadata.uid, "/status", StorageReport())
        fleet.reports.remember(
            await fleet.client.patch(kinds.TOPOLOGY_STATUS, metadata.name, patch, subresource="status")
        )
    conditions = stamp(filter(None, (state.ready, state.disks)), report.status, metadata.generation, timestamp())
    status = Status(observed_generation=metadata.generation, conditions=conditions)
    await write_status(fleet.reports, metadata, report.status, status)

    before = report.status.condition("Ready")
    was_disabled = before is not None and before.reason == "Disabled"
    disabled = state.ready.reason == "Disabled"
    about = kinds.TOPOLOGY_STATUS.reference(metadata.name, metadata.uid)
    if disabled and not was_disabled:
        await record_event(fleet.client, about, "NodeDisabled", state.ready.message, warning=True)
    elif was_disabled and state.spec.enabled:
        await record_event(fleet.client, about, "NodeEnabled", "no policy disables the node any more")

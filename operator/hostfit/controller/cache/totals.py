"""Each resource's totals over the nodes. A change of one node updates them without reading the other nodes."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from hostfit.api.text import SHOWN, some
from hostfit.controller.cache.node_state import DesiredNodeState, ResourceOutcome

Sign = Literal[1, -1]
"""1 adds a node to the totals, and -1 takes it out again."""


class NodeCauses(dict[str, str]):
    """Maps each node that is in some state, such as waiting, to the cause."""

    def note(self, node: str, cause: str | None, sign: Sign) -> None:
        if cause and sign > 0:
            self[node] = cause
        elif cause:
            del self[node]

    def nodes(self) -> str:
        return some(heapq.nsmallest(SHOWN, self), total=len(self))


def list_causes(*groups: Mapping[str, str], separator: str = "; ") -> str:
    """Lists the first few nodes with their causes, ordered by group and then by name."""
    first = [f"{node}: {group[node]}" for group in groups for node in heapq.nsmallest(SHOWN, group)]
    return some(first, separator=separator, total=sum(map(len, groups)))


@dataclass
class DeviceTotals:
    selected: int = 0
    served: int = 0
    devices: int = 0
    shares: int = 0
    conflicts: NodeCauses = field(default_factory=NodeCauses)
    """The cause is the name of the HostPathDevice that wins."""
    refused: NodeCauses = field(default_factory=NodeCauses)
    absent: NodeCauses = field(default_factory=NodeCauses)
    down: NodeCauses = field(default_factory=NodeCauses)
    failed: NodeCauses = field(default_factory=NodeCauses)
    waiting: NodeCauses = field(default_factory=NodeCauses)
    """This leaves out the nodes that are down or have failed."""
    unavailable: NodeCauses = field(default_factory=NodeCauses)
    warnings: dict[str, NodeCauses] = field(default_factory=dict)
    """By reason."""
    crowded_out: NodeCauses = field(default_factory=NodeCauses)
    """The nodes whose TopologyStatus is too full for this generation."""

    def count(self, node: str, outcome: ResourceOutcome, sign: Sign = 1) -> None:
        self.selected += sign
        self.conflicts.note(node, outcome.loses_to, sign)
        self.crowded_out.note(node, "too full" if outcome.crowded_out else None, sign)
        if outcome.node_ready:
            causes = self.failed if outcome.failed else self.waiting
            causes.note(node, outcome.waits_for, sign)
        else:
            self.down.note(node, "not Ready", sign)
        if served := outcome.served:
            if not outcome.crowded_out:
                self.served += sign
            self.devices += sign * served.devices
            self.shares += sign * served.shares
            self.refused.note(node, served.refused, sign)
            self.absent.note(node, served.absent, sign)
            self.unavailable.note(node, served.unavailable, sign)
            for reason, message in served.warnings:
                self.warnings.setdefault(reason, NodeCauses()).note(node, message or reason, sign)
                if not self.warnings[reason]:
                    del self.warnings[reason]


@dataclass
class PolicyTotals:
    """All but `overridden` count only the nodes that the policy governs."""

    overridden: int = 0
    governed: int = 0
    ready: int = 0
    devices: int = 0
    live: NodeCauses = field(default_factory=NodeCauses)
    disabled: NodeCauses = field(default_factory=NodeCauses)
    waiting: NodeCauses = field(default_factory=NodeCauses)
    waiting_for_disks: NodeCauses = field(default_factory=NodeCauses)

    def count(self, node: str, state: DesiredNodeState, governs: bool, sign: Sign = 1) -> None:
        if not governs:
            self.overridden += sign
            return
        self.governed += sign
        if state.ready.holds:
            self.ready += sign
        self.devices += sign * state.devices
        if state.ready.reason == "Disabled":
            self.disabled.note(node, state.ready.message, sign)
        elif state.node_ready and not state.ready.holds:
            self.waiting.note(node, state.ready.message, sign)
        if state.node_ready:
            self.live.note(node, "Ready", sign)
            if state.disks and not (state.disks.holds or state.only_unmounts):
                self.waiting_for_disks.note(node, state.disks.message, sign)


@dataclass
class Rollout:
    """The nodes of one DaemonSet."""

    live: int = 0
    down: int = 0

    def count(self, state: DesiredNodeState, sign: Sign) -> None:
        if state.node_ready:
            self.live += sign
        else:
            self.down += sign

    @property
    def max_unavailable(self) -> int:
        """Kubernetes counts the pods of dead nodes against this, so an upgrade would stall if it left them out."""
        return self.down + max(1, self.live // 10)


class StatusTotals:
    def __init__(self) -> None:
        # The keys are the resources' names. A resource that selects no node has no entry.
        self.devices: dict[str, DeviceTotals] = {}
        self.policies: dict[str, PolicyTotals] = {}
        self.agents, self.disks = Rollout(), Rollout()
        self.old_agents: set[str] = set()
        self.lingering: set[str] = set()
        self.unmounting: set[str] = set()

    @property
    def rollouts(self) -> tuple[int, ...]:
        """All that the DaemonSets take from the nodes."""
        unavailable = self.agents.max_unavailable, self.disks.max_unavailable
        return *unavailable, bool(self.old_agents), len(self.lingering), len(self.unmounting)

    def _count_pods(self, state: DesiredNodeState | None, sign: Sign) -> None:
        if state:
            self.agents.count(state, sign)
        if state and state.disks:
            self.disks.count(state, sign)

    def replace(
        self, node: str, old: DesiredNodeState | None, new: DesiredNodeState | None
    ) -> tuple[list[str], list[str]]:
        """Returns the HostPathDevices and the TopologyPolicies whose status may differ now."""
        self._count_pods(old, -1)
        self._count_pods(new, 1)
        for nodes, is_among in (
            (self.old_agents, new and new.old_agent),
            (self.lingering, new and new.lingers),
            (self.unmounting, new and new.only_unmounts),
        ):
            if is_among:
                nodes.add(node)
            else:
                nodes.discard(node)
        before, after = (state.outcomes if state else {} for state in (old, new))
        devices = [name for name in before | after if before.get(name) != after.get(name)]
        for name in devices:
            device = self.devices.get(name) or self.devices.setdefault(name, DeviceTotals())
            if name in before:
                device.count(node, before[name], -1)
            if name in after:
                device.count(node, after[name])
            if not device.selected:
                del self.devices[name]
        policies = list({name for state in (old, new) if state for name in state.policies})
        for name in policies:
            policy = self.policies.get(name) or self.policies.setdefault(name, PolicyTotals())
            if old and name in old.policies:
                policy.count(node, old, old.spec.policy == name, -1)
            if new and name in new.policies:
                policy.count(node, new, new.spec.policy == name)
            if not (policy.governed or policy.overridden):
                del self.policies[name]
        return devices, policies

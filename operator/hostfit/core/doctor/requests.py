"""Checks that some node has each extended resource that a pod asks for."""

from collections.abc import Iterator
from functools import cache

from hostfit.api import names
from hostfit.api.full_pod import FullPod
from hostfit.core.doctor.diagnoses import Diagnosis, error, warning
from hostfit.core.doctor.facts import ClusterFacts
from hostfit.core.stock.offers import likely_meant, offered_by


def check_requests(facts: ClusterFacts) -> Iterator[Diagnosis]:
    if facts.nodes is None:
        return
    offered = offered_by(facts.nodes) | set(facts.dra_resources)
    known_to_node = {node.metadata.name: node.status.allocatable.keys() for node in facts.nodes}
    virtual = {node.metadata.name for node in facts.nodes if names.TARGET in node.metadata.labels}
    defined = {device.resource_name: device.name for device in facts.devices or ()}
    classes = {one.resource_name: one.device_class_name for one in facts.devices or () if one.spec.uses_dra}

    @cache
    def remedy(name: str) -> tuple[str, bool]:
        """Returns the remedy, and whether the resource is hostfit's concern."""
        if name in classes:
            return f"DRA serves it: give the pod a ResourceClaim for the DeviceClass {classes[name]}.", True
        if name in defined:
            return f"See why its HostPathDevice has no device: kubectl describe hostpathdevice {defined[name]}", True
        if meant := likely_meant(name, offered | defined.keys()):
            return f"If it is misspelt, write {meant}.", True
        text = "Fix the name, or create a HostPathDevice or start a device plugin that offers it."
        return text, name.startswith(f"{names.GROUP}/")

    for pod in facts.pods or ():
        node = pod.spec.node_name
        may_leave = facts.targets and pod.metadata.labels.get(names.BURST_LABEL) == "true"
        if pod.is_ending or node in virtual or (may_leave and not node):
            continue
        for name in sorted(_extended_resources(pod) - offered):
            text, is_ours = remedy(name)
            if not node:
                # Another vendor's resource may be that of a node group which is scaled to zero.
                report = error if is_ours else warning
                yield report("ResourceNotOffered", f"the pod waits for {name}, which no node offers", text, pod.subject)
            elif is_ours and name not in known_to_node.get(node, [name]):
                problem = f"the pod names its node, and so starts without {name}, which no node offers"
                yield warning("ResourceNotOffered", problem, text, pod.subject)


def _extended_resources(pod: FullPod) -> set[str]:
    asked = (one.resources for one in (*pod.spec.init_containers, *pod.spec.containers) if one.resources)
    return {name for one in asked for name, amount in (one.limits or {}).items() if "/" in name and str(amount) != "0"}

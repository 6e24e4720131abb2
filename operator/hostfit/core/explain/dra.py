"""What `explain` makes of ResourceClaims, and of extended resources that DRA backs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from hostfit.api.base import Json
from hostfit.api.dra import ResourceClaim, ResourceSlice, SliceDevice
from hostfit.api.dra_names import ZONE_ATTRIBUTE
from hostfit.api.text import some
from hostfit.core.explain.nodes import ClusterSnapshot
from hostfit.core.explain.subject import Subject
from hostfit.core.stock.dra import DraDevices, lacking
from hostfit.core.stock.offers import offered_by

NO_HINT = "DRA gives the kubelet no NUMA hint. It aligns CPUs only with a device plugin's devices (api: DevicePlugin)"


def backed_by(dra: DraDevices, cluster: ClusterSnapshot, subject: Subject) -> tuple[ClusterSnapshot, list[str]]:
    """The cluster with DRA's devices in its nodes' allocatable, and the notes that go with it."""
    pod = subject.pod.stock
    if not dra.classes:
        unknown = sorted(lacking(pod, cluster.nodes) - offered_by(cluster.nodes)) if dra.forbidden else []
        return cluster, [
            f"you may not list {dra.forbidden}, so it is not judged whether DRA has {one}" for one in unknown
        ]
    notes = [
        f"on a node that has no {name} itself, it comes from the DeviceClass {one.metadata.name}, in no predicted zone"
        for name, one in sorted(dra.classes.items())
    ]
    nodes, uncounted = [], defaultdict(list)
    for node in cluster.nodes:
        backed = dra.backing(pod, node, cluster.pods_on(node.metadata.name))
        nodes.append(backed.node)
        for name_and_cause in backed.uncounted.items():
            uncounted[name_and_cause].append(node.metadata.name)
    for (name, cause), where in uncounted.items():
        notes.append(f"{name} is not judged on {some(where, 3)}, so the scheduler may still refuse a node: {cause}")
    return cluster.with_nodes(nodes), notes


def claimed_devices(claims: Mapping[str, ResourceClaim], slices: Sequence[ResourceSlice]) -> Iterator[Json]:
    """`claims` are by name. A device has no zone if its driver gives none, or no longer lists the device."""
    specs = sorted((one.spec for one in slices), key=lambda spec: spec.pool.generation)
    devices = {(spec.driver, spec.pool.name, device.name): device for spec in specs for device in spec.devices}
    for name, claim in claims.items():
        for one in claim.status.allocation.devices.results:
            device = devices.get((one.driver, one.pool, one.device)) or SliceDevice(one.device)
            # Drivers agree on the attribute's name, but not yet on its domain.
            zones = [
                value.get("int") for key, value in device.attributes.items() if key.split("/")[-1] == ZONE_ATTRIBUTE
            ]
            zone = next((zone for zone in zones if zone is not None and zone >= 0), None)
            path = device.attributes.get("path", {}).get("string")
            yield {"claim": name, "driver": one.driver, "device": one.device, "path": path, "zone": zone}


def misaligned(devices: Sequence[Json], cpu_zones: Sequence[int]) -> Iterator[str]:
    """Yields a note for each claimed device that is in none of the zones of the pod's exclusive CPUs."""
    for one in devices if cpu_zones else ():
        if one["zone"] is not None and one["zone"] not in cpu_zones:
            yield (
                f"the device {one['path'] or one['device']} of the claim {one['claim']} is in zone {one['zone']}, and"
                f" the pod's CPUs are in zone {'+'.join(map(str, cpu_zones))}. {NO_HINT}"
            )

"""Each fault gives its own finding and no other, starting from a healthy cluster."""

import copy
import json

import pytest

from hostfit import __version__
from hostfit.api import crds
from hostfit.api.claims import decode_claim, decode_class, decode_volume
from hostfit.api.clustertarget import ClusterTarget
from hostfit.api.full_node import decode_full_node
from hostfit.api.full_pod import decode_full_pod_leniently
from hostfit.api.hostpathdevice import HostPathDevice
from hostfit.api.names import VOLUME_DISK, VOLUME_NODE
from hostfit.api.pools import StoragePool, pools_digest
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.api.topologystatus import TopologyStatus
from hostfit.api.workload_status import decode_event, decode_workload
from hostfit.core.doctor.checks import diagnose
from hostfit.core.doctor.facts import ClusterFacts
from hostfit.core.doctor.permissions import INSTALL_PERMISSIONS, MULTICLUSTER


def condition(reason, holds=False, type="Ready"):
    return {"type": type, "status": str(holds), "reason": reason, "message": "why", "lastTransitionTime": "now"}


def resource(spec, **status):
    status = {"observedGeneration": 1, "conditions": [condition("Fine", True)], **status}
    return {"metadata": {"name": "a", "generation": 1}, "spec": spec, "status": status}


def own_pod(component):
    metadata = {"name": component, "namespace": "hostfit-system", "labels": {"app.kubernetes.io/component": component}}
    return {"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}


def waiting(reason, name="main"):
    return {"containerStatuses": [{"name": name, "image": "a/b:1", "state": {"waiting": {"reason": reason}}}]}


POOL = {"name": "fast", "type": "Directory", "paths": ["/mnt/a"]}
DISK = {"pool": "fast", "type": "Directory", "path": "/mnt/a", "id": "d", "healthy": True, "mediaType": "ssd"}
BAD_DISK = DISK | {"path": "/mnt/b", "id": "e", "healthy": False, "problem": "it is not a mount point"}
VOLUME = {"name": "v", "disk": "e", "path": "/mnt/b/v", "size": 1, "claim": "a/b"}
ZONE = {"id": 0, "cpus": {"capacity": 8}, "devices": [{"name": "a.io/gpu", "capacity": 1}]}
HOLDER = {"namespace": "shop", "name": "db", "uid": "u", "device": "/dev/a", "problem": "is absent"}
HEALTHY = {
    "served": [one.kind.plural for one in crds.DEFINITIONS],
    "definitions": {one.kind.plural: crds.manifest(one) for one in crds.DEFINITIONS},
    "own_pods": [own_pod("operator"), own_pod("scheduler"), own_pod("agent")],
    "devices": [resource({"devices": [{"path": "/dev/a"}]})],
    "policies": [resource({"storagePools": [POOL]})],
    "targets": [resource({"kubeconfigSecret": {"name": "a"}, "namespaces": ["a"]})],
    "statuses": [
        resource(
            {"policy": "a", "storagePools": [POOL]},
            agent={"podUID": "u", "version": __version__},
            kubelet={
                "topologyManagerPolicy": "restricted",
                "cpuManagerPolicy": "static",
                "memoryManagerPolicy": "Static",
            },
            zones=[ZONE, ZONE | {"id": 1}],
            resources=[
                {"name": "a", "uid": "u", "observedGeneration": 1, "resourceName": "a.io/a", "registered": True}
            ],
            storage={"podUID": "u", "poolsDigest": "", "disks": [DISK]},
        )
    ],
    "nodes": [
        {"metadata": {"name": "a"}, "status": {"allocatable": {"hostfit.io/zigbee": 1, "a.io/gpu": 1, "a.io/a": 1}}}
    ],
    "server_version": "v1.31.4-eks-2d5f260",
    "deployments": [],
    "daemon_sets": [],
    "failed_creates": [],
    "failed_mounts": [],
    "claims": [],
    "volumes": [],
    "classes": [
        {
            "metadata": {"name": "a"},
            "provisioner": "hostfit.io/local",
            "volumeBindingMode": "WaitForFirstConsumer",
            "parameters": {"pool": "fast"},
        }
    ],
    "pods": [
        {
            "metadata": {"name": "db", "namespace": "shop"},
            "spec": {
                "schedulerName": "hostfit",
                "nodeName": "a",
                "containers": [{"resources": {"limits": {"cpu": "2", "memory": "1Gi"}}}],
            },
        }
    ],
}
DECODERS = {
    "own_pods": decode_full_pod_leniently,
    "pods": decode_full_pod_leniently,
    "classes": decode_class,
    "nodes": decode_full_node,
    "deployments": decode_workload,
    "daemon_sets": decode_workload,
    "failed_creates": decode_event,
    "failed_mounts": decode_event,
    "claims": decode_claim,
    "volumes": decode_volume,
    "devices": HostPathDevice.model_validate_json,
    "policies": TopologyPolicy.model_validate_json,
    "targets": ClusterTarget.model_validate_json,
    "statuses": TopologyStatus.model_validate_json,
}


def findings_with(edits):
    """An edit's key is a dotted path into HEALTHY."""
    world = json.loads(json.dumps(HEALTHY))
    for path, value in edits.items():
        *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
        holder = world
        for part in parents:
            holder = holder[part]
        holder[last] = copy.deepcopy(value)
    for name, decode in DECODERS.items():
        world[name] = world[name] and [decode(json.dumps(item)) for item in world[name]]
    return diagnose(ClusterFacts(**world))


NODE = "statuses.0.status"
SPEC = "definitions.topologypolicies.spec.versions.0.schema.openAPIV3Schema.properties.spec.properties"
STOCK = {"pods.0.spec.schedulerName": "default-scheduler"}
LIMITS = "pods.0.spec.containers.0.resources.limits"
UNALIGNED = {f"{NODE}.kubelet.topologyManagerPolicy": "none"}
REPORT = f"{NODE}.resources.0"
DEVICE = {"id": "a", "path": "/dev/a", "shares": 1, "healthy": False, "problem": "is taken"}
WAITING = {"pods.0.spec.nodeName": ""}
LIVE_DISKS = {
    f"{NODE}.conditions": [condition("Fine", True), condition("Fine", True, "DisksReady")],
    f"{NODE}.storage.poolsDigest": pools_digest([StoragePool.model_validate(POOL)]),
    f"{NODE}.storage.disks": [DISK | {"size": 100, "free": 100}],
}
KEPT = VOLUME | {"disk": "d", "path": "/mnt/a/v"}
ORDER = {"id": "o", "action": "Delete", "volume": "v", "disk": "d", "size": 1, "claim": "a/b", "time": 1}
FAILING = {f"{NODE}.storage.results": [{"id": "o", "error": "Operation not permitted"}]}


def persistent(node="a", phase="Bound", size="1"):
    marks = {"pv.kubernetes.io/provisioned-by": "hostfit.io/local", VOLUME_NODE: node, VOLUME_DISK: "d"}
    spec = {"claimRef": {"namespace": "shop", "name": "data"}, "persistentVolumeReclaimPolicy": "Delete"}
    spec |= {"local": {"path": "/mnt/a/v"}, "capacity": {"storage": size}}
    return {"volumes": [{"metadata": {"name": "v", "annotations": marks}, "spec": spec, "status": {"phase": phase}}]}


def claimed(size, **spec):
    spec = {"storageClassName": "a", "resources": {"requests": {"storage": size}}, **spec}
    return LIVE_DISKS | {
        "claims": [{"metadata": {"name": "data", "namespace": "shop"}, "spec": spec}],
        "pods.0.spec.volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}],
    }


def warned(reason):
    return {"devices.0.status.conditions": [condition("Fine", True), condition(reason, True, reason)]}


CASES = [
    ({}, "", ""),
    ({"served": [], "own_pods": []}, "error NotInstalled", "hostfit manifests"),
    ({"served": HEALTHY["served"][1:]}, "error CRDMissing", "crd/hostpathdevices.hostfit.io"),
    ({f"{SPEC}.require": {}}, "error CRDOutdated", "spec.require.minZones"),
    ({f"{SPEC}.scheduling.properties.storageStrategy.enum": ["Spread"]}, "error CRDOutdated", "=Binpack"),
    ({f"{SPEC}.novelty": {}}, "warning CommandOutdated", "Upgrade"),
    ({"denied": INSTALL_PERMISSIONS[:1]}, "error RightMissing", "serviceaccount/hostfit-operator"),
    ({"denied": [MULTICLUSTER]}, "error ComponentMissing", "components/multicluster"),
    ({"denied": [MULTICLUSTER], "targets": []}, "", ""),
    ({"targets.0.status.conditions": [condition("ComponentMissing")]}, "error ComponentMissing", "clustertarget/a"),
    ({"own_pods": [own_pod("scheduler")]}, "error PodMissing", "deployment hostfit-operator"),
    ({"own_pods.1.status.phase": "Failed"}, "error PodMissing", "deployment hostfit-scheduler"),
    ({"own_pods": [own_pod("operator")], "policies": [], "classes": []}, "", ""),
    ({"own_pods.0.status": {}}, "error PodNotReady", "logs"),
    ({"own_pods.2": own_pod("operator") | {"status": {}}}, "warning PodNotReady", "operator"),
    ({"own_pods.0.status.conditions": [condition("", type="PodScheduled")]}, "error PodNotReady", "fits no node"),
    ({"own_pods.2.status": waiting("ErrImagePull")}, "error ImagePull", "a/b:1"),
    ({"own_pods.1.status": waiting("ImagePullBackOff", "kube-scheduler")}, "error ImagePull", "SCHEDULER_IMAGE"),
    ({"own_pods.0.status": waiting("CrashLoopBackOff")}, "error PodCrashing", "--previous"),
    ({"devices.0.metadata.generation": 2}, "error NotSeen", "hostpathdevice/a"),
    ({"devices.0.status.conditions": [condition("ResourceNameConflict")]}, "error NotReady", "resourceName"),
    ({"policies.0.status.conditions": [condition("Novel")]}, "error NotReady", "describe topologypolicy/a"),
    ({"policies.0.status.conditions": [condition("NoNodesSelected", True)]}, "warning NoNodesSelected", "labels"),
    ({"targets.0.status.conditions": [condition("SecretMissing")]}, "error NotReady", "target-account"),
    ({"unreadable": {"hostpathdevice/b": "why"}}, "error Unreadable", "hostpathdevice/b"),
    ({"devices": [], "policies": [], "classes": [], "statuses": []}, "note NothingSelected", "Create"),
    ({"classes.0.volumeBindingMode": "Immediate"}, "error StorageClass", "WaitForFirstConsumer"),
    ({"classes.0.parameters.pool": "fats"}, "error StorageClass", "The pools are: fast"),
    ({"classes.0.parameters.mediaType": "hdd"}, "error StorageClass", "no healthy hdd"),
    ({"classes.0.parameters": {}, "classes.0.provisioner": "other"}, "", ""),
    ({f"{NODE}.storage": None}, "", ""),
    ({"statuses": []}, "warning StorageClass", "no node has"),
    ({f"{NODE}.storage.disks": [BAD_DISK]}, "error StorageClass, warning DiskUnhealthy", "no healthy disk"),
    ({f"{NODE}.storage.disks": [DISK, BAD_DISK]}, "warning DiskUnhealthy", "requireMountPoint"),
    ({f"{NODE}.storage.disks": [DISK, BAD_DISK], f"{NODE}.storage.volumes": [VOLUME]}, "error DiskUnhealthy", "/mnt/b"),
    ({f"{NODE}.conditions": [condition("Fine", True), condition("", type="DisksReady")]}, "error DisksNotReady", "log"),
    ({f"{NODE}.conditions": []}, "error AgentMissing", "daemonset"),
    ({f"{NODE}.conditions": [condition("AgentNotReady")], **UNALIGNED}, "error AgentNotReady", "node/a"),
    ({f"{NODE}.conditions": [condition("NodeNotReady")], **UNALIGNED}, "warning NodeNotReady", "node/a"),
    ({f"{NODE}.agent.problem": "the kubelet's PodResources socket under /a"}, "error KubeletFolder", "KUBELET_ROOT"),
    ({f"{NODE}.agent.problem": "cpu_manager_state cannot be read"}, "error ReportIncomplete", "restart"),
    (
        {
            f"{NODE}.resources.0.error": "the kubelet does not answer",
            f"{NODE}.conditions": [condition("AgentNotReady")],
        },
        "error KubeletFolder",
        "HOSTFIT_DEVICE_PLUGIN_DIR",
    ),
    ({f"{NODE}.resources.0.error": "the kubelet refuses the plugin"}, "error Registration", "a.io/a"),
    ({f"{NODE}.agent.version": "0.0.1"}, "warning VersionSkew", "0.0.1"),
    ({"statuses.0.spec.enabled": False, **UNALIGNED}, "error Disabled, warning TopologyManager", "require"),
    (UNALIGNED, "warning TopologyManager", "topologyManagerPolicy: single-numa-node"),
    ({**UNALIGNED, f"{NODE}.zones": [ZONE]}, "", ""),
    ({**UNALIGNED, "statuses.0.spec.policy": None}, "", ""),
    ({f"{NODE}.kubelet.topologyManagerPolicy": "best-effort"}, "note TopologyManager", "restricted"),
    ({f"{NODE}.kubelet.cpuManagerPolicy": "none"}, "warning CPUManager", "delete cpu_manager_state"),
    ({f"{NODE}.kubelet.memoryManagerPolicy": "None"}, "note MemoryManager", "reservedMemory"),
    ({f"{NODE}.kubelet.problem": "why"}, "warning KubeletUnknown", "configz"),
    ({f"{NODE}.unmodelled": ["align-by-socket=true"]}, "error Unmodelled", "align-by-socket"),
    ({f"{NODE}.resources.0.unmatched": ["/dev/a matches nothing"]}, "warning DeviceAbsent", "/dev/a"),
    ({f"{NODE}.resources.0.lostHolders": [HOLDER]}, "error DeviceLost", "pod/shop/db"),
    (STOCK, "warning OtherScheduler", "schedulerName: hostfit"),
    ({**STOCK, LIMITS: {"a.io/gpu": "1"}}, "warning OtherScheduler", "pod/shop/db"),
    ({**STOCK, LIMITS: {"a.io/a": "1", "cpu": "2"}}, "", ""),
    ({**STOCK, **UNALIGNED}, "warning TopologyManager", "none"),
    ({**STOCK, "pods.0.metadata.ownerReferences": [{"kind": "DaemonSet"}]}, "", ""),
    ({**STOCK, "pods.0.status": {"phase": "Succeeded"}}, "", ""),
    (
        {**STOCK, "pods.0.status": {"phase": "Failed", "reason": "TopologyAffinityError"}},
        "warning OtherScheduler",
        "rej",
    ),
    (
        {**STOCK, "pods.0.status": {"phase": "Failed", "reason": "TopologyAffinityError"}}
        | {"pods.0.metadata.ownerReferences": [{"kind": "ReplicaSet", "name": "db-7f", "controller": True}]}
        | {"pods.0.metadata.labels": {"pod-template-hash": "7f"}},
        "warning OtherScheduler",
        "deployment/shop/db",
    ),
    ({"policies": [], "classes": [], "pods.0.spec.nodeName": ""}, "error NoScheduler", "TopologyPolicy"),
    (warned("DeviceOverlap"), "warning DeviceOverlap", "hostpathdevice/a"),
    (warned("FieldHasNoEffect"), "warning FieldHasNoEffect", "permissions: r"),
    (warned("Novel"), "warning Novel", "why"),
    (
        {"devices": None, f"{REPORT}.warnings": [{"reason": "DeviceOverlap", "message": "why"}]},
        "warning DeviceOverlap",
        "node/a",
    ),
    ({f"{REPORT}.devices": [DEVICE]}, "warning DeviceUnhealthy", "/dev/a is taken"),
    ({f"{REPORT}.devices": [DEVICE | {"reason": "IsVolume"}]}, "warning DeviceWithheld", "last volume"),
    ({f"{REPORT}.devices": [DEVICE], f"{REPORT}.unavailable": "why"}, "error DevicesUnavailable", "/var/lib/hostfit"),
    ({f"{NODE}.storage.disks": [DISK, BAD_DISK | {"reason": "Full"}]}, "warning DiskFull", "outgrew"),
    ({f"{NODE}.storage.disks": [DISK, BAD_DISK | {"reason": "Yielded"}]}, "warning DiskYielded", "HostPathDevice"),
    ({f"{NODE}.conditions": [condition("SpecNotWritten")]}, "error NodeClosed", "admission policy"),
    ({f"{NODE}.conditions": [condition("Novel")]}, "error NodeClosed", "Novel: why"),
    ({f"{NODE}.agent.abridged": True}, "note ReportAbridged", "DevicesFound"),
    ({f"{NODE}.storage.disks": [DISK, DISK | {"type": "Novel"}]}, "error Unreadable", "status.storage.disks.1.type"),
    ({"devices.0.status.conditions": [condition("NodeStatusFull")]}, "error NotReady", "Shorten"),
    (
        {"policies": [], "devices": [], "unreadable": {"topologypolicy/a": "?"}, **WAITING}
        | {"stalled": {"topologypolicy/a": "generation 1 stays in force"}},
        "error NotReady",
        "stays in force",
    ),
    (
        {f"{NODE}.kubelet.cpuManagerPolicyOptions": {"full-pcpus-only": "true"}, f"{NODE}.zones": [ZONE]},
        "warning FullPCPUsOnly",
        "Drain",
    ),
    ({f"{NODE}.kubelet.cpuManagerPolicyOptions": {"full-pcpus-only": "false"}}, "", ""),
    ({"pods.0.status": {"phase": "Failed", "reason": "SMTAlignmentError"}}, "warning PodRejected", "SMT"),
    ({**WAITING, LIMITS: {"hostfit.io/zigbe": 1}}, "error ResourceNotOffered", "write hostfit.io/zigbee"),
    ({**WAITING, LIMITS: {"hostfit.io/a": 1}}, "error ResourceNotOffered", "describe hostpathdevice a"),
    ({**WAITING, LIMITS: {"vendor.com/fpga": 1}}, "warning ResourceNotOffered", "device plugin"),
    ({**WAITING, LIMITS: {"vendor.com/fpga": 1}, "dra_resources": ["vendor.com/fpga"]}, "", ""),
    ({LIMITS: {"hostfit.io/zigbe": 1}}, "warning ResourceNotOffered", "starts without"),
    ({**WAITING, LIMITS: {"hostfit.io/zigbee": 1, "hostfit.io/none": "0"}}, "", ""),
    ({**WAITING, LIMITS: {"hostfit.io/far": 1}, "pods.0.metadata.labels": {"hostfit.io/burst": "true"}}, "", ""),
    ({**LIVE_DISKS, **persistent(), f"{NODE}.storage.volumes": [KEPT]}, "", ""),
    (persistent("gone"), "error NodeLost", "pvc/shop/data"),
    ({**LIVE_DISKS, **persistent()}, "error VolumeLost", "/mnt/a/v"),
    (
        {"volumes": None, "claims": [{"metadata": {"annotations": {"hostfit.io/recovery": "Bring it back"}}}]},
        "error VolumeLost",
        "Bring it back",
    ),
    ({**persistent(phase="Released"), "statuses.0.spec.volumeOrders": [ORDER]}, "", ""),
    (
        {**persistent(phase="Released"), "statuses.0.spec.volumeOrders": [ORDER], **FAILING},
        "error VolumeFailedDelete",
        "Operation not permitted",
    ),
    (persistent("gone", "Released"), "error VolumeFailedDelete", "pv/v"),
    ({"statuses.0.spec.volumeOrders": [ORDER | {"action": "Undo"}], **FAILING}, "error VolumeOrderFailing", "a/b"),
    ({"statuses.0.spec.volumeOrders": [ORDER | {"action": "Melt"}]}, "error UnknownAction", "Melt"),
    ({f"{NODE}.storage.volumes": [KEPT, VOLUME]}, "warning VolumeCopied", "/mnt/a/v and at /mnt/b/v"),
    ({**LIVE_DISKS, f"{NODE}.storage.volumes": [KEPT]}, "note VolumeOrphaned", "/mnt/a/v"),
    (claimed("100"), "warning ClaimWaiting", "names its node"),
    (claimed("101"), "error ClaimWaiting", "its pod is on a, where the storage pool fast has no room"),
    ({**claimed("100"), **WAITING}, "", ""),
    ({**claimed("101"), **WAITING}, "error ClaimWaiting", "no node has room"),
    ({**claimed("101"), "pods": []}, "", ""),
    (claimed("1", accessModes=["ReadWriteMany"]), "error ClaimWaiting", "write ReadWriteOnce"),
    (claimed("1e1002"), "error ClaimWaiting", "pvc/shop/data"),
    (
        {**claimed("2", volumeName="v"), "claims.0.status": {"conditions": [{"type": "ControllerResizeError"}]}},
        "warning VolumeNotGrown",
        "cannot grow",
    ),
    *(({name: None, "withheld": {name: "no"}}, "note NotChecked", name) for name in ("served", *DECODERS)),
]


@pytest.mark.parametrize(("edits", "expected", "words"), CASES, ids=[case[1] or "healthy" for case in CASES])
def test_findings(edits, expected, words):
    findings = findings_with(edits)
    assert ", ".join(f"{one.severity} {one.check}" for one in findings) == expected
    assert words in repr(findings[:1]) and all(one.remedy for one in findings)


def test_one_disk_in_the_pools_of_two_nodes_is_named():
    nodes = [copy.deepcopy(HEALTHY["statuses"][0]) for _ in "ab"]
    for name, node in zip("ab", nodes, strict=True):
        node["metadata"]["name"] = name
        node["status"]["storage"]["disks"][0]["hardware"] = ["wwid:1"]
    (finding,) = findings_with({"statuses": nodes})
    assert (finding.check, finding.subjects) == ("DiskShared", ("node/a", "node/b"))


def test_like_findings_are_one():
    nodes = [copy.deepcopy(HEALTHY["statuses"][0]) for _ in range(300)]
    for number, node in enumerate(nodes):
        node["metadata"]["name"] = f"n{number}"
        node["status"]["kubelet"]["cpuManagerPolicy" if number % 3 else "topologyManagerPolicy"] = "none"
    findings = findings_with({"statuses": nodes})
    assert [(one.check, len(one.subjects)) for one in findings] == [("TopologyManager", 100), ("CPUManager", 200)]

"""The kinds that hostfit reads and writes, and where the API server keeps them."""

from dataclasses import dataclass
from urllib.parse import quote

from hostfit.api.base import Json
from hostfit.api.names import API_VERSION


@dataclass(frozen=True)
class Kind:
    api_version: str
    kind: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def path(self, name: str | None = None, namespace: str | None = None, subresource: str | None = None) -> str:
        parts = ["apis" if "/" in self.api_version else "api", self.api_version]
        if namespace:
            parts += ["namespaces", quote(namespace, safe="")]
        parts.append(self.plural)
        parts += [quote(part, safe="") for part in (name, subresource) if part]
        return "/" + "/".join(parts)

    def manifest(self, metadata: Json, **body: object) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **body}

    def reference(self, name: str, uid: str, namespace: str | None = None) -> Json:
        """An owner reference, or the object of an Event."""
        reference = {"apiVersion": self.api_version, "kind": self.kind, "name": name, "uid": uid}
        return {**reference, "namespace": namespace} if namespace else reference


HOST_PATH_DEVICE = Kind(API_VERSION, "HostPathDevice", "hostpathdevices")
TOPOLOGY_POLICY = Kind(API_VERSION, "TopologyPolicy", "topologypolicies")
TOPOLOGY_STATUS = Kind(API_VERSION, "TopologyStatus", "topologystatuses")
CLUSTER_TARGET = Kind(API_VERSION, "ClusterTarget", "clustertargets")

NODE = Kind("v1", "Node", "nodes")
POD = Kind("v1", "Pod", "pods")
EVENT = Kind("v1", "Event", "events")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
RESOURCE_QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role", "roles")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
CLUSTER_ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings")
ACCESS_REVIEW = Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
SUBJECT_REVIEW = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
TOKEN_REVIEW = Kind("authentication.k8s.io/v1", "TokenReview", "tokenreviews")
CSR = Kind("certificates.k8s.io/v1", "CertificateSigningRequest", "certificatesigningrequests")
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes")
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses")
STORAGE_CAPACITY = Kind("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities")
SNAPSHOT = Kind("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "volumesnapshots")
SNAPSHOT_CONTENT = Kind("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "volumesnapshotcontents")
DEVICE_CLASS = Kind("resource.k8s.io/v1", "DeviceClass", "deviceclasses")
RESOURCE_SLICE = Kind("resource.k8s.io/v1", "ResourceSlice", "resourceslices")
RESOURCE_CLAIM = Kind("resource.k8s.io/v1", "ResourceClaim", "resourceclaims")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
BINDING = Kind("v1", "Binding", "bindings")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
JOB = Kind("batch/v1", "Job", "jobs")
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets")
NODE_RESOURCE_TOPOLOGY = Kind("topology.node.k8s.io/v1alpha2", "NodeResourceTopology", "noderesourcetopologies")
ADMISSION_POLICY = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies")
ADMISSION_BINDING = Kind(
    "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"
)
# Newest first. Kubernetes 1.36 serves v1, and 1.34 and 1.35 serve v1beta1 if it is turned on.
_MUTATING_VERSIONS = ("admissionregistration.k8s.io/v1", "admissionregistration.k8s.io/v1beta1")
MUTATING_POLICIES = tuple(
    Kind(one, "MutatingAdmissionPolicy", "mutatingadmissionpolicies") for one in _MUTATING_VERSIONS
)
MUTATING_BINDINGS = tuple(
    Kind(one, "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings") for one in _MUTATING_VERSIONS
)

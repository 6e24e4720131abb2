apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostfit-csi
rules:
  # The extender does the work of a snapshotter sidecar, and finds the snapshot that a claim is restored from.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [list, watch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [list, watch, patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-csi
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostfit-csi}
subjects:
  - {kind: ServiceAccount, name: hostfit-scheduler, namespace: hostfit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostfit-csi
  namespace: hostfit-system
rules:
  - apiGroups: [storage.k8s.io]
    resources: [csistoragecapacities]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostfit-csi
  namespace: hostfit-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostfit-csi}
subjects:
  - {kind: ServiceAccount, name: hostfit-scheduler, namespace: hostfit-system}

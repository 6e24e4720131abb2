# Generated from manifests/ by `make generate`. Do not edit.
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: csi.hostfit.io
spec:
  attachRequired: false
  fsGroupPolicy: File
  storageCapacity: true
  volumeLifecycleModes:
  - Persistent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-csi
rules:
- apiGroups:
  - snapshot.storage.k8s.io
  resources:
  - volumesnapshots
  verbs:
  - list
  - watch
- apiGroups:
  - snapshot.storage.k8s.io
  resources:
  - volumesnapshotcontents
  verbs:
  - list
  - watch
  - patch
- apiGroups:
  - snapshot.storage.k8s.io
  resources:
  - volumesnapshotcontents/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-csi
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hostfit-csi
subjects:
- kind: ServiceAccount
  name: hostfit-scheduler
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-csi
  namespace: hostfit-system
rules:
- apiGroups:
  - storage.k8s.io
  resources:
  - csistoragecapacities
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: hostfit
  name: hostfit-csi
  namespace: hostfit-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hostfit-csi
subjects:
- kind: ServiceAccount
  name: hostfit-scheduler
  namespace: hostfit-system

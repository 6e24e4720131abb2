apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostfit-scheduler
  namespace: hostfit-system
---
# Kubernetes keeps this role of kube-scheduler up to date. It also covers what the extender does to pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-scheduler-stock
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: hostfit-scheduler, namespace: hostfit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-scheduler-volumes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: hostfit-scheduler, namespace: hostfit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostfit-scheduler
rules:
  - apiGroups: [hostfit.io]
    resources: [topologystatuses]
    verbs: [list, watch]
  # The extender writes status.drained, which tells an agent that it can change its devices without failing a pod.
  - apiGroups: [hostfit.io]
    resources: [topologystatuses/status]
    verbs: [patch]
  # To provision a local volume, the extender writes spec.volumeOrders and then creates the PersistentVolume.
  - apiGroups: [hostfit.io]
    resources: [topologystatuses]
    verbs: [patch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [create, delete]
  # A volume's growth is tracked in its claim's status.
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  # Zone preemption evicts its victims, so that the API server holds it to their PodDisruptionBudgets.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostfit-scheduler}
subjects:
  - {kind: ServiceAccount, name: hostfit-scheduler, namespace: hostfit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostfit-scheduler
  namespace: hostfit-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [hostfit-scheduler]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostfit-scheduler
  namespace: hostfit-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostfit-scheduler}
subjects:
  - {kind: ServiceAccount, name: hostfit-scheduler, namespace: hostfit-system}

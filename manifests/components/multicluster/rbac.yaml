apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostfit-multicluster
rules:
  # The targets' kubeconfigs, and what the pods that are sent there use.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
  # For the pods on a virtual node, hostfit is both scheduler and kubelet.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/status, nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create, delete]
  # The log relay looks a pod's target up.
  - apiGroups: [hostfit.io]
    resources: [clustertargets]
    verbs: [get]
  # Its UID tells this cluster's pods from those that other clusters send.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-multicluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostfit-multicluster}
subjects:
  - {kind: ServiceAccount, name: hostfit-operator, namespace: hostfit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hostfit-multicluster
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hostfit-multicluster
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostfit-multicluster}
subjects:
  - {kind: ServiceAccount, name: hostfit-operator, namespace: hostfit-system}

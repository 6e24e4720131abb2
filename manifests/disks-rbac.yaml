apiVersion: v1
kind: ServiceAccount
metadata:
  name: hostfit-disks
  namespace: hostfit-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostfit-disks
rules:
  - apiGroups: [hostfit.io]
    resources: [topologystatuses]
    verbs: [list, watch]
  - apiGroups: [hostfit.io]
    resources: [topologystatuses/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hostfit-disks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostfit-disks}
subjects:
  - {kind: ServiceAccount, name: hostfit-disks, namespace: hostfit-system}
